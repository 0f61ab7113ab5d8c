"""Whether a candidate model may replace the active one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_ids.errors import ModelError
from stream_ids.features.flow_features import FLOW_FEATURES
from stream_ids.flows.tables.shapes import Shapes
from stream_ids.models.metrics import Evaluation
from stream_ids.models.model import Model
from stream_ids.pipeline.inputs import are_flow_features

# A candidate may fall this far behind, so that a few rows do not decide.
SLACK = 0.002
MAX_MORE_FALSE_POSITIVES = 0.005


def check_compatible(candidate: Model, running: Model) -> None:
    """Records on their way through Kafka hold only what the running model reads."""
    if are_flow_features(running.inputs):
        lacking = [name for name in candidate.inputs if name not in FLOW_FEATURES]
    else:
        lacking = [
            name for name, kind in candidate.inputs.items() if running.inputs.get(name) != kind
        ]
    if (
        isinstance(running.inputs, Shapes)
        and not running.inputs.shapes.keys() <= candidate.inputs.keys()
    ):
        raise ModelError(
            f"the model {candidate.version} cannot score every kind of record that the workers "
            "read; deploy it with STREAM_IDS_MODEL under another STREAM_IDS_APP_ID"
        )
    if lacking:
        raise ModelError(
            f"the model {candidate.version} needs inputs that the workers do not read "
            f"({', '.join(lacking[:8])}); to change the kind of input, deploy it with "
            "STREAM_IDS_MODEL under another STREAM_IDS_APP_ID"
        )


@dataclass(frozen=True)
class Comparison:
    """Each is an `Evaluation.summary` of the same rows."""

    active: Mapping[str, Any]
    candidate: Mapping[str, Any]

    def _change(self, figure: str) -> float:
        return (self.candidate[figure] or 0) - (self.active[figure] or 0)

    @property
    def objections(self) -> list[str]:
        more_alarms = self._change("false_positive_rate")
        worse = {
            "its macro-F1 is lower": self._change("macro_f1") < -SLACK,
            "it raises more false alarms": more_alarms > MAX_MORE_FALSE_POSITIVES,
            "it loses more in detection than it gains in false alarms": (
                self._change("detection_rate") - more_alarms < -SLACK
            ),
        }
        return [objection for objection, holds in worse.items() if holds]


def compare(
    active: Model, candidate: Model, batches: Iterable[tuple[Mapping[str, np.ndarray], np.ndarray]]
) -> Comparison | None:
    """None if there are no rows to compare on."""
    pairs = [(model, Evaluation(model.classes, model.labels)) for model in (active, candidate)]
    rows = 0
    for columns, truth in batches:
        rows += len(truth)
        for model, evaluation in pairs:
            scores = model.score(model.encode(columns))
            evaluation.add(truth, model.decide(scores), scores)
    return Comparison(*(evaluation.summary() for _, evaluation in pairs)) if rows else None
