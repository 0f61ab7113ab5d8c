"""Columns to the matrix that detectors read. A scaler is fitted once and never changes.

A number is looked up among knots and interpolated, which covers both rank and min-max scaling.
A category becomes one row per known value, or a single row of codes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.errors import ModelError

KNOTS = 128  # A power of two, for the search.
MAX_CATEGORY_VALUES = 64
MISSING_LEVEL = -0.25
_LARGEST = np.float32(1e37)  # Differences between values up to this stay finite.
_TILE = 256

Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Scaler:
    """The numbers fill the first rows of the matrix, in order, and the categories follow."""

    numbers: tuple[str, ...]
    knots: np.ndarray  # float32 (numbers, KNOTS), rising; the last knot repeats as padding
    levels: np.ndarray  # float32 (numbers, KNOTS): what each knot maps to, from 0 to 1
    missing: np.ndarray  # float32 (numbers,): what NaN maps to
    categories: dict[str, np.ndarray]  # the known values, sorted, of dtype S
    one_hot: bool

    @cached_property
    def inputs(self) -> dict[str, str]:
        return dict.fromkeys(self.numbers, "number") | dict.fromkeys(self.categories, "category")

    @cached_property
    def sources(self) -> np.ndarray:
        """For each row of the matrix, the position in `inputs` of the column that it comes from."""
        widths = [len(known) if self.one_hot else 1 for known in self.categories.values()]
        return np.repeat(np.arange(len(self.inputs)), [1] * len(self.numbers) + widths)

    @cached_property
    def _slopes(self) -> np.ndarray:
        run = np.diff(self.knots, append=self.knots[:, -1:])
        rise = np.diff(self.levels, append=self.levels[:, -1:])
        return np.divide(rise, run, out=np.zeros_like(rise), where=run > 1 / _LARGEST)

    def encode(self, columns: Columns) -> np.ndarray:
        """C-contiguous float32 of shape (features, rows)."""
        if absent := [name for name in self.inputs if name not in columns]:
            raise ModelError(f"the model needs columns that are missing: {', '.join(absent)}")
        rows = len(columns[next(iter(self.inputs))])
        if uneven := [name for name in self.inputs if len(columns[name]) != rows]:
            raise ModelError(f"column {uneven[0]} does not have {rows} rows like the others")
        x = np.empty((len(self.sources), rows), np.float32)
        row = len(self.numbers)
        try:
            with np.errstate(over="ignore"):
                for index, name in enumerate(self.numbers):
                    x[index] = columns[name]
            for name, known in self.categories.items():
                codes = _codes(known, columns[name])
                if self.one_hot:
                    x[row : row + len(known)] = codes == np.arange(len(known))[:, None]
                else:
                    x[row] = (codes + 1) / len(known)
                row += len(known) if self.one_hot else 1
        except (TypeError, ValueError) as error:
            raise ModelError(f"column {name} must be a {self.inputs[name]}: {error}") from None
        _look_up(x, self.knots, self.levels, self._slopes, self.missing)
        return x


def _codes(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's place in `known`, or -1."""
    if values.dtype.kind != "S":
        raise TypeError(f"expected bytes, got {values.dtype}")
    places = np.minimum(np.searchsorted(known, values), len(known) - 1)
    return np.where(known[places] == values, places, -1)


@kernel
def _look_up(
    x: np.ndarray, knots: np.ndarray, levels: np.ndarray, slopes: np.ndarray, missing: np.ndarray
) -> None:
    """Scale in place. A tile of rows takes each step of the search together, without branches."""
    places = np.empty(_TILE, np.uint32)
    for feature in range(len(knots)):
        knot, level, slope = knots[feature], levels[feature], slopes[feature]
        low, high, absent = knot[0], knot[-1], missing[feature]
        first_step = KNOTS // 2
        while first_step and knot[first_step - 1] == high:
            first_step //= 2
        for start in range(0, x.shape[1], _TILE):
            values = x[feature, start : start + _TILE]
            for row in range(len(values)):
                places[row] = 0
            step = np.uint32(first_step)
            while step:
                for row in range(len(values)):
                    passed = knot[places[row] + step] <= values[row]
                    places[row] += step if passed else np.uint32(0)
                step = np.uint32(step >> 1)
            for row in range(len(values)):
                value, place = values[row], places[row]
                inside = value if value > low else low
                inside = inside if inside < high else high
                scaled = level[place] + slope[place] * (inside - knot[place])
                values[row] = scaled if value == value else absent


def fit_scaler(columns: Columns, weights: np.ndarray, ranked: bool) -> Scaler:
    """Ranks and one-hot categories if `ranked`, else min-max and category codes."""
    numbers = tuple(name for name, values in columns.items() if values.dtype.kind != "S")
    knots = np.zeros((len(numbers), KNOTS), np.float32)
    levels = np.zeros_like(knots)
    missing = np.zeros(len(numbers), np.float32)
    for index, name in enumerate(numbers):
        values = np.clip(columns[name].astype(np.float64), -_LARGEST, _LARGEST).astype(np.float32)
        present = ~np.isnan(values)
        if not present.any():
            continue
        distinct, mass = _tally(values[present], weights[present])
        places, heights = _rank_knots(mass) if ranked else _end_knots(mass)
        knots[index] = np.pad(distinct[places], (0, KNOTS - len(places)), "edge")
        levels[index] = np.pad(heights, (0, KNOTS - len(places)), "edge")
        # Where training saw no gaps nothing is known about them, so a gap counts as typical.
        median = distinct[np.searchsorted(np.cumsum(mass), mass.sum() / 2)]
        typical = np.interp(median, distinct[places], heights)
        missing[index] = typical if present.all() else MISSING_LEVEL
    categories = {
        name: _commonest(values, weights) for name, values in columns.items() if name not in numbers
    }
    return Scaler(numbers, knots, levels, missing, categories, one_hot=ranked)


def _tally(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct = np.unique(values)
    return distinct, np.bincount(np.searchsorted(distinct, values), weights)


def _rank_knots(mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Half rank among rows, half among distinct values, which keeps rare values apart."""
    if len(mass) == 1:
        return _end_knots(mass)
    rank = (np.cumsum(mass) - mass / 2) / mass.sum() + np.linspace(0, 1, len(mass))
    rank = (rank - rank[0]) / (rank[-1] - rank[0])
    places = np.arange(len(mass))
    if len(mass) > KNOTS:
        # A common value is a jump in rank: it needs a knot of its own, and so do its neighbours.
        common = np.argsort(-mass, kind="stable")[: KNOTS // 8]
        jumps = np.clip(common[:, None] + [-1, 0, 1], 0, len(mass) - 1)
        even = np.searchsorted(rank, np.linspace(0, 1, KNOTS - jumps.size))
        places = np.union1d(even, jumps)
    return places, rank[places]


def _end_knots(mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.unique([0, len(mass) - 1])
    return places, np.arange(len(places), dtype=np.float64)


def _commonest(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    distinct, mass = _tally(values, weights)
    return np.sort(distinct[np.argsort(-mass, kind="stable")[:MAX_CATEGORY_VALUES]])
