"""Finding the records in JSON text: one to a line, pretty-printed, or in a list."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

import numpy as np

from stream_ids.flows.files import Source
from stream_ids.flows.limits import BATCH_ROWS, MAX_MESSAGE_BYTES, MAX_MESSAGE_RECORDS
from stream_ids.flows.split_kernels import split_json

# Texts that hold a record or several, with the line of each and its place on that line.
Pieces = tuple[list[bytes], np.ndarray, np.ndarray]

_OPENS_AN_OBJECT = re.compile(rb'^[ \t\[]*\{\s*"|\A\s*\[\s*\]\s*\Z', re.MULTILINE)
_OPENING_LINES = 20
_WHOLE_LINE = re.compile(rb"\s*\{.*\}[ \t\r]*\n")


def is_json(head: bytes) -> bool:
    """Whether an object opens in the first few lines."""
    text = head.lstrip()
    found = _OPENS_AN_OBJECT.search(text)
    return bool(found and text.count(b"\n", 0, found.start()) < _OPENING_LINES)


def _split(data: np.ndarray, final: bool, most: int) -> tuple[np.ndarray, int, int]:
    spans = np.empty((3, min(most, len(data))), np.int64)
    count, used, lines = split_json(data, final, spans)
    return spans[:, :count], used, lines


class Refused(Exception):
    """A message or record that becomes a reject."""

    def __init__(self, reason: str, detail: str) -> None:
        self.reason, self.detail = reason, detail


def check_message(message: bytes | None) -> bytes:
    """Raises `Refused` if it is empty or too large."""
    if not message or message.isspace():
        raise Refused("empty", "the message is empty")
    if len(message) > MAX_MESSAGE_BYTES:
        raise Refused("oversized", f"the message is over {MAX_MESSAGE_BYTES} bytes")
    return message


def check_count(records: list[bytes]) -> list[bytes]:
    if len(records) > MAX_MESSAGE_RECORDS:
        raise Refused("oversized", f"the message has over {MAX_MESSAGE_RECORDS} records")
    return records


def pieces_of(message: bytes) -> list[bytes]:
    """The objects in a message, and any other text between them. Too many raise `Refused`."""
    message = message.removeprefix(BOM_UTF8)
    spans, _, _ = _split(np.frombuffer(bytearray(message), np.uint8), True, MAX_MESSAGE_RECORDS + 1)
    return check_count([message[start:end] for start, end in spans[:2].T.tolist()])


def read_pieces(source: Source) -> Iterator[Pieces]:
    """Lines where the first is a whole object, as that is quickest."""
    return _lines(source) if _WHOLE_LINE.match(source.head) else _objects(source)


def _lines(source: Source) -> Iterator[Pieces]:
    line = 1
    for chunk in source.lines():
        lines = chunk.split(b"\n")[:-1]
        for at in range(0, len(lines), BATCH_ROWS):
            texts = lines[at : at + BATCH_ROWS]
            numbers = np.arange(line + at, line + at + len(texts))
            if not all(texts) or any(map(bytes.isspace, texts)):
                filled = [place for place, text in enumerate(texts) if text.strip()]
                texts, numbers = [texts[place] for place in filled], numbers[filled]
            yield texts, numbers, np.zeros(len(texts), np.int64)
        line += len(lines)


def _objects(source: Source) -> Iterator[Pieces]:
    text, line, last_line, next_index = b"", 1, 0, 0
    for chunk, last in _with_end(source):
        text += chunk
        data, at = np.frombuffer(bytearray(text), np.uint8), 0
        while at < len(text):
            # An object that never closes must not be kept for ever.
            final = last or (at == 0 and len(text) > MAX_MESSAGE_BYTES)
            spans, used, lines_used = _split(data[at:], final, BATCH_ROWS)
            if count := spans.shape[1]:
                numbers = spans[2] + line
                indices = np.arange(count) - np.searchsorted(numbers, numbers)
                indices[numbers == last_line] += next_index
                last_line, next_index = numbers[-1], indices[-1] + 1
                yield [text[a:b] for a, b in (spans[:2].T + at).tolist()], numbers, indices
            at, line = at + used, line + lines_used
            if count < BATCH_ROWS:
                break
        text = text[at:]


def _with_end(source: Source) -> Iterator[tuple[bytes, bool]]:
    yield from ((chunk, False) for chunk in source.chunks())
    yield b"", True
