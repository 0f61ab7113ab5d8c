"""What describes a producer, and the batch of its records that is being converted."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from stream_ids.flows.cells import Column
from stream_ids.flows.labels import class_names
from stream_ids.flows.limits import QUOTED_CHARACTERS, REJECT_BYTES
from stream_ids.flows.outcome import LABEL, Decoded, Reject
from stream_ids.flows.record import FLOW, POSITION, Flows, blank_rows

# Joins the keys of a nested JSON value, as in "flow > start".
NESTED = " > "
LABEL_DETAIL = "label_detail"

_BLANK = blank_rows(1).view(f"V{FLOW.itemsize}")


@dataclass(frozen=True, slots=True, eq=False)
class Producer:
    """One layout of records, whether they come as JSON, delimited text or Parquet.

    markers: a JSON record belongs to the first producer with one of these top-level keys.
    fields: our name -> its key or column, or several, of which the first with a value counts.
        Listing them in the order in which they are written makes JSON a little faster.
    convert: fills in a `Draft`; `conversion.fill` does so for all the usual names.
    footer: how the first line starts of a three-line summary under a table.
    """

    name: str
    markers: tuple[str, ...]
    fields: Mapping[str, str | tuple[str, ...]]
    convert: Callable[["Draft"], None]
    footer: bytes | None = None

    def keys(self, name: str) -> tuple[str, ...]:
        keys = self.fields.get(name, ())
        return (keys,) if isinstance(keys, str) else keys


def reject_at(position: np.void, reason: str, detail: str, record: bytes | None) -> Reject:
    source, offset, partition, index = position.item()
    return Reject(reason, detail, source, partition, offset, index, (record or b"")[:REJECT_BYTES])


class Draft:
    """One producer's records on their way to flows. The first skip or reject of a row stands.

    `column(key)` gives the cells under one of the producer's keys, or None if there are none.
    """

    def __init__(
        self, producer: Producer, count: int, column: Callable[[str], Column | None]
    ) -> None:
        self.producer = producer
        self.rows = np.repeat(_BLANK, count).view(FLOW)
        self.ids = np.zeros(count, "S1")
        self.kept = np.ones(count, bool)
        self._column = column
        self._cells: dict[str, Column | None] = {}
        self._skips: Counter[str] = Counter()
        self._rejects: list[tuple[int, str, str]] = []

    def get(self, name: str) -> Column | None:
        """The cells of a field, or None where no record has it."""
        if name not in self._cells:
            merged = None
            for key in self.producer.keys(name):
                if (cells := self._column(key)) is not None:
                    cells = cells.without_dashes()
                    merged = cells if merged is None else merged.otherwise(cells)
            self._cells[name] = merged
        return self._cells[name]

    def __getitem__(self, name: str) -> Column:
        cells = self.get(name)
        return Column.of_numbers(np.full(len(self.rows), np.nan)) if cells is None else cells

    def __setitem__(self, name: str, cells: Column) -> None:
        self._cells[name] = cells

    def has(self, *names: str) -> np.ndarray:
        """Which records hold something in any of these fields."""
        found = np.zeros(len(self.rows), bool)
        for name in names:
            if (cells := self.get(name)) is not None:
                found |= cells.present()
                if found.all():
                    break
        return found

    def skip(self, which: np.ndarray, name: str) -> None:
        if count := np.count_nonzero(which & self.kept):
            self._skips[name] += int(count)
            self.kept &= ~which

    def skip_by(self, name: str, skip_name: Callable[[str], str]) -> None:
        """Skip the records for whose field `skip_name` is not empty, under that name."""
        names: dict[str, int] = {"": 0}
        codes = self[name].lookup(lambda text: names.setdefault(skip_name(text), len(names)), int)
        for skipped, code in list(names.items())[1:]:
            self.skip(codes == code, skipped)

    def reject(self, which: np.ndarray, reason: str, detail: Callable[[int], str]) -> None:
        if which.any():
            rows = np.flatnonzero(which & self.kept).tolist()
            self._rejects += [(row, reason, detail(row)) for row in rows]
            self.kept &= ~which

    def quote(self, name: str, row: int) -> str:
        """A field and its value, for the detail of a reject."""
        key = " or ".join(self.producer.keys(name)).replace(NESTED, ".")
        value = self[name].cell(row)[:QUOTED_CHARACTERS]
        return f"{key} is {value!r}" if value else f"{key} is missing"

    def finish(self, positions: np.ndarray, record: Callable[[int], bytes | None]) -> Decoded:
        """Convert. The flows are the records that are `kept` afterwards."""
        self.producer.convert(self)
        for name in POSITION.names or ():
            self.rows[name] = positions[name]
        columns = {}
        if LABEL in self.producer.fields:
            columns[LABEL] = class_names(self[LABEL], self[LABEL_DETAIL])
        flows = Flows(self.rows, self.ids, columns)
        rejects = [
            reject_at(positions[row], reason, detail, record(row))
            for row, reason, detail in sorted(self._rejects)
        ]
        flows = flows if self.kept.all() else flows[self.kept]
        names = frozenset([self.producer.name] if len(flows) else [])
        return Decoded(flows, rejects, self._skips, names)
