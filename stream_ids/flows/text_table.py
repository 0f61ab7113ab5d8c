"""Delimited text (CSV, TSV, Zeek logs) as batches of cells with their line numbers.

with open_source(path) as source:
    layout = find_layout(source.head, is_header)
    for batch in read_table(source, layout):
        batch.column(batch.names.index("bytes")).numbers()
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows import split_kernels
from stream_ids.flows.cells import Column
from stream_ids.flows.files import Source
from stream_ids.flows.limits import BATCH_ROWS, MAX_COLUMNS, MAX_RECORD_BYTES, REJECT_BYTES
from stream_ids.flows.outcome import Reject

SEPARATORS = "\t,;| "
_HEADER_LINES = 50
_BATCH_CELLS = 1 << 20
_ZEEK_HEADER = b"#fields"
# IoT-23 joins its label columns to Zeek's with three spaces.
_LABEL_GAP = b"   "
_STYLE_LINES = 200
# A number whose mark cannot be one that groups thousands.
_DECIMAL_MARK = re.compile(
    r"-?(?:(?:0|\d{4,}|\d+(?:\.\d{3})+(?=,)|\d+(?:,\d{3})+(?=\.))([.,])\d+|\d+([.,])(?:\d{1,2}|\d{4,}))"
)


@dataclass(frozen=True, slots=True)
class Layout:
    """How a table is written. `header_line` counts from 1; rows follow it. With no header it is
    the line before the first row, and the names are "1", "2", ..."""

    separator: str
    names: tuple[str, ...]
    header_line: int
    zeek: bool = False  # has a `#fields` line, so quotes are plain text
    label_gaps: bool = False
    decimal_commas: frozenset[int] = frozenset()  # the columns that have them


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive rows that share a header.

    lines: the line (or Parquet row) of each, from 1.
    column(i): the cells under `names[i]`, without quotes or padding.
    record(row): that row as written.
    rejects: the lines among them that have the wrong number of cells or are too long.
    """

    names: tuple[str, ...]
    lines: np.ndarray
    column: Callable[[int], Column]
    record: Callable[[int], bytes]
    rejects: Sequence[Reject] = ()


def plain_name(name: str) -> str:
    """A column name without its case and punctuation, to compare by."""
    return re.sub(r"[\W_]", "", name.lower())


def _cells(line: bytes, separator: str) -> tuple[str, ...]:
    text = line[:MAX_RECORD_BYTES].decode(errors="replace").strip("\r\n \ufeff")
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return ()
    return tuple(cell.strip() for cell in cells)


def _header(line: bytes, number: int, separator: str) -> Layout:
    zeek = line.startswith(_ZEEK_HEADER)
    gaps = zeek and separator == "\t" and _LABEL_GAP in line
    names = _cells(line.replace(_LABEL_GAP, b"\t") if gaps else line, separator)[zeek:]
    while names and not names[-1]:
        names = names[:-1]
    return Layout(separator, names, number, zeek, gaps)


def _with_number_style(layout: Layout, head: bytes) -> Layout:
    """Decide from the first rows what `1,234` and `1.234` are.

    A column goes by its own other numbers, else by the other columns, else by the separator.
    """
    if layout.zeek:
        return layout
    lines = head[:MAX_RECORD_BYTES].split(b"\n")[layout.header_line :][:_STYLE_LINES]
    marks: list[set[str]] = [set() for _ in layout.names]
    for line in lines:
        for own, cell in zip(marks, _cells(line, layout.separator), strict=False):
            if found := _DECIMAL_MARK.fullmatch(cell):
                own.add(found[found.lastindex or 0])
    anywhere = set().union(*marks)
    usual = "," in anywhere if anywhere else layout.separator == ";"
    commas = (place for place, own in enumerate(marks) if (own == {","} if own else usual))
    return replace(layout, decimal_commas=frozenset(commas))


def find_layout(
    head: bytes, is_header: Callable[[tuple[str, ...]], bool], separators: str = SEPARATORS
) -> Layout | None:
    """The first of the opening lines that is Zeek's `#fields` or that `is_header` accepts."""
    for number, line in enumerate(head.split(b"\n", _HEADER_LINES)[:_HEADER_LINES], 1):
        for separator in separators:
            if separator.encode() in line:
                layout = _header(line, number, separator)
                if 1 < len(layout.names) <= MAX_COLUMNS and (
                    layout.zeek or is_header(layout.names)
                ):
                    return _with_number_style(layout, head)
    return None


def headerless_layout(head: bytes) -> Layout | None:
    """The separator and width that most of the opening lines share."""
    lines = head.split(b"\n", _HEADER_LINES)[:_HEADER_LINES]
    best, most = None, 0
    for separator in SEPARATORS:
        widths = [len(_cells(line, separator)) for line in lines]
        for width, count in Counter(w for w in widths if 1 < w <= MAX_COLUMNS).most_common(1):
            if width * count > most and not (best and separator == " "):
                names = tuple(str(place + 1) for place in range(width))
                best, most = Layout(separator, names, widths.index(width)), width * count
    return best and _with_number_style(best, head)


def read_table(source: Source, layout: Layout) -> Iterator[Batch]:
    """The rows after the header. Blank rows, `#` comments and repeats of the header are not rows.

    A later `#fields` line starts a new table, as when Zeek logs are joined with `cat`.
    """
    line, header = 1, None
    for chunk in source.lines():
        at = 0
        while at < len(chunk) and line <= layout.header_line:
            end = chunk.index(b"\n", at) + 1
            header, at, line = chunk[at:end].rstrip(), end, line + 1
        if layout.zeek or layout.names[0] == "1":
            header = None
        data = np.frombuffer(bytearray(chunk), np.uint8)
        while at < len(chunk):
            batch, at, line, comment = _split(source, layout, header, chunk, data, at, line)
            if len(batch.lines) or batch.rejects:
                yield batch
            if comment.startswith(_ZEEK_HEADER):
                layout = _header(comment, 0, layout.separator)
                if not 1 < len(layout.names) <= MAX_COLUMNS:
                    raise InputError(f"{source.name}, line {line - 1}: cannot read this header")


def _split(
    source: Source,
    layout: Layout,
    header: bytes | None,
    chunk: bytes,
    data: np.ndarray,
    at: int,
    line: int,
) -> tuple[Batch, int, int, bytes]:
    """One batch from `at`; then the place and line after it, and the comment that ended it."""
    width = len(layout.names)
    # An odd size keeps the columns out of each other's cache lines.
    room = min(BATCH_ROWS, _BATCH_CELLS // width, (len(chunk) - at) // 2) + 17
    starts, ends = np.empty((2, width, room), np.int32)
    spans = np.empty((4, room), np.int64)
    count, at, lines_read, comment_at = split_kernels.split_rows(
        data, at, ord(layout.separator), layout.zeek, layout.label_gaps, starts, ends, spans
    )
    begins, finishes, numbers, found = spans[:, :count]
    numbers = numbers + line
    is_row = (found == width) & (finishes - begins <= MAX_RECORD_BYTES)
    rejects = [
        _reject(source, chunk[begins[i] : finishes[i]], int(numbers[i]), int(found[i]), width)
        # A comment is a line that starts with `#` and is no row, as one with `#N/A` first may be.
        for i in np.flatnonzero(~is_row & (data[begins] != ord("#")))
    ]
    if header:
        for i in np.flatnonzero((data[begins] == header[0]) & (finishes - begins >= len(header))):
            is_row[i] &= not chunk.startswith(header, begins[i])
    rows = slice(count) if is_row.all() else np.flatnonzero(is_row)
    begins, finishes = begins[rows], finishes[rows]
    batch = Batch(
        layout.names,
        numbers[rows],
        lambda i: Column(data, starts[i][rows], ends[i][rows], None, i in layout.decimal_commas),
        lambda row: chunk[begins[row] : finishes[row]],
        rejects,
    )
    return batch, at, line + lines_read, chunk[comment_at:at]


def _reject(source: Source, text: bytes, line: int, found: int, width: int) -> Reject:
    reason, detail = "malformed", f"the line has {found} cells where the table has {width} columns"
    if len(text) > MAX_RECORD_BYTES:
        reason, detail = "oversized", f"the line is longer than {MAX_RECORD_BYTES} bytes"
    return Reject(reason, detail, source.id, -1, line, 0, text[:REJECT_BYTES])
