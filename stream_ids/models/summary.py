"""What a model remembers of the rows that it learnt from: statistics, never the rows.

Landmarks are the medians of small groups of like rows. An ELM's equations hold only the rows near
its boundary, so landmarks stand for the others when it learns more. The histogram is the
reference for drift.
"""

import heapq
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

BINS = 11  # Eighths of the scale from 0 to 1, one for 1 itself, and two below for "missing".
LANDMARKS_PER_CLASS = 512
MIN_GROUP = 5
MAX_GROUPED_ROWS = 16_000


@dataclass(frozen=True, eq=False)
class Summary:
    landmarks: np.ndarray  # float32 (features, landmarks)
    labels: np.ndarray  # uint32 (landmarks,): places in the classes
    weights: np.ndarray  # float64 (landmarks,): the rows that each stands for
    histogram: np.ndarray  # float64 (features, BINS)

    def faded(self, forget: float, labels: np.ndarray) -> Self:
        """Only the classes in `labels` fade: nothing has come to replace the others."""
        weights = np.where(np.isin(self.labels, labels), forget, 1) * self.weights
        return replace(self, weights=weights, histogram=forget * self.histogram)

    def joined(self, other: Self) -> Self:
        landmarks = np.hstack([self.landmarks, other.landmarks])
        labels, weights = np.r_[self.labels, other.labels], np.r_[self.weights, other.weights]
        for label in np.unique(labels):
            members = labels == label
            weights[members] = _thinned(landmarks[:, members].T, weights[members])
        kept = weights > 0
        histogram = self.histogram + other.histogram
        return type(self)(landmarks[:, kept], labels[kept], weights[kept], histogram)


def histogram(x: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """float64 (features, BINS), of an encoded matrix."""
    bins = (np.clip(8 * row + 2, 0, BINS - 1).astype(np.intp) for row in x)
    return np.array([np.bincount(row, weights, BINS) for row in bins], np.float64)


def summarise(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Summary:
    found = []
    for label in np.unique(y):
        members = np.flatnonzero(y == label)
        rows = np.random.default_rng(0).permutation(members)[:MAX_GROUPED_ROWS]
        table = np.ascontiguousarray(x.take(rows, axis=1).T)
        mass = weights[rows] * (weights[members].sum() / weights[rows].sum())
        found += [(_medians(table[g]), label, mass[g].sum()) for g in _groups(table)]
    medians, labels, masses = zip(*found, strict=True)
    landmarks = np.stack(medians, axis=1).astype(np.float32)
    return Summary(landmarks, np.array(labels, np.uint32), np.array(masses), histogram(x, weights))


def _medians(table: np.ndarray) -> np.ndarray:
    """Several times as fast as `np.median`, on groups this small."""
    ordered = np.sort(table, axis=0)
    return (ordered[len(table) // 2] + ordered[(len(table) - 1) // 2]) / 2


def _groups(table: np.ndarray) -> list[np.ndarray]:
    """Split the most varied group, again and again, on the feature in which it varies most."""
    final: list[np.ndarray] = []
    waiting: list[tuple[float, int, np.ndarray, np.ndarray]] = []
    parts = [np.arange(len(table))]
    while True:
        for rows in parts:
            values = table[rows]
            values -= values.sum(axis=0) / len(rows)
            above, spread = values > 0, np.einsum("rf,rf->f", values, values)
            sizes = above.sum(axis=0)
            gain = spread * (np.minimum(sizes, len(rows) - sizes) >= MIN_GROUP)
            if gain.any():
                # By the root of its size, so that a flood does not take all the landmarks.
                rank = -float(spread.sum()) / len(rows) ** 0.5
                heapq.heappush(waiting, (rank, int(rows[0]), rows, above[:, gain.argmax()]))
            else:
                final.append(rows)
        if not waiting or len(final) + len(waiting) >= LANDMARKS_PER_CLASS:
            return final + [rows for _, _, rows, _ in waiting]
        _, _, rows, side = heapq.heappop(waiting)
        parts = [rows[side], rows[~side]]


def _thinned(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weights in which the surplus points have handed theirs to their nearest neighbours."""
    surplus = len(weights) - LANDMARKS_PER_CLASS
    if surplus <= 0:
        return weights
    squares = np.einsum("pf,pf->p", points, points)
    distances = np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0)
    np.fill_diagonal(distances, np.inf)
    nearest, gaps = distances.argmin(axis=1), distances.min(axis=1)
    costs, gone = gaps * weights**0.25, np.zeros(len(weights), bool)
    for _ in range(surplus):
        point = costs.argmin()
        heir = nearest[point]
        weights[heir] += weights[point]
        weights[point], costs[point], gone[point], nearest[point] = 0, np.inf, True, -1
        for changed in {heir, *np.flatnonzero(nearest == point)}:
            if gone[nearest[changed]]:
                nearest[changed] = np.where(gone, np.inf, distances[changed]).argmin()
            costs[changed] = distances[changed, nearest[changed]] * weights[changed] ** 0.25
    return weights
