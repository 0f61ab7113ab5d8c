"""Training rows: checked, merged where identical, and split for validation."""

from dataclasses import dataclass

import numpy as np

from stream_ids.errors import ModelError
from stream_ids.features.scaling import Columns
from stream_ids.models.decision import NORMAL, UNKNOWN_ATTACK

MAX_CLASSES = 64
MAX_INPUTS = 2000
VALIDATION_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Samples:
    x: np.ndarray  # float32 (features, rows)
    y: np.ndarray  # (rows,): places in the classes
    weights: np.ndarray  # float64 (rows,)
    held_out: np.ndarray  # bool (rows,)


def check_input(
    columns: Columns, labels: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> None:
    if not 1 <= len(columns) <= MAX_INPUTS:
        raise ModelError(f"training needs 1 to {MAX_INPUTS} feature columns, not {len(columns)}")
    if labels.ndim != 1 or not len(labels):
        raise ModelError("there are no labelled rows to train on")
    for name, values in [*columns.items(), ("of weights", weights), ("of groups", groups)]:
        if values is not None and values.shape != labels.shape:
            raise ModelError(f"column {name} has shape {values.shape} for {len(labels)} labels")
    for name, values in columns.items():
        if values.dtype.kind not in "Sfiub":
            raise ModelError(f"column {name} must hold numbers or bytes, not {values.dtype}")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ModelError("sample weights must be finite, not negative, and not all zero")


def number_classes(
    labels: np.ndarray, known: tuple[str, ...] = (NORMAL,)
) -> tuple[tuple[str, ...], np.ndarray]:
    """The known classes with any new ones after them, and each row's place among them."""
    distinct = np.unique(labels)
    names = [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in distinct]
    classes = (*known, *sorted(set(names).difference(known)))
    if len(classes) > MAX_CLASSES:
        raise ModelError(
            f"these labels would make {len(classes)} classes, and a model can have "
            f"{MAX_CLASSES}; is this the label column?"
        )
    for reserved in {"", UNKNOWN_ATTACK}.intersection(names):
        raise ModelError(f"a class cannot be named {reserved!r}; name those rows or drop them")
    places = np.array([classes.index(name) for name in names])
    return classes, places[distinct.searchsorted(labels)]


def check_classes(classes: tuple[str, ...], y: np.ndarray) -> None:
    if y.min() == y.max():
        only = classes[y[0]]
        raise ModelError(f"the rows have only one class, {only!r}; give normal and attack rows")
    if y.min() > 0:
        raise ModelError(f"no row is labelled {NORMAL!r}; the labels are {', '.join(classes[1:])}")


def make_samples(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    rng: np.random.Generator,
) -> Samples:
    """Identical rows become one heavier row, so none is on both sides of the split.

    The samples are written over `x`, which may be most of the process's memory.
    """
    first, totals = distinct_rows(x, y, weights)
    distinct = x.reshape(-1)[: len(x) * len(first)].reshape(len(x), -1)
    for kept, feature in zip(distinct, x, strict=True):
        kept[:] = feature[first]
    if 2 * distinct.size < x.size:
        distinct = distinct.copy()  # so that the larger rest is freed
    units = np.arange(len(first))
    if groups is not None:
        units = np.unique(groups[first], return_inverse=True)[1]
    y = y[first]
    return Samples(distinct, y, totals, _hold_out(y, units, rng))


def distinct_rows(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of identical rows, and the weight of that set."""
    hashes = y.astype(np.uint64) << np.uint64(32)
    for feature in x.view(np.uint32):
        hashes ^= feature
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    _, first, places = np.unique(hashes, return_index=True, return_inverse=True)
    return first, np.bincount(places, weights)


def _hold_out(y: np.ndarray, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """About a fifth of each class, in whole units where the class's units are small enough."""
    order = rng.permutation(units.max() + 1)[units]
    held_out = np.zeros(len(y), bool)
    for label in range(y.max() + 1):
        rows = np.flatnonzero(y == label)
        _, places, sizes = np.unique(order[rows], return_inverse=True, return_counts=True)
        wanted = VALIDATION_SHARE * len(rows)
        sizes = np.where(sizes <= 2 * wanted, sizes, 0)
        chosen = (sizes > 0) & (np.cumsum(sizes) - sizes / 2 <= wanted)
        if sizes[chosen].sum() >= wanted / 4:
            held_out[rows] = chosen[places]
        else:
            held_out[rng.permutation(rows)[: int(wanted)]] = True
    return held_out


def w2_weights(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """WELM's scheme W2, scaled to the same total so that C means the same with and without it."""
    sizes = np.bincount(y, weights)
    scaled = weights * (np.where(sizes > sizes.mean(), 0.618, 1) / sizes)[y]
    return scaled * (weights.sum() / scaled.sum())
