"""Compiled writers of JSON text. Each appends at `at` and returns the new end.

A general encoder needs a Python object for each value, which costs more than scoring the flow.
"""

import numpy as np
from numba import njit

QUOTE, BACKSLASH, DOT, MINUS, ZERO, NEWLINE = b'"\\.-0\n'
NULL = np.frombuffer(b"null", np.uint8)
HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
ESCAPE = np.frombuffer(b"\\u00", np.uint8)
# Beyond this an int64 cannot hold microseconds, and it is no date anyway.
MAX_SECONDS = 9e12
# The most that a row takes besides its pieces, strings and probabilities.
FIXED_BYTES = 64
# The pieces before each of the values that are not pieces themselves, in order.
ID, TS, SRC_IP, SRC_PORT, DST_IP, DST_PORT, CONFIDENCE, FIRST_CLASS = range(8)

kernel = njit(cache=True, nogil=True)


@kernel
def _put(out: np.ndarray, at: int, text: np.ndarray, start: int, stop: int) -> int:
    # Unsigned indices spare numba its check for negative ones, so the loop is vectorised.
    for k in range(np.uint64(stop - start)):
        out[np.uint64(at) + k] = text[np.uint64(start) + k]
    return at + stop - start


@kernel
def _put_digits(out: np.ndarray, at: int, value: int, least: int) -> int:
    width, rest = 1, value
    while rest > 9 or width < least:
        width, rest = width + 1, rest // 10
    for place in range(width - 1, -1, -1):
        out[at + place] = ZERO + value % 10
        value //= 10
    return at + width


@kernel
def _put_decimal(out: np.ndarray, at: int, value: float, places: int, scale: int) -> int:
    if not abs(value) < MAX_SECONDS:
        return _put(out, at, NULL, 0, len(NULL))
    if value < 0:
        out[at], at, value = MINUS, at + 1, -value
    whole = int(value)
    fraction = int((value - whole) * scale + 0.5)
    if fraction == scale:
        whole, fraction = whole + 1, 0
    at = _put_digits(out, at, whole, 1)
    out[at] = DOT
    if fraction == 0:
        out[at + 1] = ZERO
        return at + 2
    while fraction % 10 == 0:
        fraction, places = fraction // 10, places - 1
    return _put_digits(out, at + 1, fraction, places)


@kernel
def _put_port(out: np.ndarray, at: int, port: int) -> int:
    return _put(out, at, NULL, 0, len(NULL)) if port < 0 else _put_digits(out, at, port, 1)


@kernel
def _put_string(out: np.ndarray, at: int, texts: np.ndarray, row: int) -> int:
    """`texts` is UTF-8 padded with zeros; an empty one is written as null."""
    length = texts.shape[1]
    while length and texts[row, length - 1] == 0:
        length -= 1
    if length == 0:
        return _put(out, at, NULL, 0, len(NULL))
    out[at], at = QUOTE, at + 1
    for k in range(length):
        byte = texts[row, k]
        if byte < 32 or byte == QUOTE or byte == BACKSLASH:  # noqa: SIM109
            at = _put(out, at, ESCAPE, 0, len(ESCAPE))
            out[at], out[at + 1], at = HEX[byte >> 4], HEX[byte & 15], at + 2
        else:
            out[at], at = byte, at + 1
    out[at] = QUOTE
    return at + 1


@kernel
def write_position_ids(rows: np.ndarray, out: np.ndarray) -> None:
    """Each row's position as source-partition-offset-index, without the partition for a file."""
    for i, row in enumerate(rows):
        text, at = out[i], 16
        for place in range(16):
            text[place] = HEX[row.source >> np.uint64(60 - 4 * place) & np.uint64(15)]
        for number in (np.int64(row.partition), row.offset, np.int64(row["index"])):
            if number >= 0:
                text[at] = MINUS
                at = _put_digits(text, at + 1, number, 1)


@kernel
def write_verdicts(
    out: np.ndarray,
    text: np.ndarray,
    edges: np.ndarray,
    rows: np.ndarray,
    ids: np.ndarray,
    src: np.ndarray,
    dst: np.ndarray,
    confidence: np.ndarray,
    probabilities: np.ndarray,
    chosen: np.ndarray,
) -> int:
    """One line a row. Piece p is `text[edges[p]:edges[p + 1]]`.

    chosen: (pieces, rows). The last closes each line, and the others come before the confidence.
    """
    at = 0
    for i, row in enumerate(rows):
        at = _put(out, at, text, edges[ID], edges[ID + 1])
        at = _put_string(out, at, ids, i)
        at = _put(out, at, text, edges[TS], edges[TS + 1])
        at = _put_decimal(out, at, row.start_s, 6, 1_000_000)
        at = _put(out, at, text, edges[SRC_IP], edges[SRC_IP + 1])
        at = _put_string(out, at, src, i)
        at = _put(out, at, text, edges[SRC_PORT], edges[SRC_PORT + 1])
        at = _put_port(out, at, np.int64(row.src_port))
        at = _put(out, at, text, edges[DST_IP], edges[DST_IP + 1])
        at = _put_string(out, at, dst, i)
        at = _put(out, at, text, edges[DST_PORT], edges[DST_PORT + 1])
        at = _put_port(out, at, np.int64(row.dst_port))
        for k in range(len(chosen) - 1):
            at = _put(out, at, text, edges[chosen[k, i]], edges[chosen[k, i] + 1])
        at = _put(out, at, text, edges[CONFIDENCE], edges[CONFIDENCE + 1])
        at = _put_decimal(out, at, np.float64(confidence[i]), 4, 10_000)
        for c in range(len(probabilities)):
            at = _put(out, at, text, edges[FIRST_CLASS + c], edges[FIRST_CLASS + c + 1])
            at = _put_decimal(out, at, np.float64(probabilities[c, i]), 4, 10_000)
        at = _put(out, at, text, edges[chosen[-1, i]], edges[chosen[-1, i] + 1])
        out[at], at = NEWLINE, at + 1
    return at
