"""Compiled loops over cells, each of which is a span of one byte buffer.

Indexing with `np.uint64` spares numba's check for a negative index, in loops over every byte.
"""

import numpy as np

from stream_ids.compiled import kernel

_ZERO, _DOT, _COMMA, _PLUS, _MINUS, _COLON, _SPACE = b"0.,+-: "
_E, _T, _Z, _U, _C = b"ETZUC"
_UPPER_CASE = 0xDF
_POWERS = np.array([float(f"1e{power}") for power in range(309)])
_MONTH_DAYS = np.array([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


@kernel(inline="always")
def _digits(data: np.ndarray, at: int, end: int, value: int) -> tuple[int, int, int]:
    """Append digits to `value`. Returns it, where they end, and how many had no room in it."""
    dropped = 0
    while at < end and 0 <= data[np.uint64(at)] - _ZERO <= 9:
        if value < 9 * 10**17:
            value = value * 10 + (data[np.uint64(at)] - _ZERO)
        else:
            dropped += 1
        at += 1
    return value, at, dropped


@kernel
def parse_numbers(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> int:
    """Write the spans that are plain decimal numbers to `out`. Returns how many are other text."""
    others = 0
    for row in range(len(starts)):
        at, end = np.int64(starts[row]), np.int64(ends[row])
        if at == end:
            continue
        sign = -1.0 if data[at] == _MINUS else 1.0
        first = at + (data[at] == _MINUS or data[at] == _PLUS)
        value, at, power = _digits(data, first, end, 0)
        count = at - first
        if at < end and data[at] == _DOT:
            first = at + 1
            value, at, dropped = _digits(data, first, end, value)
            count, power = count + at - first, power - (at - first - dropped)
        if at + 1 < end and data[at] & _UPPER_CASE == _E:
            downward = data[at + 1] == _MINUS
            first = at + 1 + (downward or data[at + 1] == _PLUS)
            exponent, at, _ = _digits(data, first, end, 0)
            power += -exponent if downward else exponent
            count *= at > first
        if not count or at < end or power > 280:
            others += 1
        elif power < 0:
            out[row] = sign * value / _POWERS[min(-power, 308)]
        else:
            out[row] = sign * value * _POWERS[power]
    return others


@kernel
def _two_digits(data: np.ndarray, at: int, end: int) -> int:
    """Their value, or a large negative number."""
    if at + 2 > end:
        return -99_999
    tens, ones = data[at] - _ZERO, data[at + 1] - _ZERO
    return tens * 10 + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else -99_999


@kernel
def _zone_s(data: np.ndarray, at: int, end: int) -> float:
    """Seconds ahead of UTC, for nothing, `Z`, `UTC`, `+02`, `+0200` or `+02:00`; else NaN."""
    at += at < end and data[at] == _SPACE
    size = end - at
    if size == 0 or (size == 1 and data[at] & _UPPER_CASE == _Z):
        return 0.0
    if size == 3 and data[at] == _U and data[at + 1] == _T and data[at + 2] == _C:
        return 0.0
    hours = _two_digits(data, at + 1, end)
    minutes = _two_digits(data, end - 2, end) if size > 3 else 0
    if size == 4 or size > 6 or min(hours, minutes) < 0:
        return np.nan
    sign = 1.0 if data[at] == _PLUS else -1.0 if data[at] == _MINUS else np.nan
    return sign * (hours * 3600 + minutes * 60)


@kernel
def parse_times(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """Write the spans that are ISO 8601 times to `out`, as epoch seconds."""
    for row in range(len(starts)):
        at, end = np.int64(starts[row]), np.int64(ends[row])
        if end - at < 19 or data[at + 4] != data[at + 7] or data[at + 13] != _COLON:
            continue
        year = _two_digits(data, at, end) * 100 + _two_digits(data, at + 2, end)
        month, day = _two_digits(data, at + 5, end), _two_digits(data, at + 8, end)
        hour, minute = _two_digits(data, at + 11, end), _two_digits(data, at + 14, end)
        second = _two_digits(data, at + 17, end)
        if year < 1 or not (1 <= month <= 12 and 1 <= day <= _MONTH_DAYS[month]):
            continue
        if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60):
            continue
        # With years counted from March, the leap day comes last.
        year -= month < 3
        days = year * 365 + year // 4 - year // 100 + year // 400 - 719_469
        days += (153 * ((month + 9) % 12) + 2) // 5 + day
        at, fraction = at + 19, 0.0
        if at < end and (data[at] == _DOT or data[at] == _COMMA):
            first = at + 1
            value, at, dropped = _digits(data, first, end, 0)
            fraction = value / _POWERS[min(at - first - dropped, 308)]
        whole = days * 86_400 + hour * 3600 + minute * 60 + second
        out[row] = whole - _zone_s(data, at, end) + fraction


@kernel
def find_distinct(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, codes: np.ndarray, firsts: np.ndarray
) -> int:
    """Give equal spans one code; `firsts[code]` is its first row. Returns the number of codes.

    A span that collides with another takes over its slot, so a text may get several codes, and no
    input makes this slow.
    """
    slots = np.zeros(4096, np.int32)
    count = 0
    for row in range(len(starts)):
        start, size = np.int64(starts[row]), np.int64(ends[row] - starts[row])
        slot = 0
        for at in range(start, start + size):
            slot = (slot + data[np.uint64(at)]) * 0x2545F4914F6CDD1D
        slot = slot >> 52 & 4095
        same = slots[slot] > 0
        if same:
            other = firsts[slots[slot] - 1]
            same, shift = ends[other] - starts[other] == size, starts[other] - start
            for at in range(start, start + size * same):
                same &= data[np.uint64(at)] == data[np.uint64(at + shift)]
        if not same:
            firsts[count] = row
            count += 1
            slots[slot] = count
        codes[row] = slots[slot] - 1
    return count


@kernel
def copy_spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> int:
    """Copy each span, or as much as fits, to its row of `out`. Returns all their bytes ORed."""
    bits = 0
    for row in range(len(starts)):
        for place in range(min(ends[row] - starts[row], out.shape[1])):
            byte = data[np.uint64(starts[row] + place)]
            out[row, np.uint64(place)] = byte
            bits |= byte
    return bits
