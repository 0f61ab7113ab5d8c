"""Whole labelled tables in memory, with the columns to learn from worked out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows.file_checks import listed
from stream_ids.flows.limits import MAX_COLUMNS
from stream_ids.flows.outcome import OnProgress, Reject
from stream_ids.flows.producer import reject_at
from stream_ids.flows.tables import features
from stream_ids.flows.tables.classes import Labelling
from stream_ids.flows.tables.features import Choices, matches
from stream_ids.flows.tables.layouts import layout_of
from stream_ids.flows.tables.reading import read_rows
from stream_ids.flows.tables.rows import Rows, model_inputs
from stream_ids.flows.tables.values import CATEGORY, NUMBER, Values

# A JSON key that more records than this lack is optional, and a model that needed it would refuse
# them. Below this share, those records are the ones at fault.
MAX_LACKING = 0.01


@dataclass(frozen=True, slots=True)
class Table:
    """The labelled rows that have no fault. `left_out` gives the reason for each other column."""

    layout: str
    label: str
    columns: dict[str, np.ndarray]
    classes: np.ndarray
    left_out: dict[str, str]
    rejects: list[Reject]
    unlabelled: int


class _GrowingColumn:
    """Numbers grow in place, since joining batches at the end would double the memory."""

    def __init__(self) -> None:
        self._numbers, self._lacks = bytearray(), bytearray()
        self._words: list[tuple[int, np.ndarray]] = []

    def add(self, values: Values, lacks: np.ndarray) -> None:
        if (values.words != b"").any():
            self._words.append((len(self._lacks), values.words))
        self._numbers += values.numbers.data
        self._lacks += lacks.data

    def finish(self) -> tuple[Values, np.ndarray]:
        width = max((part.itemsize for _, part in self._words), default=1)
        words = np.zeros(len(self._lacks), f"S{width}")
        for start, part in self._words:
            words[start : start + len(part)] = part
        return Values(np.frombuffer(self._numbers), words), np.frombuffer(self._lacks, bool)


class _Gathered:
    """Every row's cells, in the columns of the first batch that their names do not rule out."""

    def __init__(self, first: Rows, label: str, choices: Choices) -> None:
        if len(first.names) > MAX_COLUMNS:
            raise InputError(f"the table has more than {MAX_COLUMNS} columns")
        choices.check(first.names)
        self.layout, self.label, self._choices = layout_of(first.names), label, choices
        self.left_out: dict[str, str] = {}
        self.names = []
        for name in first.names:
            if name == label:
                continue
            if reason := self._reason_in_name(name):
                self.left_out[name] = reason
            else:
                self.names.append(name)
        self._columns = {name: _GrowingColumn() for name in self.names}
        self._positions: list[np.ndarray] = []
        self._classes: list[np.ndarray] = []

    def add(self, rows: Rows, classes: np.ndarray) -> None:
        labelled = classes != b""
        self._positions.append(rows.positions[labelled])
        self._classes.append(classes[labelled])
        for name, column in self._columns.items():
            column.add(rows.values(name)[labelled], rows.lacks(name)[labelled])

    def table(self, rejects: list[Reject], unlabelled: int) -> Table:
        classes, positions = np.concatenate(self._classes), np.concatenate(self._positions)
        if not len(classes):
            raise InputError(f"no row has a label in the column {listed([self.label])}")
        codes = np.where(classes == b"normal", 0, 1 + np.unique(classes, return_inverse=True)[1])
        inputs, values, lacks = {}, {}, {}
        for name in self.names:
            values[name], lacks[name] = self._columns.pop(name).finish()
            kind = self._kind(name, values[name])
            if reason := self._reason_in_content(name, kind, values[name], lacks[name], codes):
                self.left_out[name] = reason
            else:
                inputs[name] = kind
        if not inputs:
            reasons = "; ".join(f"{listed([name])} is {why}" for name, why in self.left_out.items())
            raise InputError(f"no column is left to learn from: {reasons}. See --keep")
        columns, _, problems = model_inputs(inputs, values.pop, lacks.pop)
        if problems:
            rejects += [reject_at(positions[row], *problems[row], None) for row in sorted(problems)]
            sound = np.delete(np.arange(len(classes)), list(problems))
            classes = classes[sound]
            for name in columns:
                columns[name] = columns[name][sound]
        return Table(
            self.layout.name, self.label, columns, classes, self.left_out, rejects, unlabelled
        )

    def _reason_in_name(self, name: str) -> str | None:
        if matches(name, self._choices.drop):
            return features.DROPPED
        # `Flows.columns` keeps the name "label" for the class.
        if matches(name, self._choices.keep) and name != "label":
            return None
        return features.reason_in_name(name, self.layout)

    def _kind(self, name: str, values: Values) -> str:
        if name in self.layout.categories or matches(name, self._choices.categories):
            return CATEGORY
        return NUMBER if name in self.layout.columns else features.kind_of(values)

    def _reason_in_content(
        self, name: str, kind: str, values: Values, lacks: np.ndarray, codes: np.ndarray
    ) -> str | None:
        if matches(name, self._choices.keep):
            return None
        if lacks.sum() > 1 + MAX_LACKING * len(lacks):
            return "only in some records"
        if features.never_varies(values):
            return "the same in every row"
        if name in self.layout.columns:
            return None
        return features.reason_in_content(values, kind, codes)


def load_table(
    paths: Sequence[Path], labelling: Labelling, choices: Choices, on_progress: OnProgress | None
) -> Table:
    """The files, one after another, as one table with the first one's columns."""
    gathered, unlabelled = None, 0
    rejects: list[Reject] = []
    for path in paths:
        label = None
        for rows in read_rows(path, on_progress, labelling.hints):
            rejects += rows.rejects
            if not len(rows):
                continue
            if label is None:
                layout = layout_of(rows.names)
                label = labelling.column_in(rows, layout, path)
                gathered = gathered or _Gathered(rows, label, choices)
                if rows.header and (lacking := [n for n in gathered.names if n not in rows.names]):
                    raise InputError(
                        f"{path} lacks columns that {paths[0]} has: {listed(lacking)}; "
                        "leave them out with --drop, or train on the files apart"
                    )
            classes = labelling.classes(rows, layout, label)
            unlabelled += int((classes == b"").sum())
            assert gathered
            gathered.add(rows, classes)
    if gathered is None:
        first = f"; line {rejects[0].offset}: {rejects[0].detail}" if rejects else ""
        raise InputError(f"found no rows in {', '.join(map(str, paths))}{first}")
    return gathered.table(rejects, unlabelled)
