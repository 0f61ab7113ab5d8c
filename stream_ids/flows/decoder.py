"""The decoder for flow producers: Kafka messages and files, whichever producer wrote them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows import addresses, json_text, protobuf
from stream_ids.flows.file_checks import NotAFlowLog, check_times
from stream_ids.flows.files import STDIN, Source, open_source
from stream_ids.flows.flow_table import (
    Match,
    file_positions,
    match_columns,
    read_rows,
    unknown_columns,
)
from stream_ids.flows.messages import MessageReader
from stream_ids.flows.outcome import LABEL, Decoded, OnProgress, Reject
from stream_ids.flows.parquet import read_parquet
from stream_ids.flows.producer import LABEL_DETAIL, Draft
from stream_ids.flows.producers import PRODUCERS, zeek
from stream_ids.flows.producers.mapped import check_key, mapped_producer
from stream_ids.flows.record import HAS_ADDRESSES, Flows
from stream_ids.flows.table_json import rows_as_json
from stream_ids.flows.text_table import Batch, find_layout, plain_name, read_table

# A file that starts with this many rejects and nothing else is no flow log.
_MAX_OPENING_REJECTS = 10_000
_DETAIL_COLUMNS = ("detailedlabel", "detailed-label", "detailed_label")

# Gives the records of a batch as messages, with the line and index of each.
_Texts = Callable[[], json_text.Pieces]


class FlowDecoder:
    """Reads every built-in producer, and the layout that `field_map` describes.

    With `labelled`, flows have class names in `columns[LABEL]`, from the column `label`.
    """

    def __init__(
        self, field_map: Mapping[str, str] = {}, label: str | None = None, labelled: bool = False
    ) -> None:
        producers = (*([mapped_producer(field_map, PRODUCERS)] if field_map else []), *PRODUCERS)
        self._label = check_key(label or LABEL) if labelled else None
        if self._label:
            extra = {LABEL: label or (LABEL, "Label"), LABEL_DETAIL: _DETAIL_COLUMNS}
            producers = tuple(replace(p, fields={**p.fields, **extra}) for p in producers)
        self._producers = producers
        self._reader = MessageReader(producers)

    def decode(self, messages: Sequence[bytes | None], positions: np.ndarray) -> Decoded:
        """Read Kafka messages, each at its `POSITION`. No content makes this raise."""
        return self._reader.decode(messages, positions)

    def recognises(self, path: Path) -> bool:
        """Whether a file is a flow log. A pipe cannot be looked at first, so it counts as one."""
        if path == STDIN or path.is_fifo():
            return True
        try:
            with open_source(path) as source:
                for decoded, _ in self._batches(source, None):
                    if len(decoded.flows) or decoded.skips:
                        break
        except InputError as error:
            # A damaged flow log must get its own error from `read`, not pass for another table.
            return not isinstance(error, NotAFlowLog)
        return True

    def read(self, path: Path, on_progress: OnProgress | None = None) -> Iterator[Decoded]:
        """Read one file in batches of bounded size. `-` is standard input."""
        with open_source(path, on_progress) as source:
            for decoded, _ in self._batches(source, self._label):
                yield decoded

    def messages(
        self, path: Path, on_progress: OnProgress | None = None
    ) -> Iterator[list[tuple[bytes | None, bytes]]]:
        """One file as batches of Kafka (key, value). The key is the likely client's address."""
        with open_source(path, on_progress) as source:
            for decoded, texts in self._batches(source, self._label):
                values, lines, indices = texts()
                rows = decoded.flows.rows
                clients = addresses.to_text(*addresses.likely_client(rows)).astype(object)
                clients[rows["traits"] & HAS_ADDRESSES == 0] = None
                places = zip(rows["offset"].tolist(), rows["index"].tolist(), strict=True)
                keys = dict(zip(places, clients.tolist(), strict=True))
                places = zip(lines.tolist(), indices.tolist(), strict=True)
                if values:
                    yield list(zip(map(keys.get, places), values, strict=True))

    def _batches(self, source: Source, label: str | None) -> Iterator[tuple[Decoded, _Texts]]:
        try:
            yield from self._readable_batches(source, label)
        except NotAFlowLog:
            # Some logs in Zeek's folder, such as known_hosts in JSON, are told only by their name.
            if not (log := zeek.other_log(source.path.name)) or not source.path.is_file():
                raise
            with open_source(source.path) as again:
                lines = sum(chunk.count(b"\n") for chunk in again.lines())
            yield Decoded(Flows.empty(), (), Counter({zeek.skip_name(log): lines})), _no_texts

    def _readable_batches(
        self, source: Source, label: str | None
    ) -> Iterator[tuple[Decoded, _Texts]]:
        """Holds rejects back until something has been read, to refuse a wrong file as a whole."""
        batches = self._by_format(source, label)
        held: list[tuple[Decoded, _Texts]] = []
        rejects: list[Reject] = []
        for decoded, texts in batches:
            held.append((decoded, texts))
            rejects += decoded.rejects
            if len(decoded.flows) or decoded.skips:
                break
            if len(rejects) >= _MAX_OPENING_REJECTS or len(held) >= 16:
                if rejects:
                    raise _nothing_readable(source, rejects[0])
                held.clear()
        else:
            if rejects and all(reject.reason != "bad_address" for reject in rejects):
                raise _nothing_readable(source, rejects[0])
        yield from held
        held.clear()
        yield from batches

    def _by_format(self, source: Source, label: str | None) -> Iterator[tuple[Decoded, _Texts]]:
        if source.is_parquet:
            batches = read_parquet(source)
            if (first := next(batches, None)) is None:
                return iter(())
            if not self._is_header(first.names):
                raise unknown_columns(source, first.names, self._producers)
            return self._read_table(source, chain([first], batches), label)
        if protobuf.is_protobuf(source.head):
            return self._read_pieces(source, _protobuf_pieces(source), label)
        is_json = json_text.is_json(source.head) or not source.head.strip()
        layout = None if is_json else find_layout(source.head, self._is_header)
        if layout:
            is_conn = {"connstate", "origpkts"} & set(map(plain_name, layout.names))
            if is_conn and not self._is_header(layout.names):
                raise unknown_columns(source, layout.names, self._producers)
            return self._read_table(source, read_table(source, layout), label)
        if is_json:
            return self._read_pieces(source, json_text.read_pieces(source), label)
        layout = find_layout(source.head, lambda names: all(map(str.isprintable, names)))
        if layout and not source.is_binary:
            raise unknown_columns(source, layout.names, self._producers)
        raise NotAFlowLog(f"{source.name} is not a flow log: it is neither JSON nor a table")

    def _is_header(self, names: tuple[str, ...]) -> bool:
        return match_columns(names, self._producers) is not None

    def _read_table(
        self, source: Source, batches: Iterator[Batch], label: str | None
    ) -> Iterator[tuple[Decoded, _Texts]]:
        for decoded, batch, match in read_rows(source, batches, self._producers, label):
            yield decoded, partial(_table_texts, decoded, batch, match)

    def _read_pieces(
        self, source: Source, batches: Iterator[json_text.Pieces], label: str | None
    ) -> Iterator[tuple[Decoded, _Texts]]:
        saw_label, flows = False, 0

        def inspect(draft: Draft) -> None:
            nonlocal saw_label
            saw_label |= draft.get(LABEL) is not None
            check_times(source, draft)

        for pieces in batches:
            texts, lines, indices = pieces
            decoded = self._reader.decode(texts, file_positions(source, lines, indices), inspect)
            flows += len(decoded.flows)
            yield decoded, partial(_same, pieces)
        if label and flows and not saw_label:
            raise InputError(f"no record in {source.name} has {label!r}; name the key with --label")


def _same(pieces: json_text.Pieces) -> json_text.Pieces:
    return pieces


def _no_texts() -> json_text.Pieces:
    return [], np.empty(0, np.int64), np.empty(0, np.int64)


def _nothing_readable(source: Source, first: Reject) -> NotAFlowLog:
    return NotAFlowLog(f"{source.name} has no flow to read. Line {first.offset}: {first.detail}")


def _protobuf_pieces(source: Source) -> Iterator[json_text.Pieces]:
    count = 0
    for records in protobuf.read_records(source):
        yield records, np.arange(len(records)) + count + 1, np.zeros(len(records), np.int64)
        count += len(records)


def _table_texts(decoded: Decoded, batch: Batch, match: Match | None) -> json_text.Pieces:
    """Rows as JSON, and lines that are no rows as they are, for the worker to reject."""
    wanted = set(decoded.flows.rows["offset"].tolist()) | {r.offset for r in decoded.rejects}
    texts = {r.offset: r.record for r in batch.rejects if r.offset in wanted}
    if match:
        texts |= zip(batch.lines.tolist(), rows_as_json(batch, match), strict=True)
    lines = sorted(texts)
    return [texts[line] for line in lines], np.array(lines), np.zeros(len(lines), np.int64)
