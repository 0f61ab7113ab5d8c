"""Layer one: ExtraTrees scores the inputs for one class against the rest."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

TREES = 24
ROWS_PER_SIDE = 3000


def input_scores(
    x: np.ndarray, y: np.ndarray, label: int, sources: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Scores that add up to 1. A category's one-hot rows count together."""
    # Every other class gets a fair share of the sample, or a flood would crowd out the rest.
    others = max(ROWS_PER_SIDE // y.max(), 1)
    rows = np.concatenate(
        [
            rng.permutation(np.flatnonzero(y == c))[: ROWS_PER_SIDE if c == label else others]
            for c in range(y.max() + 1)
        ]
    )
    trees = ExtraTreesClassifier(TREES, criterion="entropy", random_state=rng.integers(2**31))
    trees.fit(x.take(rows, axis=1).T, y[rows] == label)
    return np.bincount(sources, trees.feature_importances_)


def feature_mask(scores: np.ndarray, threshold: float, sources: np.ndarray) -> np.ndarray:
    """The matrix rows of the inputs that reach the threshold, or of the best if none does."""
    return np.flatnonzero(scores[sources] >= min(threshold, scores.max())).astype(np.uint32)
