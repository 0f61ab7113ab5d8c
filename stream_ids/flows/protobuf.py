"""goflow2's binary format: protobuf messages, with or without a length before each.

They are rewritten as goflow2's JSON, so that they mean exactly what that does.
"""

import socket
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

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
_FAMILIES = {4: socket.AF_INET, 16: socket.AF_INET6}
# Every record starts with its `type`, one of four.
_OPENINGS = tuple(bytes([0x08, kind]) for kind in range(1, 5))
_MAX_FRAME_BYTES = 2**14 + 3

_encode = msgspec.json.Encoder().encode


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
    record = {name: getattr(flow, name) for name in _NUMBERS}
    for name in _ADDRESSES:
        packed = getattr(flow, name)
        family = _FAMILIES.get(len(packed))
        record[name] = socket.inet_ntop(family, packed) if family else packed.hex()
    if flow.received_s or flow.end_s:
        record["time_flow_start_ns"] = flow.start_ms * 1e6 or flow.start_s * 1e9
        record["time_flow_end_ns"] = flow.end_ms * 1e6 or flow.end_s * 1e9
    return _encode(record)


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
