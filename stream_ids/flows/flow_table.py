"""Tables whose columns are a known producer's: recognising them, and converting their rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from ipaddress import ip_address

import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows.cells import Column
from stream_ids.flows.conversion import EVIDENCE
from stream_ids.flows.file_checks import NotAFlowLog, check_times, listed
from stream_ids.flows.files import Source
from stream_ids.flows.outcome import LABEL, Decoded, Reject
from stream_ids.flows.producer import NESTED, Draft, Producer
from stream_ids.flows.producers import zeek
from stream_ids.flows.producers.mapped import MAPPED
from stream_ids.flows.record import POSITION, Flows
from stream_ids.flows.text_table import Batch, plain_name

_ZEEK_PATH = re.compile(rb"^#path\W(\w+)", re.MULTILINE)
_FOOTER_LINES = 3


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

    def lacks(self) -> list[str]:
        """What the table would still need: all of a field map; else addresses and a count."""
        producer = self.producer
        needed = [name for name in producer.fields if not name.startswith(LABEL)]
        if producer.name != MAPPED:
            needed = [end for end in ("src_ip", "dst_ip") if not self.has(f"{end}6")]
            needed += [] if any(map(self.has, EVIDENCE)) else ["orig_packets"]
        lacking = [(*producer.keys(name), name)[0] for name in needed if not self.has(name)]
        marked = any(key.split(NESTED)[0] in producer.markers for key in self.places)
        return lacking or ([] if marked else [producer.markers[0]])

    def column(self, batch: Batch, key: str) -> Column | None:
        return batch.column(self.places[key]) if key in self.places else None


def _matches(names: tuple[str, ...], producers: tuple[Producer, ...]) -> Iterator[Match]:
    plain = {plain_name(name): place for place, name in reversed(list(enumerate(names)))}
    exact = {name: place for place, name in reversed(list(enumerate(names)))}
    for producer in producers:
        keys = [*producer.markers, *(k for name in producer.fields for k in producer.keys(name))]
        found = {key: exact.get(key, plain.get(plain_name(key))) for key in keys}
        yield Match(producer, {key: at for key, at in found.items() if at is not None})


@lru_cache(maxsize=64)
def match_columns(names: tuple[str, ...], producers: tuple[Producer, ...]) -> Match | None:
    """The field map if all its columns are there, else the producer with the most of them."""
    whole = [match for match in _matches(names, producers) if not match.lacks()]
    return max(whole, key=lambda m: (m.producer.name == MAPPED, len(m.places)), default=None)


def _is_address(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True


def unknown_columns(
    source: Source, names: tuple[str, ...], producers: tuple[Producer, ...]
) -> NotAFlowLog:
    """Says what the nearest layout would need."""
    if sum(map(_is_address, names)) >= 2:
        return NotAFlowLog(
            f"{source.name} starts with a record, and has no header line to name its columns; "
            "keep that line, as `zeek-cut -c` does"
        )
    near = max(_matches(names, producers), key=lambda m: (m.producer.name == MAPPED, len(m.places)))
    advice = "for another layout, set field_map"
    if near.producer.name == MAPPED or len(near.places) > len(near.producer.fields) / 2:
        advice = f"for {near.producer.name} it lacks the columns {listed(near.lacks())}"
    return NotAFlowLog(
        f"{source.name} is not a flow log of any known producer; {advice}. "
        f"Its header reads: {listed(names)}"
    )


def read_rows(
    source: Source, batches: Iterable[Batch], producers: tuple[Producer, ...], label: str | None
) -> Iterator[tuple[Decoded, Batch, Match | None]]:
    """Convert each batch. `label` is the label column that must be there, if any."""
    footer_end, first_names = 0, None
    for batch in batches:
        first_names = first_names or batch.names
        match = match_columns(batch.names, producers)
        if match is None:
            path = _ZEEK_PATH.search(source.head) if batch.names == first_names else None
            skips = Counter({zeek.skip_name(path[1].decode() if path else ""): len(batch.lines)})
            yield Decoded(Flows.empty(), batch.rejects, +skips), batch, None
            continue
        draft = Draft(match.producer, len(batch.lines), partial(match.column, batch))
        if label and not match.has(LABEL):
            raise InputError(
                f"{source.name} has no label column {label!r}; name one with --label. "
                f"Its columns are: {listed(batch.names)}"
            )
        decoded = draft.finish(file_positions(source, batch.lines), batch.record)
        check_times(source, draft)
        rejects: list[Reject] = []
        for reject in sorted([*batch.rejects, *decoded.rejects], key=lambda r: r.offset):
            if match.producer.footer and reject.record.lstrip(b'"').startswith(
                match.producer.footer
            ):
                footer_end = reject.offset + _FOOTER_LINES
            if reject.offset >= footer_end:
                rejects.append(reject)
        yield replace(decoded, rejects=rejects), batch, match
