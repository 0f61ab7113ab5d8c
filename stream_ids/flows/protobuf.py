"""goflow2's binary format: protobuf messages, with or without a length before each.

They are rewritten as goflow2's JSON, so that they mean exactly what that does.
"""

import socket
from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from typing import Any

from stream_ids.errors import InputError
from stream_ids.flows.files import Source
from stream_ids.flows.limits import MAX_MESSAGE_RECORDS

_ADDRESSES = {"src_addr": 6, "dst_addr": 7, "sampler_address": 11}
_NUMBERS = {
    "type": 1, "sampling_rate": 3, "bytes": 9, "packets": 10, "proto": 20, "src_port": 21,
    "dst_port": 22, "tcp_flags": 26, "icmp_type": 31, "icmp_code": 32, "time_flow_start_ns": 111,
    "time_flow_end_ns": 112,
}  # fmt: skip
# Version 2 dropped these, and gave 38 to another field.
_V1_TIMES = {"received_s": 2, "end_s": 5, "start_s": 38, "start_ms": 63, "end_ms": 64}
# Every record starts with its `type`, one of four.
_OPENINGS = tuple(bytes([0x08, kind]) for kind in range(1, 5))
_MAX_FRAME_BYTES = 2**14 + 3

_numbers, _addresses = attrgetter(*_NUMBERS), attrgetter(*_ADDRESSES)
_ENTRIES = [*(f'"{name}":%d' for name in _NUMBERS), *(f'"{name}":"%s"' for name in _ADDRESSES)]
_TEMPLATE = "{" + ",".join(_ENTRIES) + "}"


@cache
def _parser() -> tuple[Any, type[Exception]]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="flow.proto", syntax="proto3")
    flow, kinds = file.message_type.add(name="Flow"), descriptor_pb2.FieldDescriptorProto
    for name, number in (_ADDRESSES | _NUMBERS | _V1_TIMES).items():
        kind = kinds.TYPE_BYTES if name in _ADDRESSES else kinds.TYPE_UINT64
        flow.field.add(name=name, number=number, type=kind, label=kinds.LABEL_OPTIONAL)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    flow_type = message_factory.GetMessageClass(pool.FindMessageTypeByName("Flow"))
    return flow_type.FromString, message.DecodeError


def _record(data: bytes) -> bytes | None:
    parse, error = _parser()
    try:
        flow = parse(data)
    except error:
        return None
    numbers = _numbers(flow)
    if flow.received_s or flow.end_s:
        start_ms, end_ms = flow.start_ms or flow.start_s * 1000, flow.end_ms or flow.end_s * 1000
        numbers = (*numbers[:-2], start_ms * 10**6, end_ms * 10**6)
    return (_TEMPLATE % (*numbers, *map(_address, _addresses(flow)))).encode()


def _address(packed: bytes) -> str:
    if len(packed) == 4:
        return socket.inet_ntoa(packed)
    return socket.inet_ntop(socket.AF_INET6, packed) if len(packed) == 16 else packed.hex()


def _frame(data: bytes, at: int) -> tuple[int, int] | None:
    """The span of a record with its length at `at`, in one or two bytes; None if there is none."""
    start = at + 1 + (data[at] >> 7)
    if not data.startswith(_OPENINGS, start):
        return None
    return start, start + (data[at] if start == at + 1 else data[at] & 127 | data[at + 1] << 7)


def _frames(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Whole records from the start of `data`, each with the place after it."""
    at = 0
    while at < len(data):
        # goflow2 ends each record with a newline in a file. No record is as short as 10 bytes.
        if data[at] == ord("\n"):
            at += 1
            continue
        span = _frame(data, at)
        if span is None or span[1] > len(data):
            return
        at = span[1]
        yield data[span[0] : at], at


def is_protobuf(head: bytes) -> bool:
    return bool(head and _frame(head, 0))


def as_json(message: bytes) -> list[bytes]:
    """The records of a message; none if it is not goflow2's. A broken one stays as it is."""
    if message.startswith(_OPENINGS):
        return [_record(message) or message]
    records, end = [], 0
    for frame, end in _frames(message):  # noqa: B007
        records.append(_record(frame) or frame)
        if len(records) > MAX_MESSAGE_RECORDS:
            break
    return [*records, message[end:]] if records and message[end:].strip() else records


def read_records(source: Source) -> Iterator[list[bytes]]:
    """The records of a file, in batches."""
    data, count = b"", 0
    for chunk in source.chunks():
        data += chunk
        frames = list(_frames(data))
        yield [_record(frame) or frame for frame, _ in frames]
        data, count = data[frames[-1][1] if frames else 0 :], count + len(frames)
        if len(data) > _MAX_FRAME_BYTES:
            break
    if data.strip():
        raise InputError(f"{source.name} is damaged or cut short after protobuf record {count}")
