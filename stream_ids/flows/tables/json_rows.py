"""JSON objects as a table. `{"a": {"b": 1}, "c": [2, 3]}` has the columns a_b, c_0 and c_1."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from stream_ids.flows.cells import Column
from stream_ids.flows.json_text import Refused, check_message, pieces_of
from stream_ids.flows.limits import MAX_RECORD_BYTES
from stream_ids.flows.producer import reject_at
from stream_ids.flows.tables.names import MAX_NAME_CHARACTERS, column_name
from stream_ids.flows.tables.rows import Rows

MAX_DEPTH, MAX_LIST_ITEMS = 4, 256

_decode = msgspec.json.Decoder(dict).decode
_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)
_NESTED = frozenset({dict, list})


class _Columns:
    """For each name, the rows that have it and their values. Its size follows the input's."""

    def __init__(self, records: Sequence[dict[str, Any]]) -> None:
        self._count = len(records)
        self.pieces: dict[str, list[tuple[np.ndarray, Sequence[Any], bool]]] = defaultdict(list)
        self._add("", np.arange(len(records)), records, 0)

    def _add(self, prefix: str, rows: np.ndarray, items: Sequence[Any], depth: int) -> None:
        """Items of one shape are turned into columns together, which is what makes this fast."""
        shapes = defaultdict(list)
        for place, item in enumerate(items):
            kind = type(item)
            shape = tuple(item) if kind is dict else len(item) if kind is list else None
            shapes[shape].append(place)
        for shape, places in shapes.items():
            alike, their_rows = [items[place] for place in places], rows[places]
            if shape is None:
                self.pieces[prefix].append((their_rows, alike, True))
            elif depth == MAX_DEPTH:
                continue
            elif isinstance(shape, tuple):
                self._split(prefix, their_rows, shape, map(dict.values, alike), depth)
            elif shape <= MAX_LIST_ITEMS:
                self._split(prefix, their_rows, range(shape), alike, depth)

    def _split(self, prefix: str, rows: np.ndarray, keys: Any, items: Any, depth: int) -> None:
        for key, values in zip(keys, zip(*items, strict=True), strict=True):
            if len(written := f"{prefix}_{key}") > MAX_NAME_CHARACTERS:
                continue
            name, kinds = column_name(written), set(map(type, values))
            if kinds & _NESTED:
                self._add(name, rows, values, depth + 1)
            else:
                self.pieces[name].append((rows, values, str in kinds))

    def held(self, name: str) -> np.ndarray:
        held = np.zeros(self._count, bool)
        for rows, _, _ in self.pieces[name]:
            held[rows] = True
        return held

    def cells(self, name: str) -> Column:
        numbers, texts = np.full(self._count, np.nan), None
        for rows, values, has_text in self.pieces[name]:
            if has_text:
                texts = np.full(self._count, "", object) if texts is None else texts
                texts[rows] = [value.strip() if type(value) is str else "" for value in values]
                values = [None if type(value) is str else value for value in values]
            elif texts is not None:
                texts[rows] = ""
            numbers[rows] = _floats(values)
        if texts is None:
            return Column.of_numbers(numbers)
        return replace(Column.of_texts(texts.tolist()), values=numbers)


def _floats(values: Sequence[Any]) -> np.ndarray:
    try:
        return np.array(values, float)
    except OverflowError:
        return np.array([None if abs(value or 0) > 1e308 else value for value in values], float)


def _object(record: bytes) -> dict[str, Any] | Refused:
    if len(record) > MAX_RECORD_BYTES:
        return Refused("oversized", f"the record is over {MAX_RECORD_BYTES} bytes")
    try:
        return _decode(record)
    except _UNREADABLE as error:
        # Python's own parser also takes the NaN and Infinity that some tools write.
        with suppress(*_UNREADABLE):
            return _decode(json.dumps(json.loads(record.decode("utf-8-sig"), parse_constant=str)))
        return Refused("malformed", f"not a JSON object: {error}")


def _several(message: bytes, whole: Refused) -> list[tuple[bytes, dict[str, Any] | Refused]]:
    """The records of a message that is not one object. Garbage is one reject, however long."""
    try:
        found = [(piece, _object(piece)) for piece in pieces_of(check_message(message))]
    except Refused as refusal:
        return [(message, refusal)]
    return found if any(isinstance(each, dict) for _, each in found) else [(message, whole)]


def json_rows(messages: Sequence[bytes | None], positions: np.ndarray) -> Rows:
    """A row for each JSON object in the messages, and a reject for everything else."""
    objects, rejects = [], []
    kept: list[tuple[int, int, bytes]] = []
    for place, message in enumerate(message or b"" for message in messages):
        if isinstance(whole := _object(message), dict):
            objects.append(whole)
            kept.append((place, 0, message))
            continue
        for index, (record, found) in enumerate(_several(message, whole)):
            if isinstance(found, dict):
                objects.append(found)
                kept.append((place, index, record))
            else:
                position = positions[place].copy()
                position["index"] += index
                rejects.append(reject_at(position, found.reason, found.detail, record))
    own = positions[[place for place, _, _ in kept]]
    own["index"] += np.array([index for _, index, _ in kept], np.int32)
    columns = _Columns(objects)
    names = columns.pieces.keys()
    return Rows(own, names, columns.cells, lambda row: kept[row][2], columns.held, rejects=rejects)
