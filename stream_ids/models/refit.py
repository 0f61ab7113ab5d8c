"""Fit the softmax layer again after an update, from new rows and statistics of the old ones."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from stream_ids.models.decision import Softmax
from stream_ids.models.detector import Detector
from stream_ids.models.ensemble import Ensemble
from stream_ids.models.online import Rows
from stream_ids.models.softmax import PRIOR_GAIN, PRIOR_STRENGTH

DRAWS_PER_CLASS = 400


def refitted_softmax(
    model: Ensemble,
    detectors: Sequence[Detector],
    rows: Rows,
    landmarks: Rows,
    sizes: np.ndarray,
    rng: np.random.Generator,
) -> Softmax:
    """`detectors` are the classes' updated ones, and `sizes` the weight left to each old class.

    Landmarks, and scores drawn from each old class's statistics, stand for the old rows. They ask
    for the probabilities that they had, so the layer moves only as far as new rows outweigh them.
    """
    known, classes = len(model.classes), len(detectors)
    scores, marks = (np.stack([d.score(each.x) for d in detectors]) for each in (rows, landmarks))
    old_marks = np.stack([detector.score(landmarks.x) for detector in model.detectors[:known]])
    means, covariances = _moved(model.softmax, landmarks, old_marks, marks)
    drawn = np.hstack([_draw(*moments, rng) for moments in zip(means, covariances, strict=True)])
    shifts = (means[:, :known] - model.softmax.score_means).T
    old_scores = np.hstack([drawn[:known] - shifts.repeat(DRAWS_PER_CLASS, 1), old_marks])

    inputs, old = np.hstack([drawn, marks, scores]), old_scores.shape[1]
    wanted = np.zeros_like(inputs)
    logits = model.softmax.weights @ old_scores + model.softmax.bias[:, None]
    wanted[:known, :old] = softmax(logits, axis=0)
    wanted[rows.y, old + np.arange(len(rows.y))] = 1
    stand_ins = np.r_[np.repeat(sizes / DRAWS_PER_CLASS, DRAWS_PER_CLASS), landmarks.weights]
    weights = np.r_[stand_ins / 2, rows.weights]
    start = _starting_layer(model.softmax, classes)
    layer = _fit(start, inputs, wanted, weights).astype(np.float32)
    moments = _pooled(sizes, means, covariances, rows._replace(x=scores), classes)
    return Softmax(np.ascontiguousarray(layer[:, :-1]), layer[:, -1].copy(), *moments)


def _moved(
    old: Softmax, landmarks: Rows, before: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The old classes' score statistics, moved as their landmarks' scores moved."""
    known, added = len(before), (0, len(after) - len(before))
    covariances = np.pad(old.score_covariances, ((0, 0), added, added))
    members = (landmarks.y == np.arange(known)[:, None]) * landmarks.weights
    members /= members.sum(axis=1, keepdims=True).clip(1e-300)
    means = np.pad(old.score_means - members @ before.T, ((0, 0), added)) + members @ after.T
    for place in range(known, len(after)):
        scores = after[place]
        covariances[:, place, place] = (members * (scores - means[:, place, None]) ** 2).sum(axis=1)
    return means, covariances


def _draw(mean: np.ndarray, covariance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    drawn = rng.multivariate_normal(mean, covariance, DRAWS_PER_CLASS, "ignore", method="eigh")
    return drawn.T


def _starting_layer(old: Softmax, classes: int) -> np.ndarray:
    """A new class starts by trusting its own ELM, which gives -1 for the rows of the others."""
    known = len(old.bias)
    layer = PRIOR_GAIN * np.eye(classes, classes + 1)
    layer[:known, :known], layer[:known, -1] = old.weights, old.bias
    return layer


def _fit(
    start: np.ndarray, scores: np.ndarray, wanted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    inputs, total = np.vstack([scores, np.ones(len(weights))]), max(weights.sum(), 1)

    def objective(change: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax((start + change.reshape(start.shape)) @ inputs, axis=0)
        loss = PRIOR_STRENGTH * change @ change / 2 - (wanted * logs).sum(axis=0) @ weights
        slope = ((np.exp(logs) - wanted) * weights) @ inputs.T
        return loss / total, (slope.ravel() + PRIOR_STRENGTH * change) / total

    settings = {"maxiter": 60, "gtol": 1e-7, "ftol": 1e-9}
    best = minimize(objective, np.zeros(start.size), jac=True, method="L-BFGS-B", options=settings)
    return start + best.x.reshape(start.shape)


def _pooled(
    sizes: np.ndarray, means: np.ndarray, covariances: np.ndarray, scored: Rows, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's weight, mean and covariance, over the old rows and the new."""
    shares = (scored.y == np.arange(classes)[:, None]) * scored.weights
    totals, sums = shares.sum(axis=1), shares @ scored.x.T
    squares = np.array([(scored.x * share) @ scored.x.T for share in shares])
    old = slice(len(sizes))
    totals[old] += sizes
    sums[old] += sizes[:, None] * means
    squares[old] += sizes[:, None, None] * (covariances + means[:, :, None] * means[:, None])
    means = sums / totals[:, None]
    return totals, means, squares / totals[:, None, None] - means[:, :, None] * means[:, None]
