"""Parquet files, as the same batches of cells that delimited text gives."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows.cells import Column
from stream_ids.flows.files import STDIN, Source
from stream_ids.flows.limits import BATCH_ROWS
from stream_ids.flows.text_table import Batch

if TYPE_CHECKING:
    import polars as pl


def read_parquet(source: Source) -> Iterator[Batch]:
    """Nested columns are named with dots. Times become epoch seconds, and durations seconds."""
    if source.path != STDIN and source.path.is_file() and _is_plain(source.path):
        yield from _batches(source.path, source.name)
        for _ in source.chunks():  # for the progress that it reports
            pass
        return
    # The index of a Parquet file is at its end, so a stream has to be stored first.
    with tempfile.NamedTemporaryFile() as copy:
        copy.writelines(source.chunks())
        copy.flush()
        yield from _batches(Path(copy.name), source.name)


def _is_plain(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _batches(path: Path, name: str) -> Iterator[Batch]:
    import polars as pl

    try:
        table = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        while nested := [n for n, kind in table.collect_schema().items() if kind == pl.Struct]:
            table = table.unnest(nested, separator=".")
        line = 1
        for frame in table.collect_batches(chunk_size=BATCH_ROWS):
            yield _batch(frame, line)
            line += len(frame)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        problem = str(error).partition("\n")[0]
        raise InputError(f"cannot read {name} as Parquet: {problem}") from None


def _batch(frame: "pl.DataFrame", line: int) -> Batch:
    def column(place: int) -> Column:
        return _column(frame.to_series(place))

    def record(row: int) -> bytes:
        cells = (_column(series.slice(row, 1)).cell(0) for series in frame.iter_columns())
        return "\t".join(cells).encode()

    return Batch(tuple(frame.columns), np.arange(line, line + len(frame)), column, record)


def _column(series: "pl.Series") -> Column:
    import polars as pl

    kind = series.dtype
    if kind in (pl.Datetime, pl.Date):
        return Column.of_numbers(series.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)
    if kind == pl.Duration:
        return Column.of_numbers(series.dt.total_microseconds().cast(pl.Float64).to_numpy() / 1e6)
    if kind.is_numeric():
        numbers = series.cast(pl.Float64).to_numpy(writable=True)
        # Long integers stay exact as text, in case they are ids.
        if not (kind.is_integer() and (np.abs(numbers) >= 2**53).any()):
            return Column.of_numbers(numbers)
    if kind == pl.List(pl.String):
        series = series.list.join(" ")
    try:
        texts = series.cast(pl.String).fill_null("")
    except pl.exceptions.PolarsError:
        return Column.of_numbers(np.full(len(series), np.nan))
    edges = np.zeros(len(texts) + 1, np.int32)
    np.cumsum(texts.str.len_bytes().to_numpy(), out=edges[1:], dtype=np.int32)
    data = bytearray(texts.str.join("").item(), "utf-8")
    return Column(np.frombuffer(data, np.uint8), edges[:-1], edges[1:])
