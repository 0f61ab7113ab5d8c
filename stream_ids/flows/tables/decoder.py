"""The decoder for a model that was trained on a table's own columns."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows.file_checks import listed
from stream_ids.flows.outcome import LABEL, Decoded, OnProgress
from stream_ids.flows.producer import reject_at
from stream_ids.flows.record import Flows
from stream_ids.flows.table_json import json_values
from stream_ids.flows.tables.classes import Labelling
from stream_ids.flows.tables.endpoints import flow_rows
from stream_ids.flows.tables.json_rows import json_rows
from stream_ids.flows.tables.layouts import layout_of
from stream_ids.flows.tables.names import column_name
from stream_ids.flows.tables.reading import read_rows
from stream_ids.flows.tables.rows import Rows, model_inputs, reader_of
from stream_ids.flows.tables.shapes import Shapes


class TableDecoder:
    """Gives flows whose `columns` are `inputs`, a mapping of name to "number" or "category".

    With `labelling`, flows from a file also have their class names in `columns[LABEL]`.
    """

    def __init__(self, inputs: Mapping[str, str], labelling: Labelling | None = None) -> None:
        shapes = inputs.shapes if isinstance(inputs, Shapes) else {}
        # A model trained from Python may spell its inputs in any way.
        self._spellings = {name: column_name(name) for name in inputs if name not in shapes}
        self._inputs = {plain: inputs[name] for name, plain in self._spellings.items()}
        self._flags = list(shapes)
        self._shapes = [list(map(column_name, each)) for each in shapes.values() or [inputs]]
        self._labelling = labelling

    def decode(self, messages: Sequence[bytes | None], positions: np.ndarray) -> Decoded:
        """Read Kafka messages, each at its `POSITION`. No content makes this raise."""
        return self._decoded(json_rows(messages, positions), {})

    def read(self, path: Path, on_progress: OnProgress | None = None) -> Iterator[Decoded]:
        """Read one file in batches of bounded size. `-` is standard input."""
        layout, label = None, None
        for rows in read_rows(path, on_progress, self._inputs):
            if layout is None and len(rows):
                layout = layout_of(rows.names)
                self._check_columns(rows, path)
                label = self._labelling and self._labelling.column_in(rows, layout, path)
            labelled = {}
            if self._labelling and layout and label:
                labelled[LABEL] = self._labelling.classes(rows, layout, label)
            yield self._decoded(rows, labelled)

    def messages(
        self, path: Path, on_progress: OnProgress | None = None
    ) -> Iterator[list[tuple[bytes | None, bytes]]]:
        """One file as batches of Kafka (key, value), with no keys: rows stand alone.

        Lines that are no rows go as they are, for the worker to reject.
        """
        for rows in read_rows(path, on_progress, self._inputs):
            places = rows.positions[["offset", "index"]].tolist()
            values = dict(zip(places, _as_json(rows), strict=True))
            values |= {(each.offset, each.index): each.record for each in rows.rejects}
            if values:
                yield [(None, values[place]) for place in sorted(values)]

    def _check_columns(self, rows: Rows, path: Path) -> None:
        gaps = [([n for n in shape if n not in rows.names], shape) for shape in self._shapes]
        lacking, shape = min(gaps, key=lambda gap: len(gap[0]))
        if lacking:
            reader = reader_of(self._shapes)
            raise InputError(
                f"{path} lacks {len(lacking)} of the {len(shape)} columns that {reader} "
                f"needs: {listed(lacking)}. Give a table like the one that it was trained on"
            )

    def _decoded(self, rows: Rows, labelled: Mapping[str, np.ndarray]) -> Decoded:
        found, lacking, problems = model_inputs(self._inputs, rows.values, rows.lacks, self._shapes)
        columns = {name: found[plain] for name, plain in self._spellings.items()}
        for flag, gap in zip(self._flags, lacking, strict=False):
            columns[flag] = gap.astype(np.float32)
        flows = Flows(flow_rows(rows), np.zeros(len(rows), "S1"), {**columns, **labelled})
        rejects = list(rows.rejects)
        if problems:
            flows = flows[np.delete(np.arange(len(rows)), list(problems))]
            for row, (reason, detail) in problems.items():
                rejects.append(reject_at(rows.positions[row], reason, detail, rows.record(row)))
        rejects.sort(key=lambda each: (each.source, each.partition, each.offset, each.index))
        return Decoded(flows, rejects)


def _as_json(rows: Rows) -> list[bytes]:
    if not rows.header:
        return [rows.record(row) for row in range(len(rows))]
    # Keys keep their spelling, so that an NF-* row is still an nProbe record to a flow model.
    names = zip(rows.header, rows.names, strict=True)
    keys = [written if column_name(written) == name else name for written, name in names]
    columns = [json_values(rows.cells(name)).tolist() for name in rows.names]
    encode = msgspec.json.Encoder().encode
    return [encode(dict(zip(keys, row, strict=True))) for row in zip(*columns, strict=True)]
