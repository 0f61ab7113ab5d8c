"""Labelled files as (columns, labels), for training and evaluation.

A flow log goes through the same `Enricher` as in `scan`; any other file is a table.
"""

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from stream_ids.errors import InputError
from stream_ids.features.flow_features import FLOW_FEATURES
from stream_ids.flows.files import STDIN
from stream_ids.flows.outcome import LABEL, Decoded, OnProgress, Reject
from stream_ids.flows.record import Flows, source_id
from stream_ids.flows.tables.classes import Labelling
from stream_ids.flows.tables.decoder import TableDecoder
from stream_ids.flows.tables.features import DROPPED, Choices, matches
from stream_ids.flows.tables.layouts import OTHER
from stream_ids.flows.tables.loading import load_table
from stream_ids.flows.tables.values import CATEGORY, NUMBER
from stream_ids.pipeline.enrich import Enricher
from stream_ids.pipeline.inputs import FlowModelDecoder, are_flow_features, can_reread, is_flow_log

MAX_EXAMPLES = 5

Columns = dict[str, np.ndarray]


@dataclass(frozen=True, slots=True)
class Reading:
    """How files are to be read. `as_table` keeps a flow log's own columns as the features."""

    labelling: Labelling = field(default_factory=Labelling)
    choices: Choices = field(default_factory=Choices)
    as_table: bool = False
    field_map: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Omissions:
    """The records that were read but not used. `examples` describes the first few rejects."""

    unlabelled: int = 0
    rejects: Counter[str] = field(default_factory=Counter)
    skips: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)

    def add_rejects(self, rejects: Sequence[Reject], paths: Iterable[Path]) -> None:
        self.rejects.update(each.reason for each in rejects)
        files = {source_id(str(path)): path for path in paths}
        for each in rejects[: MAX_EXAMPLES - len(self.examples)]:
            self.examples.append(f"{files[each.source]}, line {each.offset}: {each.detail}")

    def nothing_left(self, paths: Sequence[Path]) -> InputError:
        if not (self.unlabelled or self.rejects):
            return InputError(f"found no rows in {', '.join(map(str, paths))}")
        counts = f"{self.unlabelled:,} have no label and {self.rejects.total():,} were rejected"
        return InputError(
            "; ".join([f"no labelled row could be read: {counts}", *self.examples[:1]])
        )


@dataclass(frozen=True, slots=True)
class Dataset:
    """columns: floats, or dtype `S` for a category. labels: each row's class, as `str`."""

    kind: str
    columns: Columns
    labels: np.ndarray
    omissions: Omissions
    label_column: str | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)  # column -> why it is no feature

    @property
    def inputs(self) -> dict[str, str]:
        return {k: CATEGORY if v.dtype.kind == "S" else NUMBER for k, v in self.columns.items()}


def load_dataset(
    paths: Sequence[Path],
    reading: Reading | None = None,
    on_progress: OnProgress | None = None,
    *,
    inputs: Mapping[str, str] | None = None,
) -> Dataset:
    """All labelled rows, with the columns in `inputs`, or else all that may be learnt from."""
    reading, omissions = reading or Reading(), Omissions()
    if inputs is not None:
        batches = labelled_batches(paths, inputs, reading, omissions, on_progress)
        return Dataset(OTHER.name, *joined(batches), omissions)
    with _stored(paths, omissions) as paths:
        logs = [p for p in paths if not reading.as_table and is_flow_log(p, reading.field_map)]
        if len(logs) == len(paths):
            return _load_flows(paths, reading, omissions, on_progress)
        if logs:
            other = next(path for path in paths if path not in logs)
            raise InputError(f"{logs[0]} is a flow log and {other} is not; train on one kind")
        table = load_table(paths, reading.labelling, reading.choices, on_progress)
        omissions.add_rejects(table.rejects, paths)
        omissions.unlabelled = table.unlabelled
        if not len(table.classes):
            raise omissions.nothing_left(paths)
    labels = _as_text(table.classes)
    return Dataset(table.layout, table.columns, labels, omissions, table.label, table.left_out)


def labelled_batches(
    paths: Sequence[Path],
    inputs: Mapping[str, str],
    reading: Reading,
    omissions: Omissions,
    on_progress: OnProgress | None = None,
) -> Iterator[tuple[Columns, np.ndarray]]:
    """A model's inputs and the true classes, in bounded memory. Adds to `omissions` as it goes."""
    labelling, found_any = reading.labelling, False
    for path in paths:
        if are_flow_features(inputs):
            decoder = FlowModelDecoder(reading.field_map, labelling.column, labelled=True)
            batches = _enriched(_counted(decoder.read(path, on_progress), path, omissions), reading)
        else:
            table = TableDecoder(inputs, labelling).read(path, on_progress)
            batches = _counted(table, path, omissions)
        for flows in filter(len, batches):
            labelled = flows.columns[LABEL] != b""
            omissions.unlabelled += int((~labelled).sum())
            if labelled.any():
                found_any = True
                columns = {name: flows.columns[name][labelled] for name in inputs}
                yield columns, _as_text(flows.columns[LABEL][labelled])
    if not found_any:
        raise omissions.nothing_left(paths)


def _counted(batches: Iterable[Decoded], path: Path, omissions: Omissions) -> Iterator[Flows]:
    for decoded in batches:
        omissions.add_rejects(decoded.rejects, [path])
        omissions.skips += decoded.skips
        yield decoded.flows


def _enriched(batches: Iterable[Flows], reading: Reading) -> Iterator[Flows]:
    """One file's flows with their features. Unlabelled rows count in the windows too."""
    enricher = Enricher()
    for flows in filter(len, batches):
        classes = reading.labelling.renamed(flows.columns[LABEL], OTHER)
        yield enricher.push(Flows(flows.rows, flows.ids, {LABEL: classes}))
    yield enricher.finish()


def _load_flows(
    paths: Sequence[Path], reading: Reading, omissions: Omissions, on_progress: OnProgress | None
) -> Dataset:
    choices = reading.choices
    if choices.keep or choices.categories:
        raise InputError(
            f"{paths[0]} is a flow log, whose features are computed; to choose among its own "
            "columns with --keep or --category, add --as-table"
        )
    choices.check(FLOW_FEATURES)
    left_out = {name: DROPPED for name in FLOW_FEATURES if matches(name, choices.drop)}
    inputs = {name: NUMBER for name in FLOW_FEATURES if name not in left_out}
    # Unlike `joined`, growing buffers never hold the rows twice.
    buffers, classes = {name: bytearray() for name in inputs}, []
    for batch, labels in labelled_batches(paths, inputs, reading, omissions, on_progress):
        classes.append(labels)
        for name, buffer in buffers.items():
            buffer.extend(np.ascontiguousarray(batch[name], np.float32).data)
    columns = {name: np.frombuffer(buffer, np.float32) for name, buffer in buffers.items()}
    labels = np.concatenate(classes)
    return Dataset("flow log", columns, labels, omissions, reading.labelling.column, left_out)


def joined(batches: Iterable[tuple[Columns, np.ndarray]]) -> tuple[Columns, np.ndarray]:
    parts, labels = zip(*batches, strict=True)
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    return columns, np.concatenate(labels)


def _as_text(classes: np.ndarray) -> np.ndarray:
    names, codes = np.unique(classes, return_inverse=True)
    return np.array([name.decode() for name in names.tolist()])[codes]


@contextmanager
def _stored(paths: Sequence[Path], omissions: Omissions) -> Iterator[list[Path]]:
    """A pipe is copied to a file, because its kind has to be known before it is read.

    Errors and `omissions` name the pipe, not its copy.
    """
    with ExitStack() as stack:
        stored, names = [], {}
        for path in paths:
            if path == STDIN or (path.exists() and not can_reread(path)):
                pipe = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
                copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="piped-input-"))
                shutil.copyfileobj(pipe, copy)
                copy.flush()
                names[copy.name] = "standard input" if path == STDIN else str(path)
                path = Path(copy.name)
            stored.append(path)

        def renamed(text: str) -> str:
            for copied, name in names.items():
                text = text.replace(copied, name)
            return text

        try:
            yield stored
        except InputError as error:
            raise InputError(renamed(str(error))) from error
        omissions.examples[:] = map(renamed, omissions.examples)
