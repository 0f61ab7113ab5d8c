"""Merge the partitions of the flow topics by Kafka timestamp.

On a backlog, a consumer reads one partition minutes ahead of another. Where producers do not key
by host, that would scatter each host's flows in time and spoil its windows.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stream_ids.flows.record import POSITION
from stream_ids.runtime.cluster import EPOCHS

# All lanes together hold about this much before the fullest are paused.
BUFFER_BYTES = 80 << 20
BYTES_PER_MESSAGE = 100
# A partition that is neither caught up nor delivering, say for want of a leader, is waited for
# only this long.
PATIENCE_S = 5.0


def _no_numbers() -> np.ndarray:
    return np.empty(0, np.int64)


@dataclass
class Lane:
    """What has been fetched from one partition and not yet passed on."""

    source: int
    partition: int
    next_offset: int | None = None  # of the next message to fetch
    passed_epoch: int = -1  # the leader epoch of the last message passed on
    caught_up: bool = False
    paused: bool = False
    clock_ms: int = -2  # Kafka's stamp for "no time" is -1
    held_bytes: float = 0
    values: list[bytes | None] = field(default_factory=list)
    offsets: np.ndarray = field(default_factory=_no_numbers)
    times_ms: np.ndarray = field(default_factory=_no_numbers)
    epochs: np.ndarray = field(default_factory=_no_numbers)

    def add(
        self, values: list[bytes | None], offsets: np.ndarray, times_ms: np.ndarray, epoch: int = 0
    ) -> None:
        # Times are made to rise, so that merging keeps each partition's own order.
        times_ms = np.maximum.accumulate(np.maximum(times_ms, self.clock_ms))
        self.values += values
        self.offsets = np.concatenate([self.offsets, offsets])
        self.times_ms = np.concatenate([self.times_ms, times_ms])
        self.epochs = np.concatenate([self.epochs, np.full(len(values), epoch)])
        self.held_bytes += sum(map(len, filter(None, values))) + BYTES_PER_MESSAGE * len(values)
        self.clock_ms, self.next_offset = int(times_ms[-1]), int(offsets[-1]) + 1
        self.caught_up = False

    def remove(self, count: int) -> None:
        self.held_bytes *= 1 - count / len(self.values)
        del self.values[:count]
        self.offsets, self.times_ms = self.offsets[count:], self.times_ms[count:]
        self.passed_epoch, self.epochs = int(self.epochs[count - 1]), self.epochs[count:]

    @property
    def passed_offset(self) -> int | None:
        """Everything before this offset has been passed on."""
        return int(self.offsets[0]) if self.values else self.next_offset

    def should_pause(self, lanes: int) -> bool:
        return self.held_bytes > BUFFER_BYTES / lanes / (2 if self.paused else 1)


class Batch(NamedTuple):
    values: list[bytes | None]
    positions: np.ndarray
    published_s: float  # the oldest Kafka timestamp


def _ready_lanes(lanes: Collection[Lane]) -> list[tuple[Lane, int]]:
    """How many messages of each lane no other lane can still undercut."""
    horizon_ms = min((lane.clock_ms for lane in lanes if not lane.caught_up), default=1 << 62)
    counts = (
        (lane, int(lane.times_ms.searchsorted(horizon_ms, "right")))
        for lane in lanes
        if lane.values
    )
    return [(lane, count) for lane, count in counts if count]


def ready(lanes: Collection[Lane]) -> int:
    return sum(count for _, count in _ready_lanes(lanes))


def take(lanes: Collection[Lane], limit: int) -> Batch | None:
    """Up to `limit` of the oldest messages that are ready."""
    ready = [(lane, min(count, limit)) for lane, count in _ready_lanes(lanes)]
    if not ready:
        return None
    times_ms = np.concatenate([lane.times_ms[:count] for lane, count in ready])
    order = np.argsort(times_ms, kind="stable")[:limit]
    owners = np.repeat(np.arange(len(ready)), [count for _, count in ready])[order]

    positions = np.zeros(len(order), POSITION)
    values = np.empty(len(order), object)
    for number, (lane, _) in enumerate(ready):
        places = np.flatnonzero(owners == number)
        if count := len(places):
            values[places] = np.fromiter(lane.values, object, count)
            positions["offset"][places] = lane.offsets[:count]
            positions["source"][places] = lane.epochs[:count] % EPOCHS
            lane.remove(count)
    positions["source"] += np.array([lane.source for lane, _ in ready], np.uint64)[owners]
    positions["partition"] = np.array([lane.partition for lane, _ in ready])[owners]
    return Batch(values.tolist(), positions, float(times_ms[order[0]]) / 1000)


def stop_waiting(lanes: Iterable[Lane]) -> None:
    """Treat the lanes that have nothing as caught up, until they deliver again."""
    for lane in lanes:
        lane.caught_up |= not lane.values
