"""A batch of a table's rows, whatever it was read from, and what it means to a model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stream_ids.flows.cells import Column
from stream_ids.flows.file_checks import listed
from stream_ids.flows.limits import QUOTED_CHARACTERS
from stream_ids.flows.outcome import Reject
from stream_ids.flows.tables.layouts import WRAPS_AT
from stream_ids.flows.tables.values import NUMBER, Values

# The wrap is at 71 minutes, far past an exporter's active timeout: this near it, a value wrapped.
_WRAPPED_WITHIN = 600_000

Problems = dict[int, tuple[str, str]]  # row -> reason, detail


@dataclass(frozen=True, slots=True)
class Rows:
    """Records in input order.

    positions: `POSITION` of each. names: their columns, as `column_name` spells them.
    cells(name): one of those columns. record(row): that row as written.
    held(name): which rows have that column at all; None where every row has every column.
    header: the names as a delimited or Parquet file writes them; empty for JSON.
    rejects: the records among them that could not be read.
    """

    positions: np.ndarray
    names: Collection[str]
    cells: Callable[[str], Column]
    record: Callable[[int], bytes]
    held: Callable[[str], np.ndarray] | None = None
    header: Sequence[str] = ()
    rejects: Sequence[Reject] = ()

    def __len__(self) -> int:
        return len(self.positions)

    def values(self, name: str) -> Values:
        known = name in self.names
        return Values.of(
            self.cells(name) if known else Column.of_numbers(np.full(len(self), np.nan))
        )

    def lacks(self, name: str) -> np.ndarray:
        if name in self.names and self.held:
            return ~self.held(name)
        return np.full(len(self), name not in self.names)


def model_inputs(
    inputs: Mapping[str, str],
    values: Callable[[str], Values],
    lacks: Callable[[str], np.ndarray],
    shapes: Sequence[Sequence[str]] = (),
) -> tuple[dict[str, np.ndarray], np.ndarray, Problems]:
    """A model's columns, the rows that lack part of each shape, and the rows that cannot be scored.

    A row needs all the columns of one shape. By default there is one shape, of all the inputs.
    """
    shapes = shapes or [list(inputs)]
    gaps = {name: lacks(name) for name in inputs}
    tables = [np.array([gaps[name] for name in shape]) for shape in shapes]
    lacking = np.array([table.any(axis=0) for table in tables])
    columns, problems = {}, {}
    for name, kind in inputs.items():
        found = values(name)
        if kind != NUMBER:
            columns[name] = found.categories()
            continue
        columns[name] = (
            _unwrapped(found.numbers, WRAPS_AT[name]) if name in WRAPS_AT else found.numbers
        )
        for row in np.flatnonzero(found.words != b"").tolist():
            # Another kind of record may use the name for something else.
            if any(name in s and not gap[row] for s, gap in zip(shapes, lacking, strict=True)):
                word = found.words[row].decode()[:QUOTED_CHARACTERS]
                problems[row] = "bad_value", f"{name} is {word!r}, which is not a number"
    names, reader = [np.array(shape) for shape in shapes], reader_of(shapes)
    for row in np.flatnonzero(lacking.all(axis=0)).tolist():
        nearest = min((n[table[:, row]] for n, table in zip(names, tables, strict=True)), key=len)
        detail = f"the record lacks columns that {reader} needs: {listed(nearest.tolist())}"
        problems[row] = "incomplete", detail
    return columns, lacking, problems


def reader_of(shapes: Sequence[Sequence[str]]) -> str:
    return "the nearest expert" if len(shapes) > 1 else "the model"


def _unwrapped(numbers: np.ndarray, wrap: int) -> np.ndarray:
    left = wrap - numbers
    return np.where((left >= 0) & (left < _WRAPPED_WITHIN), left, numbers)
