"""goflow2's protobuf records, to columns of cells.

A compiled loop reads a batch into the columns that goflow2's JSON has, so the two mean the same.
The protobuf library would make a Python object of every value, at several times the cost.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.flows import addresses
from stream_ids.flows.cells import Column
from stream_ids.flows.producer import Draft, Producer
from stream_ids.flows.producers import goflow2
from stream_ids.flows.record import IPV4_MAPPED

_ADDRESSES = {"src_addr": 6, "dst_addr": 7, "sampler_address": 11}
_NUMBERS = {
    "type": 1, "sampling_rate": 3, "bytes": 9, "packets": 10, "proto": 20, "src_port": 21,
    "dst_port": 22, "tcp_flags": 26, "icmp_type": 31, "icmp_code": 32, "time_flow_start_ns": 111,
    "time_flow_end_ns": 112,
}  # fmt: skip
# Version 2 dropped these, and gave 38 to another field.
_V1_TIMES = {
    "time_received": 2, "time_flow_end": 5, "time_flow_start": 38, "time_flow_start_ms": 63,
    "time_flow_end_ms": 64,
}  # fmt: skip
_FIELDS = _ADDRESSES | _NUMBERS | _V1_TIMES
# By field number, its row in `_parse`'s tables; the last row takes the fields that we ignore.
_ROWS = np.full(128, len(_FIELDS))
_ROWS[list(_FIELDS.values())] = range(len(_FIELDS))
_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5
_DAMAGED = "damaged"


class BinaryPacker:
    """In the place of a `Packer`, for records that need no packing."""

    pack = bytes

    def __init__(self, producers: Sequence[Producer]) -> None:
        json = next(each for each in producers if each.markers == goflow2.V2.markers)
        self.producer = replace(json, fields={**json.fields, _DAMAGED: _DAMAGED}, convert=_convert)

    def columns(self, records: Sequence[bytes]) -> Callable[[str], Column | None]:
        """For `Draft`."""
        cells = Column.of_texts(records)
        numbers = np.zeros((len(_FIELDS) + 1, len(cells)), np.uint64)
        halves = np.zeros((len(_ADDRESSES), 3, len(cells)), np.uint64)
        whole = _parse(cells.data, cells.starts, cells.ends, numbers, halves)
        found = dict(zip(_FIELDS, numbers, strict=False))
        is_v1 = (found["time_received"] | found["time_flow_end"]) != 0

        def column(key: str) -> Column | None:
            if key in _ADDRESSES:
                hi, lo, present = halves[_ROWS[_FIELDS[key]]]
                return Column.of_array(addresses.to_text(hi, lo)).without(present == 0)
            if key in _NUMBERS or (key in _V1_TIMES and is_v1.any()):
                return Column.of_numbers((found[key] * (is_v1 | (key in _NUMBERS))).astype(float))
            return Column.of_numbers(np.where(whole, np.nan, 1)) if key == _DAMAGED else None

        return column


def _convert(draft: Draft) -> None:
    detail = "the protobuf is damaged, or is several records without their lengths"
    draft.reject(draft.has(_DAMAGED), "malformed", lambda _: detail)
    goflow2.convert(draft)


@kernel(inline="always")
def _varint(data: np.ndarray, at: int, end: int) -> tuple[np.uint64, int]:
    """The number at `at` and the place after it, which is past `end` if there is none."""
    number = np.uint64(0)
    for size in range(min(10, end - at)):
        byte = data[np.uint64(at + size)]
        number |= np.uint64(byte & 127) << np.uint64(7 * size)
        if byte < 128:
            return number, at + size + 1
    return number, end + 1


@kernel
def _parse(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, numbers: np.ndarray, halves: np.ndarray
) -> np.ndarray:
    """Which records are whole. For each address, `halves` gets `hi`, `lo` and 1 if it is there."""
    whole = np.zeros(len(starts), np.bool_)
    for record in range(len(starts)):
        at, end = np.int64(starts[record]), np.int64(ends[record])
        while at < end:
            opening = at == starts[record]
            tag, at = _varint(data, at, end)
            field, wire = tag >> np.uint64(3), tag & np.uint64(7)
            row = _ROWS[min(field, np.uint64(len(_ROWS) - 1))]
            if field == 0 or (field == 1) != opening:
                at = end + 1  # a second `type` is another record, whose values would replace ours
            elif wire == _VARINT:
                numbers[row, record], at = _varint(data, at, end)
            elif wire == _SIZED:
                size, start = _varint(data, at, end)
                at = start + np.int64(min(size, np.uint64(end)))
                if row < len(halves) and at <= end:
                    _read_address(data, start, at, halves[row, :, record])
            elif wire == _FIXED_64 or wire == _FIXED_32:  # noqa: SIM109
                at += 8 if wire == _FIXED_64 else 4
            else:
                at = end + 1
        whole[record] = starts[record] < at == end
    return whole


@kernel(inline="always")
def _read_address(data: np.ndarray, start: int, end: int, out: np.ndarray) -> None:
    size, eight = end - start, np.uint64(8)
    hi = lo = np.uint64(0)
    for at in range(start, min(end, start + 16)):
        hi, lo = hi << eight | lo >> np.uint64(56), lo << eight | np.uint64(data[np.uint64(at)])
    out[0], out[1] = hi, lo | np.uint64(IPV4_MAPPED if size == 4 else 0)
    out[2] = size == 4 or size == 16
