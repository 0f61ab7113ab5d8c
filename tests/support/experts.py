"""Small experts to fuse: two that read the same columns, and one that reads others."""

from functools import cache

import numpy as np
from support.toy_table import toy_model, toy_table

from stream_ids.models.training import TrainOptions, train


def logins(rows=600, seed=0):
    """Another kind of record, which shares the column `duration` with the toy table."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(["normal", "guessing"], rows)
    failures = np.where(labels == "normal", rng.integers(0, 3, rows), rng.integers(9, 90, rows))
    return {"failures": failures.astype(float), "duration": rng.uniform(1, 9, rows)}, labels


def toy_without(label):
    columns, labels = toy_table()
    return {name: values[labels != label] for name, values in columns.items()}, labels[
        labels != label
    ]


@cache
def expert(name):
    """`floods` and `probes` each know one attack of the toy table, and `toy` knows both."""
    if name == "toy":
        return toy_model()
    data = (
        logins() if name == "logins" else toy_without({"floods": "probe", "probes": "flood"}[name])
    )
    return train(*data, TrainOptions(hidden=32, device="cpu"))


def records(columns, labels):
    """The rows as a table's writer takes them."""
    cells = {
        name: values.astype(str if values.dtype.kind == "S" else object).tolist()
        for name, values in columns.items()
    }
    cells["label"] = labels.tolist()
    rows = (zip(cells, row, strict=True) for row in zip(*cells.values(), strict=True))
    return [{name: cell if cell == cell else None for name, cell in row} for row in rows]
