"""What reading gives: every input record ends as a flow, a reject or a counted skip."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from stream_ids.flows.record import Flows

# The entry of `Flows.columns` that holds class names, when labels were asked for.
LABEL = "label"

# Called with the number of bytes of the file, as stored, read since the last call.
OnProgress = Callable[[int], None]


@dataclass(frozen=True, slots=True)
class Reject:
    """A record that gets no verdict."""

    reason: str  # one of a few fixed words, to count by: "malformed", "empty", "oversized", ...
    detail: str  # a sentence that names the field and the value
    source: int
    partition: int
    offset: int
    index: int = 0
    record: bytes = b""  # the record, or its beginning


@dataclass(frozen=True, slots=True)
class Decoded:
    """`flows` are in input order; `skips` counts by what was skipped, such as "zeek dns"."""

    flows: Flows
    rejects: Sequence[Reject] = ()
    skips: Counter[str] = field(default_factory=Counter)
    producers: frozenset[str] = frozenset()  # those that gave flows, when decoding messages


class Decoder(Protocol):
    """Reads one family of input: flow producers, or a table's own columns."""

    def decode(self, messages: Sequence[bytes | None], positions: np.ndarray) -> Decoded:
        """Read Kafka messages, each at its `POSITION`. No content makes this raise."""

    def read(self, path: Path, on_progress: OnProgress | None = None) -> Iterator[Decoded]:
        """Read one file in batches of bounded size. `-` is standard input."""

    def messages(
        self, path: Path, on_progress: OnProgress | None = None
    ) -> Iterator[list[tuple[bytes | None, bytes]]]:
        """One file as batches of Kafka (key, value), which `decode` reads as `read` would."""
