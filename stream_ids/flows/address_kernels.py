"""Compiled loops between address text and the two halves of a 128-bit number."""

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.flows.record import IPV4_MAPPED

MAX_TEXT = 39
_COLON, _DOT, _ZERO, _PERCENT = b":.0%"
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_HEX_VALUES = np.array([b"0123456789abcdef".find(bytes([c]).lower()) for c in range(256)])


@kernel
def _parse_ipv4(data: np.ndarray, start: int, end: int) -> int:
    """The 32-bit value, or -1."""
    value = part = digits = dots = 0
    for at in range(start, end):
        digit = data[np.uint64(at)] - _ZERO
        if 0 <= digit <= 9 and digits < 3:
            part, digits = part * 10 + digit, digits + 1
        elif digit == _DOT - _ZERO and digits and part < 256 and dots < 3:
            value, part, digits, dots = value << 8 | part, 0, 0, dots + 1
        else:
            return -1
    return value << 8 | part if dots == 3 and digits and part < 256 else -1


@kernel
def _parse_ipv6(data: np.ndarray, at: int, end: int, groups: np.ndarray) -> bool:
    """Fill the eight 16-bit `groups`."""
    for zone in range(at, end):
        if data[zone] == _PERCENT:
            end = zone
            break
    count, gap = 0, -1
    if end - at >= 2 and data[at] == _COLON and data[at + 1] == _COLON:
        at, gap = at + 2, 0
    while at < end:
        first, value = at, 0
        while at < end and at - first < 4 and _HEX_VALUES[data[at]] >= 0:
            value, at = value << 4 | _HEX_VALUES[data[at]], at + 1
        if at == first or count == 8:
            return False
        if at < end and data[at] == _DOT:
            value = _parse_ipv4(data, first, end)
            if value < 0 or count > 6:
                return False
            groups[count], groups[count + 1] = value >> 16, value & 0xFFFF
            count += 2
            break
        groups[count], count = value, count + 1
        if at < end:
            if data[at] != _COLON or at + 1 == end:
                return False
            at += 1
            if data[at] == _COLON and gap < 0:
                at, gap = at + 1, count
    if gap < 0 or count == 8:
        return gap < 0 and count == 8
    for place in range(7, gap - 1, -1):
        moved = place - (8 - count)
        groups[place] = groups[moved] if moved >= gap else 0
    return True


@kernel
def parse(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, halves: np.ndarray, valid: np.ndarray
) -> None:
    """Read each span of `data` into `halves`, zeroed int64 of shape (2, spans)."""
    groups = np.empty(8, np.int64)
    for row in range(len(starts)):
        start, end = np.int64(starts[row]), np.int64(ends[row])
        value = _parse_ipv4(data, start, end)
        if value >= 0:
            halves[1, row], valid[row] = IPV4_MAPPED | value, True
        elif _parse_ipv6(data, start, end, groups):
            valid[row] = True
            for place in range(8):
                halves[place >> 2, row] = halves[place >> 2, row] << 16 | groups[place]


@kernel
def _write_ipv6(hi: int, lo: int, text: np.ndarray, groups: np.ndarray) -> None:
    """RFC 5952: the first longest run of two or more zero groups becomes `::`."""
    gap_end, gap_size, run = 0, 1, 0
    for place in range(8):
        groups[place] = (hi if place < 4 else lo) >> (48 - 16 * (place & 3)) & 0xFFFF
        run = 0 if groups[place] else run + 1
        if run > gap_size:
            gap_end, gap_size = place + 1, run
    at = 0
    for place in range(8):
        if place == gap_end - gap_size:
            text[at], text[at + 1], at = _COLON, _COLON, at + 2
        elif not gap_end - gap_size < place < gap_end:
            if place and place != gap_end:
                text[at], at = _COLON, at + 1
            for shift in range(12, -1, -4):
                if groups[place] >> shift or not shift:
                    text[at], at = _HEX_DIGITS[groups[place] >> shift & 15], at + 1


@kernel
def write(hi: np.ndarray, lo: np.ndarray, texts: np.ndarray) -> None:
    """Write int64 halves into `texts`, zeroed uint8 of shape (addresses, width)."""
    groups = np.empty(8, np.int64)
    for row in range(len(hi)):
        if hi[row] or lo[row] >> 32 != 0xFFFF:
            _write_ipv6(hi[row], lo[row], texts[row], groups)
            continue
        at = 0
        for shift in range(24, -1, -8):
            part = lo[row] >> shift & 255
            if part >= 100:
                texts[row, at], at = _ZERO + part // 100, at + 1
            if part >= 10:
                texts[row, at], at = _ZERO + part // 10 % 10, at + 1
            texts[row, at] = _ZERO + part % 10
            if shift:
                texts[row, at + 1], at = _DOT, at + 2
