"""Run this worker's partitions of the routed topic through their shards, and keep their cursor.

Each partition has two offsets. Its snapshot says where to replay from. Its committed offset says
how far verdicts are delivered. Between the two, replay rebuilds the state and emits nothing.
"""

import logging
import math
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from confluent_kafka import KafkaException, TopicPartition

from stream_ids.errors import StreamIdsError
from stream_ids.flows.place import PLACE, places
from stream_ids.flows.record import Flows
from stream_ids.pipeline.shard import Enriched, Shard, by_partition
from stream_ids.runtime import blocks
from stream_ids.runtime.clients import Sender, consumer
from stream_ids.runtime.cluster import Cluster, stamped
from stream_ids.runtime.rounds import Displaced, Entry, Rounds
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.snapshots import LOST_END, Snapshot, Snapshots
from stream_ids.runtime.stage import Every
from stream_ids.runtime.ticks import IngestClock
from stream_ids.runtime.topics import Topics

log = logging.getLogger(__name__)

# Whichever comes first. Replaying this much takes about a second a partition.
SNAPSHOT_EVERY_BYTES = 64 << 20
SNAPSHOT_EVERY_BLOCKS = 5000
# Kafka forgets an offset of a group without members a week after it was committed.
RECOMMIT_EVERY_S = 3600


class Reach(NamedTuple):
    """The epoch comes first: an offset that a broker has lost and used again is a later one."""

    epoch: int
    offset: int


@dataclass
class Cursor:
    shard: Shard
    next_offset: int
    delivered: Reach
    unsaved_bytes: int = 0
    unsaved_blocks: int = 0

    def snapshot(self) -> Snapshot:
        self.unsaved_bytes = self.unsaved_blocks = 0
        return Snapshot.of(self.next_offset, self.shard.state())


@dataclass
class Progress:
    """By partition, what may be recorded once the flows before it are delivered."""

    offsets: dict[int, Reach] = field(default_factory=dict)
    snapshots: dict[int, Snapshot] = field(default_factory=dict)
    published_s: float = math.inf  # of the oldest record, for the latency metric

    def update(self, later: "Progress") -> None:
        self.offsets |= later.offsets
        self.snapshots |= later.snapshots


def _push(shard: Shard, block: blocks.Routed) -> Enriched:
    if isinstance(block, blocks.Tick):
        return shard.tick(block.received_by_s)
    if block.forwarded_from:
        return shard.push_forwarded(block.flows(), *block.forwarded_from)
    return shard.push(block.flows(), block.received_s)


def _placed(enriched: Enriched, partition: int, offset: int) -> Enriched:
    flows = enriched.flows
    columns = {**flows.columns, PLACE: places(partition, offset, len(flows))}
    return replace(enriched, flows=Flows(flows.rows, flows.ids, columns))


class RoutedLog:
    def __init__(
        self, settings: Settings, cluster: Cluster, partitions: int, sender: Sender
    ) -> None:
        self._settings, self._cluster, self._sender = settings, cluster, sender
        self._topic, self._group = Topics(settings).routed, Topics(settings).enrich_group
        self._partitions = partitions
        state = Topics(settings).state
        self._snapshots = Snapshots(
            settings, cluster, sender, log_topic=self._topic, group=self._group, topic=state
        )
        self._source = self._snapshots.log_id
        self._recommit, self.commit_failed = Every(RECOMMIT_EVERY_S), False
        self._clock = IngestClock(settings, cluster)
        self._consumer = consumer(
            settings, self._group, auto_offset_reset="error", max_partition_fetch_bytes=262_144
        )
        self._cursors: dict[int, Cursor] = {}

    def open(self, owned: Collection[int]) -> None:
        self._cursors = {}
        self._consumer.unassign()
        self._recommit, self.commit_failed = Every(RECOMMIT_EVERY_S), False
        if not owned:
            return
        if self._cluster.source(self._topic) != self._source:
            raise StreamIdsError(f"the topic {self._topic} was deleted and made again; restart")
        cursors = {}
        for partition, state, offset, epoch, committed in self._snapshots.resume(owned):
            shard = Shard(partition, self._partitions)
            if state:
                shard.restore(state)
            cursors[partition] = Cursor(shard, offset, Reach(epoch, max(offset, committed)))
        self._cursors = cursors
        self.rounds = Rounds(self._consumer, self._topic, self._settings.block_rows)
        self._consumer.assign(
            [TopicPartition(self._topic, n, cursor.next_offset) for n, cursor in cursors.items()]
        )

    def apply(self, entries: list[Entry], progress: Progress) -> Iterator[Enriched]:
        """What is newly ready to score. Notes in `progress` how far that reaches."""
        for partition, epoch, offset, size, block, _ in entries:
            cursor = self._cursors[partition]
            if offset != cursor.next_offset:
                raise Displaced
            enriched = _push(cursor.shard, block)
            cursor.next_offset = offset + 1
            if Reach(epoch, offset) >= cursor.delivered:
                if cursor.delivered.epoch >= 0 and offset < cursor.delivered.offset:
                    log.error(LOST_END, self._topic, partition)
                    cursor.delivered = Reach(epoch, offset)
                self._forward(enriched, partition, offset)
                progress.offsets[partition] = Reach(epoch, cursor.next_offset)
                if isinstance(block, blocks.Records) and block.published_s > 0:
                    progress.published_s = min(progress.published_s, block.published_s)
                yield _placed(enriched, partition, offset)
            cursor.unsaved_bytes += size
            cursor.unsaved_blocks += 1
            if (
                cursor.unsaved_bytes > SNAPSHOT_EVERY_BYTES
                or cursor.unsaved_blocks > SNAPSHOT_EVERY_BLOCKS
            ):
                progress.snapshots[partition] = cursor.snapshot()

    def _forward(self, enriched: Enriched, partition: int, offset: int) -> None:
        if len(enriched.elsewhere):
            for home, flows in by_partition(enriched.elsewhere, self._partitions):
                for part, block in enumerate(blocks.Records.split(flows)):
                    block.forwarded_from = partition, offset, part
                    self._sender.send(self._topic, blocks.encode(block), None, home)

    def tick(self) -> None:
        """End the wait of lone halves through the log, so that a replay ends it at the same row."""
        oldest = {
            partition: received_s + self._settings.pair_wait_s
            for partition, cursor in self._cursors.items()
            if (received_s := cursor.shard.pairing.oldest_received_s) is not None
        }
        if (
            oldest
            and min(oldest.values()) <= time.time()
            and (now_s := self._clock.routed_until_s())
        ):
            tick = blocks.encode(blocks.Tick(now_s - self._settings.pair_wait_s))
            for partition in (partition for partition, due_s in oldest.items() if due_s <= now_s):
                self._sender.send(self._topic, tick, None, partition)

    def snapshots(self) -> Iterator[Progress]:
        """A snapshot of each partition that has changed since its last."""
        for partition, cursor in self._cursors.items():
            if cursor.unsaved_blocks:
                yield Progress(snapshots={partition: cursor.snapshot()})

    def record(self, progress: Progress) -> None:
        """The commit order: outputs, then the offsets, then snapshots, then trim behind those."""
        self._sender.flush()
        if self._recommit.due():
            progress.offsets = {n: c.delivered for n, c in self._cursors.items()} | progress.offsets
        if progress.offsets:
            self._commit(progress.offsets)
        while progress.snapshots:
            self._snapshots.save(*progress.snapshots.popitem())

    def _commit(self, offsets: dict[int, Reach]) -> None:
        """Empties `offsets` if it succeeds."""
        stamps = []
        for partition, reach in offsets.items():
            self._cursors[partition].delivered = reach
            stamps.append(
                stamped((self._topic, partition), reach.offset, self._source, reach.epoch)
            )
        try:
            self._consumer.commit(offsets=stamps, asynchronous=False)
            offsets.clear()
        except KafkaException as error:
            log.warning("Could not commit %s, and will retry: %s", self._topic, error.args[0].str())
        self.commit_failed = bool(offsets)

    def close(self) -> None:
        self._consumer.close()
