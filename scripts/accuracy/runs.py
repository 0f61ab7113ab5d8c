"""One training run and its figures on the test part."""

import resource
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xgboost

from accuracy.splits import Part, split
from stream_ids.models.decision import NORMAL
from stream_ids.models.metrics import Confusion, Evaluation
from stream_ids.models.training import TrainOptions, train

XGBOOST = "XGBoost"
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "default, WELM": {"weighted": True},
    "default, no selection": {"threshold": 0},
    "paper": {"preset": "paper"},
    "paper, WELM": {"preset": "paper", "weighted": True},
    "paper, no selection": {"preset": "paper", "threshold": 0},
}
LOOSE_NOVELTY = "default, novelty budget 0.3%"
OPTIONS = VARIANTS | {LOOSE_NOVELTY: {"novelty_budget": 0.003}}
RATES = ("accuracy", "macro_f1", "binary_accuracy", "false_positive_rate", "detection_rate")


class Run(NamedTuple):
    data: str
    variant: str
    seed: int
    threshold: float | None = None
    hidden_class: str | None = None

    @property
    def key(self) -> str:
        return " | ".join(str(field) for field in self if field is not None)


def measure(folder: Path, run: Run) -> dict[str, Any]:
    training, test = split(folder, run.data, run.seed)
    if run.hidden_class:
        training = training.take(training.labels != run.hidden_class)
        test = test.take(np.isin(test.labels, [NORMAL, run.hidden_class]))
    figures = _xgboost(training, test) if run.variant == XGBOOST else _ensemble(run, training, test)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return figures | {"peak_mb": peak / (2**20 if sys.platform == "darwin" else 2**10)}


def _rates(confusion: Confusion, prefix: str = "") -> dict[str, Any]:
    return {prefix + name: getattr(confusion, name) for name in RATES}


def _ensemble(run: Run, training: Part, test: Part) -> dict[str, Any]:
    chosen = OPTIONS[run.variant] | ({} if run.threshold is None else {"threshold": run.threshold})
    started = time.process_time()
    model = train(*training, TrainOptions(seed=run.seed, device="cpu", **chosen))
    cpu_s = time.process_time() - started
    scores = model.score(model.encode(test.columns))
    evaluation = Evaluation(model.classes, model.labels)
    evaluation.add(test.labels, model.decide(scores, novelty=False), scores)
    summary = evaluation.summary()
    figures = _rates(evaluation.confusion) | {
        "cpu_s": cpu_s,
        "mean_elm_accuracy": summary["mean_elm_accuracy"],
        "calibration_error": summary["calibration_error"],
        "inputs": np.mean([len(model.selected_inputs(name)) for name in model.classes]),
    }
    with_novelty = np.array(model.labels)[model.decide(scores).labels]
    return figures | _rates(Confusion.of(test.labels, with_novelty), "novelty_")


def _xgboost(training: Part, test: Part) -> dict[str, Any]:
    """At its defaults, on one thread, with categories as integer codes."""
    both = [np.concatenate([training.columns[k], test.columns[k]]) for k in training.columns]
    coded = [np.unique(v, return_inverse=True)[1] if v.dtype.kind == "S" else v for v in both]
    x, rows = np.array(coded, np.float32).T.copy(), len(training.labels)
    classes, y = np.unique(training.labels, return_inverse=True)
    started = time.process_time()
    model = xgboost.XGBClassifier(n_jobs=1).fit(x[:rows], y)
    cpu_s = time.process_time() - started
    return _rates(Confusion.of(test.labels, classes[model.predict(x[rows:])])) | {"cpu_s": cpu_s}
