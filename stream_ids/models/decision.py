"""From the detectors' scores to probabilities and a label."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.errors import ModelError
from stream_ids.models.kernels import exp

NORMAL = "normal"
UNKNOWN_ATTACK = "unknown_attack"
NORMAL_SAY = np.float32(0.5)
_TILE = 256


class Fusion(NamedTuple):
    """What a fused model adds to a decision. Each array is (rows,)."""

    risk: np.ndarray  # float32, above 0.5 for an attack
    voters: np.ndarray  # how many experts did not abstain
    crisp_or: np.ndarray  # whether any expert that has the row's fields would flag it alone


class Decision(NamedTuple):
    labels: np.ndarray  # int32 (rows,): places in `Model.labels`
    confidence: np.ndarray  # float32 (rows,)
    probabilities: np.ndarray  # float32 (classes, rows)
    fusion: Fusion | None = None


@dataclass(frozen=True)
class Thresholds:
    # The likeliest attack class is the label once it has more than this share of the probability
    # that it and `normal` have together. At 0.5 the likeliest class wins.
    attack: float = 0.5
    # An otherwise normal row is an unknown attack above this `strangeness`. None: never.
    novelty: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.attack < 1 or not np.isfinite(self.novelty or 0):
            raise ModelError(f"attack must be between 0 and 1, and novelty finite, not {self}")
        for name, value in vars(self).items():
            object.__setattr__(self, name, None if value is None else float(value))


@dataclass(frozen=True, eq=False)
class Softmax:
    """The layer, and enough about the scores that it was fitted on to fit it again without them."""

    weights: np.ndarray  # float32 (classes, classes)
    bias: np.ndarray  # float32 (classes,)
    class_weights: np.ndarray  # float64 (classes,): the training rows of each class, weighted
    score_means: np.ndarray  # float64 (true class, class detector)
    score_covariances: np.ndarray  # float64 (true class, class detector, class detector)


def strangeness(scores: np.ndarray) -> np.ndarray:
    """How far the novelty detector (last) and the normal ELM (first) both speak against a row."""
    return scores[-1] - NORMAL_SAY * scores[0]


def decide(scores: np.ndarray, softmax: Softmax, thresholds: Thresholds) -> Decision:
    decision = Decision(*_classify(scores, softmax.weights, softmax.bias, thresholds.attack))
    if thresholds.novelty is not None:
        excess = strangeness(scores) - np.float32(thresholds.novelty)
        unknown = np.flatnonzero((excess > 0) & (decision.labels == 0))
        if len(unknown):
            decision.labels[unknown] = len(softmax.bias)
            # No labelled rows exist to calibrate this on: it only ranks, from 0.5 towards 1.
            decision.confidence[unknown] = 1 - 0.5 / (1 + excess[unknown])
    return decision


@kernel(error_model="numpy")
def _classify(
    scores: np.ndarray, weights: np.ndarray, bias: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    classes, rows = len(bias), scores.shape[1]
    labels, confidence = np.empty(rows, np.int32), np.empty(rows, np.float32)
    probabilities = np.empty((classes, rows), np.float32)
    odds = np.empty((classes, _TILE), np.float32)
    peak, total = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    best = np.empty(_TILE, np.int32)  # the likeliest attack class
    for start in range(0, rows, _TILE):
        count = min(_TILE, rows - start)
        for label in range(classes):
            logits = odds[label]
            logits[:] = bias[label]
            for detector in range(classes):
                weight, tile = weights[label, detector], scores[detector, start : start + _TILE]
                for row in range(count):
                    logits[row] += weight * tile[row]
            for row in range(count if label else 0):
                if label == 1 or logits[row] > peak[row]:
                    peak[row], best[row] = logits[row], label
        for row in range(count):
            peak[row], total[row] = max(peak[row], odds[0, row]), 0
        for label in range(classes):
            for row in range(count):
                odds[label, row] = exp(odds[label, row] - peak[row])
                total[row] += odds[label, row]
        for label in range(classes):
            shares = probabilities[label, start : start + _TILE]
            for row in range(count):
                shares[row] = odds[label, row] / total[row]
        for row in range(count):
            attack = odds[best[row], row] * (1 - threshold) > odds[0, row] * threshold
            labels[start + row] = best[row] if attack else 0
            confidence[start + row] = probabilities[labels[start + row], start + row]
    return labels, confidence, probabilities
