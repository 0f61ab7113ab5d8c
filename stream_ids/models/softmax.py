"""Layer three: fit the softmax over the class detectors' scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from stream_ids.models.decision import Softmax

PRIOR_GAIN = 3.0
PRIOR_STRENGTH = 10.0
ADAM_EPOCHS, ADAM_BATCH, ADAM_RATE = 10, 32, 0.001
RARITY_TILT = 0.3


def _cross_entropy(
    layer: np.ndarray, inputs: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    logs = log_softmax(layer @ inputs, axis=0)
    truth = (y, np.arange(len(y)))
    errors = np.exp(logs)
    errors[truth] -= 1
    return -logs[truth] @ weights, (errors * weights) @ inputs.T


def _with_constant(scores: np.ndarray) -> np.ndarray:
    return np.vstack([scores, np.ones(scores.shape[1])])


def fit_regularised(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(classes, classes + 1), pulled towards trusting each ELM about its own class.

    A class with few rows or none in `y` therefore still wins where its ELM says so.
    """
    inputs, own = _with_constant(scores), np.eye(len(scores), len(scores) + 1)
    total = max(weights.sum(), 1)

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        gain, change = values[0], values[1:].reshape(own.shape)
        loss, slope = _cross_entropy(gain * own + change, inputs, y, weights)
        offset = np.r_[0.1 * (gain - PRIOR_GAIN), PRIOR_STRENGTH * change.ravel()]
        loss += offset @ (values - start) / 2
        return loss / total, (np.r_[(slope * own).sum(), slope.ravel()] + offset) / total

    start = np.r_[PRIOR_GAIN, np.zeros(own.size)]
    settings = {"maxiter": 150, "gtol": 1e-7, "ftol": 1e-9}
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options=settings).x
    return best[0] * own + best[1:].reshape(own.shape)


def tilted(layer: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """The layer, leaning a little towards rare classes, which would otherwise seldom be named."""
    layer = layer.copy()
    layer[:, -1] -= RARITY_TILT * np.log(class_weights / class_weights.max())
    return layer


def fit_by_adam(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """As in the paper: ten epochs of Adam at its default settings, from a Glorot start."""
    inputs, classes = _with_constant(scores), len(scores)
    layer = np.zeros((classes, classes + 1))
    layer[:, :-1] = rng.uniform(-1, 1, (classes, classes)) * np.sqrt(3 / classes)
    # Merged duplicates are drawn as often as they occurred.
    batches = ADAM_EPOCHS * int(np.ceil(np.clip(weights.sum(), len(y), 10**6) / ADAM_BATCH))
    cumulative, share = np.cumsum(weights), np.full(ADAM_BATCH, 1 / ADAM_BATCH)
    mean, square = np.zeros_like(layer), np.zeros_like(layer)
    for step in range(1, batches + 1):
        rows = cumulative.searchsorted(rng.random(ADAM_BATCH) * cumulative[-1])
        _, slope = _cross_entropy(layer, inputs[:, rows], y[rows], share)
        mean += 0.1 * (slope - mean)
        square += 0.001 * (slope * slope - square)
        spread = np.sqrt(square / (1 - 0.999**step)) + 1e-8
        layer -= ADAM_RATE * mean / (1 - 0.9**step) / spread
    return layer


def with_statistics(
    layer: np.ndarray, scores: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> Softmax:
    """The layer, with each class's mean and covariance of the scores."""
    members = [y == label for label in range(len(layer))]
    return Softmax(
        np.ascontiguousarray(layer[:, :-1], np.float32),
        layer[:, -1].astype(np.float32),
        np.bincount(y, weights),
        np.array([np.average(scores[:, rows], axis=1, weights=weights[rows]) for rows in members]),
        np.array([np.cov(scores[:, rows], aweights=weights[rows], ddof=0) for rows in members]),
    )
