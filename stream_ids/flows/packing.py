"""One producer's JSON records, to columns of cells.

msgspec checks a record and keeps the keys that the producer needs. Taking those out of Python
objects one by one would cost as much again, so the record is packed at once as MessagePack, with
every key in a fixed order, and a compiled loop reads a whole batch of those into columns.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import msgspec
import numpy as np

from stream_ids.compiled import kernel
from stream_ids.flows.cells import Column
from stream_ids.flows.producer import NESTED, Producer

_Value = float | str | bool | list[str] | None
_Tree = dict[str, "_Tree"]
_TRUE, _FALSE, _SPACE = b"TF "


class _Forbidden:
    """A type that no JSON value decodes to."""


def struct_of(fields: Iterable[tuple[str, Any, Any]], kw_only: bool = True) -> Any:
    """A struct type from (key, type, default), whatever the keys look like."""
    specs = [
        (f"f{place}", kind, msgspec.field(name=key, default=default))
        for place, (key, kind, default) in enumerate(fields)
    ]
    return msgspec.defstruct("Record", specs, kw_only=kw_only, frozen=True, gc=False)


class Packer:
    """Packs the records of `producer`; one that has a key in `earlier` is another's."""

    pack = msgspec.msgpack.Encoder().encode

    def __init__(self, producer: Producer, earlier: Sequence[str]) -> None:
        self.producer, self._earlier = producer, earlier
        self._tree: _Tree = {}
        keys = [key for name in producer.fields for key in producer.keys(name)]
        for key in (*keys, *producer.markers):
            branch, parts = self._tree, key.split(NESTED)
            for part in parts if parts[0] not in earlier else ():
                branch = branch.setdefault(part, {})
        self._leaves = list(_leaves(self._tree))
        self._places = {NESTED.join(path): place for place, path in enumerate(self._leaves)}
        # As a float, a long numeric id would lose digits.
        self._ids = producer.keys("id")
        self.decoder = cache(self._decoder)

    def _decoder(self, marker: str) -> Callable[[bytes], Any]:
        """Decodes, for `pack`, just the records of which `marker` is the first marker."""
        markers = self.producer.markers
        fields = self._fields(self._tree, "")
        fields = [(k, t, msgspec.NODEFAULT if k == marker else d) for k, t, d in fields]
        others = [key for key in self._earlier if key not in markers]
        fields += [(key, _Forbidden, msgspec.UNSET) for key in others]
        return msgspec.json.Decoder(struct_of(fields)).decode

    def _fields(self, tree: _Tree, prefix: str) -> list[tuple[str, Any, Any]]:
        fields: list[tuple[str, Any, Any]] = []
        for key, branch in tree.items():
            if branch:
                inner = struct_of(self._fields(branch, prefix + key + NESTED))
                fields.append((key, inner, inner()))
            else:
                fields.append((key, str | None if prefix + key in self._ids else _Value, None))
        return fields

    def pack_any(self, record: dict[str, Any]) -> bytes:
        """The slow way, for a record with a value of a kind that its field does not take."""
        values = []
        for path in self._leaves:
            value: Any = record
            for key in path:
                value = value.get(key) if isinstance(value, dict) else None
            values.append(_plain(value))
        return self.pack({str(place): value for place, value in enumerate(values)})

    def columns(self, packed: Sequence[bytes]) -> Callable[[str], Column | None]:
        """For `Draft`."""
        data, count = np.frombuffer(bytearray().join(packed), np.uint8), len(packed)
        # An odd size keeps the columns out of each other's cache lines.
        shape = (len(self._leaves), count + 17)
        (starts, ends), values = np.empty((2, *shape), np.int32), np.empty(shape)
        kinds = np.zeros(len(self._leaves), np.int64)
        _unpack(data, starts, ends, values, kinds)
        found = kinds.tolist()

        def column(key: str) -> Column | None:
            at = self._places.get(key)
            if at is None or not found[at]:
                return None
            numbers = values[at, :count] if found[at] & 2 else None
            return Column(data, starts[at, :count], ends[at, :count], numbers)

        return column


def _leaves(tree: _Tree) -> Iterable[tuple[str, ...]]:
    for key, branch in tree.items():
        yield from ((key, *rest) for rest in _leaves(branch)) if branch else [(key,)]


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value if isinstance(item, str)]
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, int) and not isinstance(value, bool):
        return float(value) if abs(value) < 2**53 else str(value)
    return None if isinstance(value, dict) else value


@kernel(inline="always")
def _sized(data: np.ndarray, at: int) -> tuple[int, int]:
    """For the string, list or map at `at`: where its content starts, and its size."""
    tag: Any = np.int64(data[np.uint64(at)])
    if tag < 0xC0:
        return at + 1, tag & (31 if tag >= 0xA0 else 15)
    width = 1 if tag == 0xD9 else 4 if tag & 1 else 2
    size = 0
    for place in range(width):
        size = size << 8 | data[np.uint64(at + 1 + place)]
    return at + 1 + width, size


@kernel
def _unpack(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, values: np.ndarray, kinds: np.ndarray
) -> None:
    """Read `pack`'s output. `kinds` gains 1 for a column with text and 2 for one with numbers.

    Booleans become the text T and F, and a list becomes its items with spaces between.
    """
    bits, nan = values.view(np.int64), np.array([np.nan]).view(np.int64)[0]
    at, row, field = 0, np.uint64(0), np.uint64(0)
    while at < len(data):
        tag = data[np.uint64(at)]
        while tag < 0x90 or tag >= 0xDE:
            at, _ = _sized(data, at)
            tag = data[np.uint64(at)]
        at, size = _sized(data, at)
        at += size
        tag = data[np.uint64(at)]
        if tag < 0x90 or tag >= 0xDE:
            continue
        start, end, number = at, at, nan
        if tag == 0xCB:
            for place in range(1, 9):
                number = number << 8 | data[np.uint64(at + place)]
            at += 9
            kinds[field] |= 2
        elif tag == 0xC0:
            at += 1
        else:
            if tag == 0xC2 or tag == 0xC3:
                data[at], end = _TRUE if tag == 0xC3 else _FALSE, at + 1
            elif tag < 0xA0 or tag >= 0xDC:
                end, items = _sized(data, at)
                data[at:end] = _SPACE
                for _ in range(items):
                    text, size = _sized(data, end)
                    data[end:text], end = _SPACE, text + size
            else:
                start, size = _sized(data, at)
                end = start + size
            at = end
            kinds[field] |= 1
        starts[field, row], ends[field, row], bits[field, row] = start, end, number
        field += np.uint64(1)
        if field == len(kinds):
            row, field = row + np.uint64(1), np.uint64(0)
