"""Score a block of flows so that a row on which a detector fails costs that row alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_ids.errors import ModelError
from stream_ids.flows.outcome import Reject
from stream_ids.flows.record import Flows
from stream_ids.models.model import Decision, Detector, Model


def detect(detector: Detector, x: np.ndarray) -> tuple[np.ndarray, str]:
    """The scores, NaN for the rows on which the detector raises, and its error.

    Raises `ModelError` if the fault is the detector's and not the rows': then no flow could be
    scored, and rejecting them all would lose them.
    """
    scores, error = _bisect(detector, x)
    if len(scores) and not np.isfinite(scores).any():
        neutral, neutral_error = _bisect(detector, np.zeros((len(x), 1), np.float32))
        if not np.isfinite(neutral[0]):
            cause = neutral_error or "its scores are not numbers"
            raise ModelError(f"the detector {detector.name} fails on every row: {cause}")
    return scores, error


def _bisect(detector: Detector, x: np.ndarray) -> tuple[np.ndarray, str]:
    try:
        return detector.score(x), ""
    except Exception as error:
        cause = f"the detector {detector.name} raised {error!r}"
    if x.shape[1] <= 1:
        return np.full(x.shape[1], np.nan, np.float32), cause
    halves = [_bisect(detector, half.copy()) for half in np.array_split(x, 2, axis=1)]
    return np.concatenate([scores for scores, _ in halves]), cause


def rejects_for(flows: Flows, reason: str, detail: str) -> list[Reject]:
    places = flows.rows[["source", "partition", "offset", "index"]].tolist()
    return [Reject(reason, detail, *place) for place in places]


@dataclass(frozen=True, slots=True)
class Judged:
    """The flows that have a decision, and rejects for the others."""

    flows: Flows
    decision: Decision
    rejects: Sequence[Reject]


def judge(model: Model, flows: Flows, detected: Sequence[tuple[np.ndarray, str]]) -> Judged:
    """Join the detectors' results, given in the model's order, and apply the softmax layer."""
    scores = np.stack([scores for scores, _ in detected])
    rejects = []
    if not (scored := np.isfinite(scores).all(axis=0)).all():
        cause = next(
            (error for _, error in detected if error), "a detector's score is not a number"
        )
        rejects = rejects_for(flows[~scored], "unscorable", cause)
        flows, scores = flows[scored], np.ascontiguousarray(scores[:, scored])
    return Judged(flows, model.decide(scores), rejects)


def score(model: Model, flows: Flows, x: np.ndarray) -> Judged:
    """What the detector agents and the aggregator do together, in one call."""
    return judge(model, flows, [detect(detector, x) for detector in model.detectors])
