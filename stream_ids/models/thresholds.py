"""Set a model's two thresholds from the scores of benign rows that it was not fitted on."""

import numpy as np

from stream_ids.models.decision import Softmax, Thresholds, decide, strangeness

FALSE_ALARM_BUDGET = 0.01
# A false alarm is taken to cost no more than three missed flows.
MAX_ATTACK_THRESHOLD = 0.75
MIN_NOVELTY_ROWS, TAIL_ROWS = 50, 10


def attack_threshold(scores: np.ndarray, weights: np.ndarray, softmax: Softmax) -> float:
    """0.5, or somewhat more if the likeliest class would be an attack on too many benign rows.

    Training sets hold far more attacks than networks do, which shows where classes overlap.
    """
    shares = attack_shares(decide(scores, softmax, Thresholds()).probabilities)
    needed = exceeded_by(shares, weights, FALSE_ALARM_BUDGET)
    return float(np.clip(needed, 0.5, MAX_ATTACK_THRESHOLD))


def attack_shares(probabilities: np.ndarray) -> np.ndarray:
    """What the attack threshold is compared with, for each row."""
    best = probabilities[1:].max(axis=0)
    return best / (best + probabilities[0])


def novelty_threshold(
    scores: np.ndarray, weights: np.ndarray, softmax: Softmax, attack: float, budget: float
) -> float | None:
    """The lowest at which novelty adds false alarms on at most `budget` of the rows."""
    if len(weights) < MIN_NOVELTY_ROWS:
        return None
    passed = decide(scores, softmax, Thresholds(attack)).labels == 0
    values = strangeness(scores)
    seen = exceeded_by(np.where(passed, values, values.min()), weights, budget)
    # One new row in n exceeds the highest of n. To be rarer than that, extend an exponential tail.
    top = np.sort(values)[-TAIL_ROWS - 1 :]
    return seen + float(top[1:].mean() - top[0]) * max(-np.log(budget * len(weights)), 0)


def exceeded_by(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The lowest of the values that has at most this share of the weight above it."""
    order = np.argsort(-values, kind="stable")
    place = np.searchsorted(np.cumsum(weights[order]), share * weights.sum(), side="right")
    return float(values[order[min(place, len(values) - 1)]])
