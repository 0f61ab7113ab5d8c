"""A small made-up table that a model can learn, and a model trained on it."""

from functools import cache

import numpy as np

from stream_ids.models.training import TrainOptions, train


def toy_table(rows=1500, seed=0):
    """`flood` has many packets; `probe` is short, but only over UDP; `noise` says nothing."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(["normal", "flood", "probe"], rows, p=[0.6, 0.25, 0.15])
    proto = np.where(labels == "probe", b"udp", rng.choice([b"tcp", b"udp"], rows))
    short = (labels == "probe") | ((proto == b"tcp") & (rng.random(rows) < 0.5))
    packets = np.where(labels == "flood", rng.integers(500, 9000, rows), rng.integers(1, 60, rows))
    columns = {
        "packets": packets.astype(float),
        "proto": proto,
        "duration": np.where(short, 0.01, 1) * rng.uniform(1, 20, rows),
        "bytes": packets * rng.uniform(90, 110, rows),
        "noise": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows)),
    }
    return columns, labels


@cache
def toy_model(**options):
    return train(*toy_table(), TrainOptions(**{"hidden": 48, "device": "cpu"} | options))


def named(model, columns, novelty=False):
    return np.array(model.labels)[model.predict(columns, novelty).labels]
