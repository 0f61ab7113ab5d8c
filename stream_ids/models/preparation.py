"""The fused-learning paper's preparation of training rows: no duplicates, and no gaps."""

from dataclasses import replace

import numpy as np

from stream_ids.features.scaling import Columns, Scaler

WINDOW = 10


def first_of_their_kind(columns: Columns, labels: np.ndarray) -> np.ndarray:
    """False for each row that repeats an earlier one, label and all."""
    import polars as pl  # Slow to import, and only the deep preset comes here.

    arrays = [*columns.values(), np.unique(labels, return_inverse=True)[1]]
    table = pl.DataFrame({str(place): values for place, values in enumerate(arrays)})
    return table.select(pl.struct(pl.all()).is_first_distinct()).to_numpy()[:, 0]


def filled(columns: Columns, method: str) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """The columns without gaps, and the value that stands for a gap in each from then on.

    That value is the mean for the moving average too: a verdict must not depend on which rows
    happened to come before it. A category's gap stays a value of its own.
    """
    result, stand_ins = dict(columns), {}
    for name, values in columns.items():
        if method == "none" or values.dtype.kind == "S":
            continue
        if not (present := np.isfinite(values)).any():
            continue
        known = values[present].astype(np.float64)
        if method == "mode":
            distinct, counts = np.unique(known, return_counts=True)
            stand_ins[name] = float(distinct[counts.argmax()])
        else:
            stand_ins[name] = float((known / len(known)).sum())
        if len(gaps := np.flatnonzero(np.isnan(values))):
            result[name] = values.astype(np.float64)
            moving = method == "moving-average"
            before = np.cumsum(present)[gaps]
            result[name][gaps] = _trailing_mean(known, before) if moving else stand_ins[name]
    return result, stand_ins


def _trailing_mean(known: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The mean of the last `WINDOW` values before each gap; at the start, the first value."""
    counts = np.minimum(np.arange(len(known)) + 1, WINDOW)
    means = np.convolve(known, np.ones(WINDOW))[: len(known)] / counts
    return means[np.maximum(before - 1, 0)]


def filling(scaler: Scaler, stand_ins: dict[str, float]) -> Scaler:
    """The scaler, reading a gap as the column's stand-in."""
    row = {name: np.array([stand_ins.get(name, np.nan)]) for name in scaler.numbers}
    row |= {name: np.zeros(1, "S1") for name in scaler.categories}
    return replace(scaler, missing=scaler.encode(row)[: len(scaler.numbers), 0].copy())
