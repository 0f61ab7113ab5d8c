"""Finding goflow2's protobuf records in a message or a file, with or without their lengths."""

from collections.abc import Iterator

from stream_ids.errors import InputError
from stream_ids.flows.files import Source
from stream_ids.flows.limits import MAX_MESSAGE_RECORDS

# Every record starts with its `type`, one of four.
_OPENINGS = tuple(bytes([0x08, kind]) for kind in range(1, 5))
_MAX_FRAME_BYTES = 2**14 + 3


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
    """Whether a record with a length opens it."""
    return bool(head and _frame(head, 0))


def only_record(message: bytes) -> bytes:
    """Raises ValueError unless the message is exactly one record."""
    if message.startswith(_OPENINGS):
        return message
    if message and (span := _frame(message, 0)) and span[1] == len(message):
        return message[span[0] :]
    raise ValueError("not one protobuf record")


def records_of(message: bytes) -> list[bytes]:
    """The records of a message, and any rest that is none; nothing if it is not goflow2's."""
    if message.startswith(_OPENINGS):
        return [message]
    records, end = [], 0
    for frame, end in _frames(message):  # noqa: B007
        records.append(frame)
        if len(records) > MAX_MESSAGE_RECORDS:
            break
    return [*records, message[end:]] if records and message[end:].strip() else records


def read_records(source: Source) -> Iterator[list[bytes]]:
    """The records of a file, in batches."""
    data, count = b"", 0
    for chunk in source.chunks():
        data += chunk
        frames = list(_frames(data))
        yield [frame for frame, _ in frames]
        data, count = data[frames[-1][1] if frames else 0 :], count + len(frames)
        if len(data) > _MAX_FRAME_BYTES:
            break
    if data.strip():
        raise InputError(f"{source.name} is damaged or cut short after protobuf record {count}")
