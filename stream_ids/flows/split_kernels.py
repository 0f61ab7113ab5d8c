"""Compiled loops that find where cells and records begin and end.

CSV libraries drop or pad a ragged row, lose its line number, or let one stray quote swallow the
rest of the file. Here every line is accounted for.
"""

import numpy as np

from stream_ids.compiled import kernel

_NEWLINE, _SPACE, _QUOTE, _HASH, _BACKSLASH, _COMMA, _F = b'\n "#\\,f'
_CAPITAL_A, _CAPITAL_Z = b"AZ"
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST = b"{}[]"


@kernel
def _closing_quote(data: np.ndarray, at: int) -> int:
    """Where the quote at `at` closes on its line, or -1."""
    at += 1
    while data[at] != _NEWLINE:
        if data[at] == _QUOTE:
            if data[at + 1] != _QUOTE:
                return at
            at += 1
        at += 1
    return -1


@kernel
def _undouble_quotes(data: np.ndarray, start: int, end: int) -> int:
    """Rewrite a quoted cell in place. Returns its new end."""
    at = to = start
    while at < end:
        data[to] = data[at]
        to, at = to + 1, at + 1 + (data[at] == _QUOTE)
    return to


@kernel
def split_rows(
    data: np.ndarray,
    at: int,
    separator: int,
    zeek: bool,
    label_gaps: bool,
    starts: np.ndarray,
    ends: np.ndarray,
    spans: np.ndarray,
) -> tuple[int, int, int, int]:
    """Split lines from `at` until the arrays are full or a Zeek comment starts with `#f`.

    `data` ends in a newline. `starts` and `ends` are (columns, room). `spans` is (4, room): each
    row's start, end, line from 0, and number of cells, empty ones past the last column aside.
    Returns the numbers of rows, the next place, the lines read, and where that comment starts.
    """
    width, room = starts.shape
    row = line = 0
    while at < len(data) and row < room:
        begin, cells, found, filled = at, 0, 0, 0
        # Zeek's own comments are in lower case, and a spreadsheet's `#N/A` may start a row.
        if data[at] == _HASH and zeek and not _CAPITAL_A <= data[at + 1] <= _CAPITAL_Z:
            while data[at] != _NEWLINE:
                at += 1
            at, line = at + 1, line + 1
            if data[begin + 1] == _F:
                return row, at, line, begin
            continue
        while True:
            while data[np.uint64(at)] == _SPACE:
                at += 1
            start, closing = at, -1
            if not zeek and data[np.uint64(at)] == _QUOTE:
                closing = _closing_quote(data, at)
                at = max(at, closing)
            while True:
                byte = data[np.uint64(at)]
                if byte == separator or byte == _NEWLINE:  # noqa: SIM109 (a tuple is slower)
                    break
                if label_gaps and byte == _SPACE and data[at + 1] == _SPACE:
                    break
                at += 1
            end = at
            if closing >= 0:
                start += 1
                end = _undouble_quotes(data, start, closing)
                while start < end and data[start] == _SPACE:
                    start += 1
            while end > start and data[np.uint64(end - 1)] <= _SPACE:
                end -= 1
            if cells < width:
                starts[np.uint64(cells), np.uint64(row)] = start
                ends[np.uint64(cells), np.uint64(row)] = end
            cells += 1
            filled += end - start
            if cells <= width or end > start:
                found = cells
            at += 1
            if byte == _NEWLINE:
                break
        if filled:
            spans[0, row], spans[1, row], spans[2, row], spans[3, row] = begin, at - 1, line, found
            row += 1
        line += 1
    return row, at, line, at


@kernel
def split_json(data: np.ndarray, final: bool, spans: np.ndarray) -> tuple[int, int, int]:
    """Find the objects in JSON that is a list of them, or one after another.

    Other text makes a piece to the end of its line, or to the next object in a list. So that a
    broken object costs no neighbour, it ends at a line break in a string, or at a line that opens
    an object no deeper than itself.
    `spans` is (3, room): each piece's start, end and line from 0. Unless the data is `final`, an
    unfinished piece is left. Returns the number of pieces, and the bytes and lines used.
    """
    count = at = line = line_start = 0
    while at < len(data) and count < spans.shape[1]:
        byte = data[at]
        if byte <= _SPACE or byte in (_COMMA, _OPEN_LIST, _CLOSE_LIST):
            at += 1
            if byte == _NEWLINE:
                line, line_start = line + 1, at
            continue
        start, first_line, margin = at, line, line_start
        is_object, depth, in_string, done = byte == _OPEN, 0, False, False
        indent = 0
        while indent < 64 and data[margin + indent] <= _SPACE:
            indent += 1
        while at < len(data) and not done:
            byte = data[np.uint64(at)]
            at += 1
            if byte == _NEWLINE:
                line, line_start = line + 1, at
                done = in_string or not is_object
            elif in_string:
                at += byte == _BACKSLASH and at < len(data) and data[at] != _NEWLINE
                in_string = byte != _QUOTE
            elif byte == _QUOTE:
                in_string = True
            elif byte == _COMMA and not is_object:
                ahead = at
                while ahead < len(data) and data[ahead] == _SPACE:
                    ahead += 1
                if ahead < len(data) and data[ahead] == _OPEN:
                    at, done = at - 1, True
            elif byte == _OPEN and is_object:
                if line > first_line and at - 1 - line_start <= indent:
                    at, done = at - 1, True
                depth += 1
            elif byte == _CLOSE and is_object:
                depth -= 1
                done = depth == 0
        if not done and not final:
            return count, start - indent if start - margin == indent else start, first_line
        spans[0, count], spans[1, count], spans[2, count] = start, at, first_line
        count += 1
    return count, at, line
