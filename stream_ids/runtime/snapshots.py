"""Snapshots of the state that is built from a topic's partitions, on a compacted topic.

A snapshot is written only once everything before its offset is delivered, and the state is a
function of that topic alone. So any complete snapshot is right, whoever wrote it, and a
writer deletes only those older than its own.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import zstandard
from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from stream_ids.errors import BrokerError
from stream_ids.runtime import blocks
from stream_ids.runtime.clients import Sender, consumer, epoch_of
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.settings import Settings

log = logging.getLogger(__name__)

SILENCE_S = 30
LOST_END = "The broker has lost the end of %s[%d], with any flows there that were not yet read"


@dataclass(frozen=True)
class Snapshot:
    """The state before the block at `offset`."""

    offset: int
    packed: bytes

    @classmethod
    def of(cls, offset: int, state: Mapping[str, np.ndarray]) -> "Snapshot":
        block = blocks.encode(blocks.Snapshot(blocks.pack_arrays(state)))
        return cls(offset, zstandard.compress(block, 1))

    def state(self) -> dict[str, np.ndarray]:
        block = blocks.decode(zstandard.decompress(self.packed), blocks.Snapshot)
        return blocks.unpack_arrays(block.arrays)


@dataclass(frozen=True, order=True)
class Key:
    """Names one part of a snapshot. Two writers' bytes may differ, so each adds a token."""

    log_id: int
    offset: int
    token: int
    parts: int
    part: int

    def __bytes__(self) -> bytes:
        return b"%d/%d/%d/%d/%d" % (self.log_id, self.offset, self.token, self.parts, self.part)


class Resumption(NamedTuple):
    partition: int
    state: dict[str, np.ndarray] | None
    offset: int  # where to replay from
    epoch: int  # the leader epoch of the last message before `committed`
    committed: int  # how far an earlier owner had got


class Snapshots:
    """Of the state that `group` builds from `log_topic`, kept on `topic`."""

    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        sender: Sender,
        *,
        log_topic: str,
        group: str,
        topic: str,
    ) -> None:
        self._settings, self._cluster, self._sender = settings, cluster, sender
        self._log_topic, self._group, self._topic = log_topic, group, topic
        self.log_id = cluster.source(log_topic)
        self._stored: dict[int, set[Key]] = defaultdict(set)

    def resume(self, partitions: Collection[int]) -> Iterator[Resumption]:
        keys = [(self._log_topic, partition) for partition in partitions]
        # In this order: the log's start never passes a snapshot that is already stored.
        starts, snapshots = self._cluster.starts(keys), self._load(partitions)
        commits = self._cluster.commits(self._group, keys, [self.log_id])
        for key, end in self._cluster.ends(keys).items():
            state, offset, snapshot = None, starts[key], snapshots.pop(key[1], None)
            if snapshot and offset <= snapshot.offset <= end:
                state, offset = snapshot.state(), snapshot.offset
            elif offset or snapshot:
                log.error("%s[%d] has no usable snapshot; its state starts afresh", *key)
            commit = commits.get(key)
            if commit and commit.offset > end:
                log.error(LOST_END, *key)
                commit = None
            reached = (epoch_of(commit), commit.offset) if commit else (-1, 0)
            yield Resumption(key[1], state, offset, *reached)

    def _load(self, partitions: Iterable[int]) -> dict[int, Snapshot]:
        """The newest complete snapshot of each partition that has one."""
        found = {}
        for partition, parts in self._read(partitions).items():
            self._stored[partition] = set(parts)
            for last in sorted(parts, reverse=True):
                keys = [
                    Key(self.log_id, last.offset, last.token, last.parts, n)
                    for n in range(last.parts)
                ]
                if all(key in parts for key in keys):
                    found[partition] = Snapshot(last.offset, b"".join(parts[key] for key in keys))
                    break
        return found

    def _read(self, partitions: Iterable[int]) -> dict[int, dict[Key, bytes]]:
        parts: dict[int, dict[Key, bytes]] = {partition: {} for partition in partitions}
        unread = set(parts)
        reader = consumer(
            self._settings, self._group, enable_partition_eof=True, fetch_wait_max_ms=10
        )
        try:
            reader.assign([TopicPartition(self._topic, n, OFFSET_BEGINNING) for n in unread])
            while unread:
                if (message := reader.poll(SILENCE_S)) is None:
                    raise BrokerError(f"no answer from {self._topic} in {SILENCE_S} s")
                partition, error = message.partition() or 0, message.error()
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise BrokerError(f"cannot read {self._topic}: {error.str()}")
                if error:
                    unread.discard(partition)
                    continue
                key = Key(*map(int, (message.key() or b"").split(b"/")))
                if value := message.value():
                    parts[partition][key] = value
                else:
                    parts[partition].pop(key, None)
        finally:
            reader.close()
        return parts

    def save(self, partition: int, snapshot: Snapshot) -> None:
        """Store it, and only then trim the log behind it."""
        starts = range(0, len(snapshot.packed), blocks.MAX_BLOCK_BYTES)
        token = time.time_ns()
        keys = [
            Key(self.log_id, snapshot.offset, token, len(starts), n) for n in range(len(starts))
        ]
        for key, start in zip(keys, starts, strict=True):
            part = snapshot.packed[start : start + blocks.MAX_BLOCK_BYTES]
            self._sender.send(self._topic, part, bytes(key), partition)
        # The sender leaves no gaps, so these deletions cannot arrive without the parts above.
        for key in list(self._stored[partition]):
            if key.log_id != self.log_id or key.offset < snapshot.offset:
                self._sender.send(self._topic, None, bytes(key), partition)
                self._stored[partition].remove(key)
        self._stored[partition].update(keys)
        self._sender.flush()
        try:
            self._cluster.trim(self._log_topic, partition, snapshot.offset)
        except BrokerError as error:
            log.warning("%s", error)
