"""Where an expert's training data lies: near one of a few hundred centres."""

from dataclasses import dataclass

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.models.summary import Summary

TILE = 128  # Part of the stored form. A shorter loop is not vectorised.
MAX_CENTRES = 512
MIN_RADIUS = 0.5


@dataclass(frozen=True, eq=False)
class Scope:
    centres: np.ndarray  # float32 (tiles, features, TILE), the most useful first
    radius: float  # in the encoded matrix, where every feature runs from 0 to 1

    def holds(self, x: np.ndarray) -> np.ndarray:
        return self.distances(x, self.radius) <= np.float32(self.radius)

    def distances(self, x: np.ndarray, enough: float = 0) -> np.ndarray:
        """From each row to its nearest centre, or to any centre that is within `enough`."""
        return _distances(np.ascontiguousarray(x, np.float32), self.centres, np.float32(enough))


def scope_of(summary: Summary) -> Scope:
    """From a model's landmarks. The radius reaches from the loneliest centre to its neighbour."""
    table, places = np.unique(summary.landmarks.T, axis=0, return_inverse=True)
    weights = np.bincount(places, summary.weights)
    # Weight brings common traffic to the front, and its root leaves room for rare classes.
    pull, gaps, widest = weights**0.25 + 1e-9, np.full(len(table), 1e9), 0.0
    chosen: list[int] = []
    while len(chosen) < MAX_CENTRES and gaps.any():
        chosen.append(int((pull * gaps).argmax()))
        squares = ((table - table[chosen[-1]]) ** 2).sum(axis=1)
        gaps, widest = np.minimum(gaps, squares), max(widest, np.sort(squares)[:2][-1])
    tiles = table[np.resize(chosen, (-(-len(chosen) // TILE), TILE))]
    radius = max(float(np.sqrt(max(widest, gaps.max()))), MIN_RADIUS)
    return Scope(np.ascontiguousarray(tiles.transpose(0, 2, 1)), round(radius, 4))


@kernel
def _distances(x: np.ndarray, centres: np.ndarray, enough: np.float32) -> np.ndarray:
    found = np.empty(x.shape[1], np.float32)
    squares = np.empty(TILE, np.float32)
    for row in range(len(found)):
        nearest = np.float32(np.inf)
        for tile in range(len(centres)):
            for place in range(TILE):
                squares[place] = 0
            for feature in range(len(x)):
                value, theirs = x[feature, row], centres[tile, feature]
                for place in range(TILE):
                    gap = theirs[place] - value
                    squares[place] += gap * gap
            for place in range(TILE):
                nearest = min(nearest, squares[place])
            if np.sqrt(nearest) <= enough:
                break
        found[row] = np.sqrt(nearest)
    return found
