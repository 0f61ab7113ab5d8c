"""Messages of any producers, to flows.

Which producer a record belongs to is a function of its keys alone. Guesses from earlier records
only say which decoder to try first: each decoder refuses every record that is not its own.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from stream_ids.flows import protobuf
from stream_ids.flows.json_text import Refused, check_count, check_message, pieces_of
from stream_ids.flows.limits import MAX_RECORD_BYTES, QUOTED_CHARACTERS
from stream_ids.flows.outcome import Decoded, Reject
from stream_ids.flows.packing import Packer, struct_of
from stream_ids.flows.producer import Draft, Producer, reject_at
from stream_ids.flows.protobuf_fields import BinaryPacker
from stream_ids.flows.record import Flows

_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)
# Producers start their records differently, so this much of one is enough for a guess.
_PREFIX_BYTES = 6
_MAX_GUESSES = 256

_Packer = Packer | BinaryPacker
_Guess = tuple[_Packer, Callable[[bytes], Any]]


@dataclass(slots=True)
class _Group:
    """One producer's records in a batch, with the message that each is in."""

    packed: list[bytes] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    # For records that share a message: row -> index in the message, and text.
    pieces: dict[int, tuple[int, bytes]] = field(default_factory=dict)


class MessageReader:
    def __init__(self, producers: Sequence[Producer]) -> None:
        self._packers: dict[str, Packer] = {}
        for producer in producers:
            packer = Packer(producer, tuple(self._packers))
            for marker in producer.markers:
                self._packers.setdefault(marker, packer)
        self._guesses: dict[bytes, _Guess] = {}
        self._binary: _Guess = BinaryPacker(producers), protobuf.only_record

    def decode(
        self,
        messages: Sequence[bytes | None],
        positions: np.ndarray,
        inspect: Callable[[Draft], None] | None = None,
    ) -> Decoded:
        """`inspect` sees each producer's records once they are converted."""
        groups: defaultdict[_Packer, _Group] = defaultdict(_Group)
        rejects: list[Reject] = []
        guess_for = self._guesses.get
        for place in self._pack_alike(messages, groups):
            message = messages[place]
            if message and len(message) <= MAX_RECORD_BYTES:
                packer, read = guess_for(message[:_PREFIX_BYTES], self._binary)
                try:
                    packed, group = packer.pack(read(message)), groups[packer]
                    group.packed.append(packed)
                    group.places.append(place)
                    continue
                except _UNREADABLE:
                    pass
            rejects += self._read_message(message, place, positions, groups)
        converted = [
            _convert(packer, group, messages, positions, inspect)
            for packer, group in groups.items()
            if group.packed
        ]
        return _merge(converted, rejects)

    def _pack_alike(self, messages: Sequence[Any], groups: dict[_Packer, _Group]) -> list[int]:
        """Pack, with no Python loop, what is like the first message. Returns the other places."""
        count = len(messages)
        if not count:
            return []
        packer, read = self._guesses.get((messages[0] or b"")[:_PREFIX_BYTES], self._binary)
        if not all(messages) or max(map(len, messages)) > MAX_RECORD_BYTES:
            messages = [m if m and len(m) <= MAX_RECORD_BYTES else b"" for m in messages]
        packed: list[bytes] = []
        others: list[int] = []
        records = map(packer.pack, map(read, messages))
        # A failure is dear, so give up on a batch that turns out to be mixed.
        while (tried := len(packed) + len(others)) < count and len(others) < 16 + tried // 8:
            try:
                packed.extend(records)
            except _UNREADABLE:
                others.append(len(packed) + len(others))
        places = np.delete(np.arange(tried), others).tolist() if others else list(range(tried))
        groups[packer] = _Group(packed, places)
        return [*others, *range(tried, count)]

    def _read_message(
        self,
        message: bytes | None,
        place: int,
        positions: np.ndarray,
        groups: dict[_Packer, _Group],
    ) -> list[Reject]:
        try:
            outcomes = self._records(check_message(message))
        except Refused as refusal:
            return [reject_at(positions[place], refusal.reason, refusal.detail, message)]
        rejects = []
        for index, (text, outcome) in enumerate(outcomes):
            if isinstance(outcome, Refused):
                position = positions[place].copy()
                position["index"] += index
                rejects.append(reject_at(position, outcome.reason, outcome.detail, text))
                continue
            group = groups[outcome[0]]
            if text is not message:
                group.pieces[len(group.packed)] = index, text
            group.packed.append(outcome[1])
            group.places.append(place)
        return rejects

    def _records(self, message: bytes) -> list[tuple[bytes, tuple[_Packer, bytes] | Refused]]:
        """Each record in a message, packed or refused."""
        if records := check_count(protobuf.records_of(message)):
            return [(record, (self._binary[0], record)) for record in records]
        if not message.startswith(b"[") and b"}\n{" not in message:
            whole = self._try_record(message)
            if not isinstance(whole, Refused) or whole.reason == "unrecognised":
                return [(message, whole)]
        pieces = pieces_of(message) if b"{" in message else [message]
        outcomes = [(piece, self._try_record(piece)) for piece in pieces]
        # Garbage is one reject, however many lines it has.
        broken = [o for _, o in outcomes if isinstance(o, Refused) and o.reason == "malformed"]
        if len(broken) == len(outcomes):
            raise broken[0]
        return outcomes

    def _try_record(self, text: bytes) -> tuple[_Packer, bytes] | Refused:
        if len(text) > MAX_RECORD_BYTES:
            return Refused("oversized", f"the record is over {MAX_RECORD_BYTES} bytes")
        prefix = text[:_PREFIX_BYTES]
        if guess := self._guesses.get(prefix):
            try:
                return guess[0], guess[0].pack(guess[1](text))
            except _UNREADABLE:
                pass
        with suppress(*_UNREADABLE):
            found = msgspec.structs.astuple(self._find_markers(text))
            for (marker, packer), value in zip(self._packers.items(), found, strict=True):
                if value is not None:
                    packed = packer.pack(packer.decoder(marker)(text))
                    if len(self._guesses) >= _MAX_GUESSES:
                        self._guesses.clear()
                    self._guesses[prefix] = packer, packer.decoder(marker)
                    return packer, packed
        return self._try_odd_record(text)

    @cached_property
    def _find_markers(self) -> Callable[[bytes], Any]:
        fields = ((marker, msgspec.Raw, None) for marker in self._packers)
        return msgspec.json.Decoder(struct_of(fields)).decode

    def _try_odd_record(self, text: bytes) -> tuple[Packer, bytes] | Refused:
        """Python's own parser also takes the NaN and Infinity that some tools write."""
        try:
            record = json.loads(text.decode("utf-8-sig"))
        except RecursionError:
            return Refused("malformed", "the JSON is nested too deeply")
        except ValueError as error:
            return Refused("malformed", f"not JSON: {error}")
        if not isinstance(record, dict):
            return Refused("malformed", "the JSON is not an object")
        for marker, packer in self._packers.items():
            if marker in record:
                return packer, packer.pack_any(record)
        keys = ascii(", ".join(record)[: 2 * QUOTED_CHARACTERS])
        return Refused("unrecognised", f"no known producer has the keys {keys}; set field_map")


def _convert(
    packer: _Packer,
    group: _Group,
    messages: Sequence[bytes | None],
    positions: np.ndarray,
    inspect: Callable[[Draft], None] | None,
) -> tuple[Decoded, np.ndarray]:
    """One producer's flows, and a number for each that sorts them into input order."""
    count = len(group.packed)
    places = np.fromiter(group.places, np.int64, count)
    indices = np.zeros(count, np.int32)
    indices[list(group.pieces)] = [index for index, _ in group.pieces.values()]
    own = np.take(positions, places)
    own["index"] += indices
    draft = Draft(packer.producer, count, packer.columns(group.packed))
    decoded = draft.finish(
        own, lambda row: group.pieces[row][1] if row in group.pieces else messages[places[row]]
    )
    if inspect:
        inspect(draft)
    return decoded, (places << 32 | indices)[draft.kept]


def _merge(converted: list[tuple[Decoded, np.ndarray]], rejects: list[Reject]) -> Decoded:
    flows = Flows.concat([decoded.flows for decoded, _ in converted])
    if len(flows) > 1:
        order = np.concatenate([order for _, order in converted])
        if (order[1:] < order[:-1]).any():
            flows = flows[np.argsort(order, kind="stable")]
    skips: Counter[str] = Counter()
    for decoded, _ in converted:
        rejects += decoded.rejects
        skips += decoded.skips
    rejects.sort(key=lambda r: (r.source, r.partition, r.offset, r.index))
    names = frozenset(name for decoded, _ in converted for name in decoded.producers)
    return Decoded(flows, rejects, skips, names)
