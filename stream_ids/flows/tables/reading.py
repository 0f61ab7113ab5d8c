"""A file as batches of `Rows`: delimited text with or without a header, JSON or Parquet."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows import json_text, text_table
from stream_ids.flows.cells import Column
from stream_ids.flows.files import Source, open_source
from stream_ids.flows.flow_table import file_positions
from stream_ids.flows.outcome import OnProgress
from stream_ids.flows.parquet import read_parquet
from stream_ids.flows.tables.json_rows import json_rows
from stream_ids.flows.tables.layouts import published_header
from stream_ids.flows.tables.names import column_name, column_names
from stream_ids.flows.tables.rows import Rows


def read_rows(
    path: Path, on_progress: OnProgress | None = None, hints: Collection[str] = ()
) -> Iterator[Rows]:
    """`hints` are column names that tell the header from a title above it."""
    with open_source(path, on_progress) as source:
        if source.is_parquet:
            batches = read_parquet(source)
        elif json_text.is_json(source.head) or not source.head.strip():
            for texts, lines, indices in json_text.read_pieces(source):
                yield json_rows(texts, file_positions(source, lines, indices))
            return
        else:
            batches = text_table.read_table(source, _text_layout(source, hints))
        for batch in batches:
            yield _rows(source, batch)


def _rows(source: Source, batch: text_table.Batch) -> Rows:
    places = {name: place for place, name in enumerate(column_names(batch.names))}
    return Rows(
        file_positions(source, batch.lines),
        places.keys(),
        lambda name: batch.column(places[name]),
        batch.record,
        header=batch.names,
        rejects=batch.rejects,
    )


def _text_layout(source: Source, hints: Collection[str]) -> text_table.Layout:
    shape = text_table.headerless_layout(source.head)
    if shape is None or source.is_binary:
        raise InputError(f"{source.name} is not a table: it is not CSV, TSV, JSON or Parquet")

    def is_full(cells: Sequence[str]) -> bool:
        """A title has one or two cells, however many separators follow it."""
        return 2 * sum(map(bool, cells)) > len(shape.names)

    def has_hint(cells: Sequence[str]) -> bool:
        # In KDD99 "land" is both a column and a label.
        found = not set(hints).isdisjoint(map(column_name, cells))
        return found and is_full(cells) and published_header(cells) is None

    def has_only_words(cells: Sequence[str]) -> bool:
        return is_full(cells) and bool(np.isnan(Column.of_texts(cells).numbers()).all())

    for is_header in (has_hint, has_only_words):
        if layout := text_table.find_layout(source.head, is_header, shape.separator):
            return layout
    first_row = text_table.find_layout(
        source.head, lambda cells: published_header(cells) is not None, shape.separator
    )
    if first_row is None:
        raise InputError(
            f"{source.name} has no header line, and is none of the data sets that are published "
            "without one; add a first line that names the columns"
        )
    # Lines above the first sound row are read too: one may be a damaged row, which must be counted.
    return replace(first_row, names=tuple(published_header(first_row.names) or ()), header_line=0)
