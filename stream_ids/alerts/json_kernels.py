"""Compiled writers of JSON text. Each appends at `at` and returns the new end.

A general encoder needs a Python object for each value, which costs more than scoring the flow.
"""

import numpy as np

from stream_ids.compiled import kernel

QUOTE, BACKSLASH, DOT, MINUS, ZERO, NEWLINE = b'"\\.-0\n'
NULL = np.frombuffer(b"null", np.uint8)
NOUGHT = np.frombuffer(b"0.0", np.uint8)
HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
ESCAPE = np.frombuffer(b"\\u00", np.uint8)
# Beyond this an int64 cannot hold microseconds, and it is no date anyway.
MAX_SECONDS = 9e12
MAX_DIGITS, MICROSECONDS = 19, 1_000_000
# The most that a row takes besides its pieces, strings and probabilities.
FIXED_BYTES = 64
# The pieces before each of the values that are not pieces themselves, in order.
ID, TS, SRC_IP, SRC_PORT, DST_IP, DST_PORT, CONFIDENCE, FIRST_CLASS = range(8)

# Inlining spares each call its counting of references to the arrays. Unsigned numbers spare numba
# its checks for negative indices and dividends.
inlined = kernel(forceinline=True)


@inlined
def _put(out: np.ndarray, at: int, text: np.ndarray, start: int, stop: int) -> int:
    for k in range(np.uint64(stop - start)):
        out[np.uint64(at) + k] = text[np.uint64(start) + k]
    return at + stop - start


@inlined
def _put_digits(out: np.ndarray, at: int, value: int, least: int) -> int:
    width, power, rest = 1, 10, np.uint64(value)
    while width < MAX_DIGITS and (value >= power or width < least):
        width, power = width + 1, power * 10
    for place in range(width - 1, -1, -1):
        out[np.uint64(at + place)] = ZERO + rest % np.uint64(10)
        rest //= np.uint64(10)
    return at + width


@inlined
def _put_time(out: np.ndarray, at: int, value: float) -> int:
    if not abs(value) < MAX_SECONDS:
        return _put(out, at, NULL, 0, len(NULL))
    if value < 0:
        out[at], at, value = MINUS, at + 1, -value
    whole = int(value)
    fraction, places = int((value - whole) * MICROSECONDS + 0.5), 6
    if fraction == MICROSECONDS:
        whole, fraction = whole + 1, 0
    at = _put_digits(out, at, whole, 1)
    out[at] = DOT
    while places > 1 and fraction % 10 == 0:
        fraction, places = fraction // 10, places - 1
    return _put_digits(out, at + 1, fraction, places)


@inlined
def _put_share(out: np.ndarray, at: int, share: float) -> int:
    """To four decimals, without trailing zeros."""
    if not share >= 0:
        return _put(out, at, NULL, 0, len(NULL))
    rest, end = np.uint32(min(np.float64(share), 1.0) * 10_000 + 0.5), at + len(NOUGHT)
    if rest == 0:
        return _put(out, at, NOUGHT, 0, len(NOUGHT))
    for place in (5, 4, 3, 2):
        digit, rest = rest % np.uint32(10), rest // np.uint32(10)
        out[np.uint64(at + place)] = ZERO + digit
        end = max(end, at + place + 1) if digit else end
    out[np.uint64(at)], out[np.uint64(at + 1)] = ZERO + rest, DOT
    return end


@inlined
def _put_port(out: np.ndarray, at: int, port: int) -> int:
    return _put(out, at, NULL, 0, len(NULL)) if port < 0 else _put_digits(out, at, port, 1)


@inlined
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


@inlined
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


@inlined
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
        at = _put_time(out, at, row.start_s)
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
        at = _put_share(out, at, confidence[i])
        for c in range(len(probabilities)):
            at = _put(out, at, text, edges[FIRST_CLASS + c], edges[FIRST_CLASS + c + 1])
            at = _put_share(out, at, probabilities[c, i])
        at = _put(out, at, text, edges[chosen[-1, i]], edges[chosen[-1, i] + 1])
        out[at], at = NEWLINE, at + 1
    return at
