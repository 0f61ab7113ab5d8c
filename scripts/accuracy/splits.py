"""The four benchmarks, each as a training part and a test part."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from stream_ids.pipeline.datasets import load_dataset

TITLES = {"kdd99": "KDD99", "unsw": "UNSW-NB15", "nsl-kdd": "NSL-KDD", "ton-iot": "ToN_IoT"}
FILES = {
    "kdd99": ["kdd99/kddcup.data_10_percent.gz"],
    "unsw": [
        "unsw-nb15/UNSW_NB15_training-set.sample10pct.csv.gz",
        "unsw-nb15/UNSW_NB15_testing-set.csv.gz",
    ],
    "nsl-kdd": ["nsl-kdd/KDDTrain+.txt.gz", "nsl-kdd/KDDTest+.txt.gz"],
    "ton-iot": ["ton-iot/train_test_network.csv.gz"],
}
TRAINING_SHARE = {"kdd99": 0.6, "ton-iot": 0.7}
CONN_FIELDS = [
    *("dst_port", "proto", "service", "duration", "src_bytes", "dst_bytes", "conn_state"),
    *("missed_bytes", "src_pkts", "src_ip_bytes", "dst_pkts", "dst_ip_bytes"),
]


class Part(NamedTuple):
    columns: dict[str, np.ndarray]
    labels: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)({k: v[rows] for k, v in self.columns.items()}, self.labels[rows])


def split(data: Path, name: str, seed: int) -> tuple[Part, Part]:
    """The published split where there is one, else a random one that follows the seed."""
    parts = _load(data, name)
    if len(parts) == 2:
        return parts[0], parts[1]
    order = np.random.default_rng(seed).permutation(len(parts[0].labels))
    cut = round(len(order) * TRAINING_SHARE[name])
    return parts[0].take(order[:cut]), parts[0].take(order[cut:])


@lru_cache(maxsize=1)
def _load(data: Path, name: str) -> list[Part]:
    first, *others = (data / file for file in FILES[name])
    training = load_dataset([first])
    sets = [training, *(load_dataset([path], inputs=training.inputs) for path in others)]
    if name != "ton-iot":
        return [Part(each.columns, each.labels) for each in sets]
    part = Part({field: training.columns[field] for field in CONN_FIELDS}, training.labels)
    table = pl.DataFrame(part.columns | {"label": part.labels})
    return [part.take(table.select(pl.struct(pl.all()).is_first_distinct()).to_numpy()[:, 0])]
