"""A table's labels as class names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows.cells import Column
from stream_ids.flows.file_checks import listed
from stream_ids.flows.labels import NORMAL_WORDS
from stream_ids.flows.tables.layouts import Layout
from stream_ids.flows.tables.names import MISSING, column_name
from stream_ids.flows.tables.rows import Rows

_SAME_CLASS = dict.fromkeys(NORMAL_WORDS, "normal") | {"backdoors": "backdoor"}
_GAPS = re.compile(r"\s+|(?<=[a-z])-(?=[a-z])")


def class_name(written: str) -> str:
    """Lower case, with underscores between words and no final dot; "" for no label."""
    name = _GAPS.sub("_", written.lower().strip().rstrip(".").strip())
    return "" if name in MISSING else _SAME_CLASS.get(name, name)


@dataclass(frozen=True, slots=True)
class Labelling:
    """column: where the class is, if not in the usual place. normal: more names for normal."""

    column: str | None = None
    normal: Collection[str] = ()

    @property
    def hints(self) -> set[str]:
        """Names that mark a line as the header."""
        return {column_name(self.column or "label")}

    def column_in(self, rows: Rows, layout: Layout, path: Path) -> str:
        wanted = [column_name(self.column)] if self.column else layout.labels
        for name in wanted:
            if name in rows.names:
                return name
        raise InputError(
            f"{path} has no column {listed(wanted[:1])}; name the one that holds the class with "
            f"--label. Its columns are: {listed(list(rows.names))}"
        )

    def renamed(self, labels: np.ndarray, layout: Layout) -> np.ndarray:
        """Labels as class names, both of dtype `S`, with b"" for a row that has none."""
        normal = set(map(class_name, self.normal))

        def rename(label: str) -> bytes:
            name = class_name(label)
            return ("normal" if name in normal else layout.groups.get(name, name)).encode()

        return Column.of_texts(labels.tolist()).lookup(rename, "S")

    def classes(self, rows: Rows, layout: Layout, column: str) -> np.ndarray:
        classes = self.renamed(rows.values(column).categories(), layout)
        # A column of attack types is often left empty where the yes-or-no label says normal.
        if column != "label" and (classes == b"").any():
            is_normal = self.renamed(rows.values("label").categories(), layout) == b"normal"
            classes = np.where((classes == b"") & is_normal, b"normal", classes)
        return classes
