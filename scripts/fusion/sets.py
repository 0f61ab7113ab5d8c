"""Three data sets as one table, without duplicates, split 70/30."""

from pathlib import Path

import numpy as np
import polars as pl
from accuracy.splits import CONN_FIELDS, FILES, TITLES, Part

from stream_ids.flows.tables.shapes import flag
from stream_ids.pipeline.datasets import load_dataset

SETS = ("kdd99", "nsl-kdd", "ton-iot")


class Sets:
    def __init__(self, data: Path) -> None:
        paths = {name: [data / file for file in FILES[name]] for name in SETS}
        kdd, ton = load_dataset(paths["kdd99"]), load_dataset(paths["ton-iot"])
        loaded = [kdd, load_dataset(paths["nsl-kdd"], inputs=kdd.inputs), ton]
        self.fields = dict(zip(SETS, [list(kdd.inputs)] * 2 + [CONN_FIELDS], strict=True))
        frames = [
            pl.DataFrame({k: each.columns[k] for k in self.fields[name]} | {"label": each.labels})
            for name, each in zip(SETS, loaded, strict=True)
        ]
        table = pl.concat(frames, how="diagonal_relaxed")
        first = table.select(pl.struct(pl.all()).is_first_distinct()).to_numpy()[:, 0]
        self.source = np.repeat(SETS, [len(frame) for frame in frames])[first]
        table = table.filter(first)
        columns = {
            name: np.array(table[name].fill_null(b"").to_list(), "S")
            if table[name].dtype == pl.Binary
            else table[name].to_numpy()
            for name in table.columns
            if name != "label"
        }
        # As the table decoder marks the records that lack an expert's fields.
        is_ton = self.source == "ton-iot"
        columns |= {flag(kdd.inputs): 1.0 * is_ton, flag(CONN_FIELDS): 1.0 * ~is_ton}
        self.all = Part(columns, table["label"].to_numpy().astype(str))

    def split(self, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows to train on, to tune on (a tenth of the 70%), and to validate on."""
        order = np.random.default_rng(seed).permutation(len(self.source))
        train, tune, validate = np.split(order, [len(order) * 63 // 100, len(order) * 70 // 100])
        return train, tune, validate

    def own(self, name: str, rows: np.ndarray) -> Part:
        """One set's share of the rows, with its own columns."""
        part = self.all.take(rows[self.source[rows] == name])
        return Part({field: part.columns[field] for field in self.fields[name]}, part.labels)

    def sizes(self) -> str:
        return ", ".join(f"{TITLES[name]} {(self.source == name).sum():,}" for name in SETS)
