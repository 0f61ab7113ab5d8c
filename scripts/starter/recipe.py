"""What the starter is trained on, and how."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from starter.examples import Examples, from_capture, from_simulator, joined
from stream_ids.models.ensemble import Ensemble
from stream_ids.models.training import TrainOptions, train

NORMAL_DAYS = ("ctu-normal-40", "ctu-normal-42", "ctu-normal-43")
# The labels of botnet-4 and iot23-mixed-sample would teach the wrong thing, and
# iot23-benign-devices is kept as a test.
CAPTURES = (*NORMAL_DAYS, "botnet-230-1-njrat", "ctu-sme-11-win7", "iot23-34-1")
EPISODES = 200
ATTACK_THRESHOLD = 0.8
NOVELTY_BUDGET = 0.00002
# That budget is a row or two of validation, so the threshold that it gives varies with the seed.
LEAST_NOVELTY_THRESHOLD = 1.0


def capture_path(data: Path, name: str) -> Path:
    found = sorted(data.glob(f"{name}.*"))
    if not found:
        raise SystemExit(f"{data} has no capture called {name}; give their folder with --data")
    return found[0]


@cache
def _simulated(seed: int) -> Examples:
    """Simulated rows, and more of those that a first model, which saw no capture, finds hard."""
    rng = np.random.default_rng([seed, 0])
    first = from_simulator(EPISODES, rng)
    draft = _train(first, TrainOptions(seed=seed, novelty=False))
    return joined([first, from_simulator(2 * EPISODES, rng, draft)])


def _train(examples: Examples, options: TrainOptions) -> Ensemble:
    # Each class must rule out many look-alikes, often by a feature that matters for just one of
    # them. ExtraTrees scores such features low, so no feature is dropped.
    options = replace(options, threshold=0, device="cpu")
    return train(examples.columns, examples.labels, options, groups=examples.groups)


def build(data: Path, without: Collection[str] = (), seed: int = 0) -> Ensemble:
    used = [name for name in CAPTURES if name not in without]
    real = [
        from_capture(
            capture_path(data, name), np.random.default_rng([seed, 1, CAPTURES.index(name)])
        )
        for name in used
    ]
    examples = joined([*real, _simulated(seed)])
    provenance = {
        "name": "starter",
        "captures": used,
        "captures_by": "Stratosphere Laboratory, CTU Prague",
        "real_rows": sum(len(part.labels) for part in real),
        "simulated_rows": len(_simulated(seed).labels),
    }
    options = TrainOptions(seed=seed, novelty_budget=NOVELTY_BUDGET, provenance=provenance)
    model = _train(examples, options)
    novelty = max(model.thresholds.novelty or 0, LEAST_NOVELTY_THRESHOLD)
    return model.with_thresholds(attack=ATTACK_THRESHOLD, novelty=novelty)
