"""Tables whose columns are a known producer's: recognising them, and converting their rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import msgspec
import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows.cells import UNSET, Column
from stream_ids.flows.conversion import EVIDENCE
from stream_ids.flows.files import Source
from stream_ids.flows.outcome import LABEL, Decoded, Reject
from stream_ids.flows.producer import NESTED, Draft, Producer
from stream_ids.flows.producers import zeek
from stream_ids.flows.record import POSITION, Flows
from stream_ids.flows.text_table import Batch, plain_name

_ZEEK_PATH = re.compile(rb"^#path\W(\w+)", re.MULTILINE)
_FOOTER_LINES = 3
# Where digits are not a quantity: an id, an address, or flags that may be hexadecimal.
_TEXT_FIELDS = ("id", "src_ip", "dst_ip", "exporter", "icmp_text", "orig_flags", "resp_flags")


def file_positions(source: Source, lines: np.ndarray, indices: np.ndarray | int = 0) -> np.ndarray:
    positions = np.empty(len(lines), POSITION)
    positions["source"], positions["partition"] = source.id, -1
    positions["offset"], positions["index"] = lines, indices
    return positions


@dataclass(frozen=True, slots=True)
class Match:
    """A producer, and the column of each of its keys that a table has."""

    producer: Producer
    places: dict[str, int]

    def has(self, name: str) -> bool:
        return any(key in self.places for key in self.producer.keys(name))

    def column(self, batch: Batch, key: str) -> Column | None:
        return batch.column(self.places[key]) if key in self.places else None


@lru_cache(maxsize=64)
def match_columns(names: tuple[str, ...], producers: tuple[Producer, ...]) -> Match | None:
    """The field map if all its columns are there, else the producer with the most of them."""
    plain = {plain_name(name): place for place, name in reversed(list(enumerate(names)))}
    exact = {name: place for place, name in reversed(list(enumerate(names)))}
    best = None
    for producer in producers:
        keys = [*producer.markers, *(k for name in producer.fields for k in producer.keys(name))]
        found = {key: exact.get(key, plain.get(plain_name(key))) for key in keys}
        match = Match(producer, {key: at for key, at in found.items() if at is not None})
        if producer.name == "field_map":
            if not missing_columns(match):
                return match
        elif _is_enough(match) and (best is None or len(match.places) > len(best.places)):
            best = match
    return best


def missing_columns(match: Match) -> list[str]:
    names = (name for name in match.producer.fields if not name.startswith(LABEL))
    return [match.producer.keys(name)[0] for name in names if not match.has(name)]


def _is_enough(match: Match) -> bool:
    """Both addresses, something about the traffic, and a key that marks the producer."""
    ends = all(match.has(end) or match.has(f"{end}6") for end in ("src_ip", "dst_ip"))
    marked = any(key.split(NESTED)[0] in match.producer.markers for key in match.places)
    return ends and marked and any(map(match.has, EVIDENCE))


def read_rows(
    source: Source, batches: Iterable[Batch], producers: tuple[Producer, ...], label: str | None
) -> Iterator[tuple[Decoded, Batch, Match | None]]:
    """Convert each batch. `label` is the label column that must be there, if any."""
    footer_end, checked, first_names = 0, None, None
    for batch in batches:
        first_names = first_names or batch.names
        match = match_columns(batch.names, producers)
        if match is None:
            path = _ZEEK_PATH.search(source.head) if batch.names == first_names else None
            skips = Counter({zeek.skip_name(path[1].decode() if path else ""): len(batch.lines)})
            yield Decoded(Flows.empty(), batch.rejects, +skips), batch, None
            continue
        draft = Draft(match.producer, len(batch.lines), partial(match.column, batch))
        if checked != batch.names:
            _check_columns(source, batch, match, draft, label)
            checked = batch.names
        decoded = draft.finish(file_positions(source, batch.lines), batch.record)
        rejects: list[Reject] = []
        for reject in sorted([*batch.rejects, *decoded.rejects], key=lambda r: r.offset):
            if match.producer.footer and reject.record.lstrip(b'"').startswith(
                match.producer.footer
            ):
                footer_end = reject.offset + _FOOTER_LINES
            if reject.offset >= footer_end:
                rejects.append(reject)
        yield Decoded(decoded.flows, rejects, decoded.skips), batch, match


def _check_columns(
    source: Source, batch: Batch, match: Match, draft: Draft, label: str | None
) -> None:
    """Refuse a table that would be read wrongly as a whole."""
    if label and not match.has(LABEL):
        raise InputError(
            f"{source.name} has no label column {label!r}; name one with --label. "
            f"Its columns are: {listed(batch.names)}"
        )
    for name in ("start", "end"):
        cells = draft[name]
        unread = cells.present() & np.isnan(cells.times_s())
        unread[unread] = cells[unread].lookup(lambda text: text.lower() not in UNSET, bool)
        if unread.sum() > max(1, cells.present().sum() // 2):
            row = int(unread.argmax())
            raise InputError(
                f"{source.name}, line {batch.lines[row]}: {draft.quote(name, row)}, which is no "
                "time that can be read safely; write times as 2024-01-31 14:05:00 or epoch seconds"
            )


def listed(names: Sequence[str]) -> str:
    """Column names for a message."""
    return ", ".join(ascii(name[:40])[1:-1] for name in names[:60]) + ", ..." * (len(names) > 60)


def rows_as_json(batch: Batch, match: Match) -> list[bytes]:
    """Each row as the JSON record of its producer that reads the same."""
    producer = match.producer
    textual = {key for name in _TEXT_FIELDS for key in producer.keys(name)}
    records: list[dict[str, Any]] = [{} for _ in batch.lines]
    for key, place in match.places.items():
        cells = batch.column(place).without_dashes()
        *parents, leaf = key.split(NESTED)
        for record, value in zip(records, _values(cells, key in textual), strict=True):
            if value != "":
                for parent in parents:
                    record = record.setdefault(parent, {})
                record[leaf] = value
    for record in records:
        if record.keys().isdisjoint(producer.markers):
            record[producer.markers[0]] = None
    return list(map(msgspec.json.Encoder().encode, records))


def _values(cells: Column, textual: bool) -> list[Any]:
    numbers = np.full(len(cells), np.nan) if textual else cells.numbers()
    values = numbers.astype(object)
    whole, other = (np.abs(numbers) < 2**53) & (numbers == np.floor(numbers)), ~np.isfinite(numbers)
    values[whole] = numbers[whole].astype(np.int64)
    values[other] = cells[other].lookup(str, object)
    return list(values.tolist())
