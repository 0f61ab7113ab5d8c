"""The rows of a table as JSON records, for `publish`."""

from collections import defaultdict
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_ids.flows.cells import Column
from stream_ids.flows.flow_table import Match
from stream_ids.flows.packing import struct_of
from stream_ids.flows.producer import NESTED
from stream_ids.flows.text_table import Batch

# Where digits are not a quantity: an id, an address, or flags that may be hexadecimal.
_TEXT_FIELDS = ("id", "src_ip", "dst_ip", "exporter", "icmp_text", "orig_flags", "resp_flags")


class _Field(NamedTuple):
    values: np.ndarray  # of objects
    present: np.ndarray


def rows_as_json(batch: Batch, match: Match) -> list[bytes]:
    """Each row as the JSON record of its producer that reads the same."""
    producer, count = match.producer, len(batch.lines)
    textual = {key for name in _TEXT_FIELDS for key in producer.keys(name)}
    columns = {key: batch.column(place).without_dashes() for key, place in match.places.items()}
    fields = _nested(
        {
            key: _Field(json_values(cells, key in textual), cells.present())
            for key, cells in columns.items()
        }
    )
    # A record is known by a marker, so one that has none gets it as null.
    unmarked = ~np.any([fields[key].present for key in producer.markers if key in fields], axis=0)
    absent = _Field(np.full(count, None), np.zeros(count, bool))
    marker = fields.setdefault(producer.markers[0], absent)
    marker.values[unmarked], marker.present[unmarked] = None, True
    return list(map(msgspec.json.Encoder().encode, _objects(fields).values))


def _nested(fields: dict[str, _Field]) -> dict[str, _Field]:
    """With the fields under each parent key gathered into objects."""
    own, children = {}, defaultdict[str, dict[str, _Field]](dict)
    for key, field in fields.items():
        parent, _, rest = key.partition(NESTED)
        if rest:
            children[parent][rest] = field
        else:
            own[key] = field
    return own | {parent: _objects(_nested(inner)) for parent, inner in children.items()}


def _objects(fields: dict[str, _Field]) -> _Field:
    """One struct a row. Building these is several times faster than building dicts."""
    struct = struct_of(((key, Any, None) for key in fields), kw_only=False)
    unset = np.array(msgspec.UNSET, object)
    columns = [np.where(present, values, unset).tolist() for values, present in fields.values()]
    objects = np.fromiter(map(struct, *columns), object, len(columns[0]))
    return _Field(objects, np.any([field.present for field in fields.values()], axis=0))


def json_values(cells: Column, textual: bool = False) -> np.ndarray:
    """Each cell as the number that it spells, else (or if `textual`) as its text."""
    numbers = np.full(len(cells), np.nan) if textual else cells.numbers()
    values = np.empty(len(cells), object)
    finite = np.isfinite(numbers)
    whole = (np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))
    values[whole] = numbers[whole].astype(np.int64)
    values[finite & ~whole] = numbers[finite & ~whole]
    values[~finite] = cells[~finite].lookup(str, object)
    return values
