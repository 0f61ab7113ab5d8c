"""Snapshots of the state that is built from a topic's partitions, on a compacted topic.

A snapshot is written only once everything before its offset is delivered, and the state is a
function of that topic alone. So any complete snapshot is right, whoever wrote it, and a
writer deletes only those older than its own.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import zstandard
from confluent_kafka import KafkaError, TopicPartition

from stream_ids.errors import BrokerError
from stream_ids.runtime import blocks
from stream_ids.runtime.clients import Sender, consumer
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics

SILENCE_S = 30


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


class Snapshots:
    def __init__(self, settings: Settings, sender: Sender, topic: str, log_id: int) -> None:
        """`log_id` is the `Cluster.source` of the topic whose offsets the snapshots name."""
        self._settings, self._sender, self._log_id = settings, sender, log_id
        self._topic = topic
        self._stored: dict[int, set[Key]] = defaultdict(set)

    def load(self, partitions: Iterable[int]) -> dict[int, Snapshot]:
        """The newest complete snapshot of each partition that has one."""
        found = {}
        for partition, parts in self._read(partitions).items():
            self._stored[partition] = set(parts)
            for last in sorted(parts, reverse=True):
                keys = [
                    Key(self._log_id, last.offset, last.token, last.parts, n)
                    for n in range(last.parts)
                ]
                if all(key in parts for key in keys):
                    found[partition] = Snapshot(last.offset, b"".join(parts[key] for key in keys))
                    break
        return found

    def _read(self, partitions: Iterable[int]) -> dict[int, dict[Key, bytes]]:
        parts: dict[int, dict[Key, bytes]] = {partition: {} for partition in partitions}
        unread = set(parts)
        group = Topics(self._settings).enrich_group
        reader = consumer(self._settings, group, enable_partition_eof=True, fetch_wait_max_ms=10)
        try:
            reader.assign([TopicPartition(self._topic, partition, -2) for partition in unread])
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
        starts = range(0, len(snapshot.packed), blocks.MAX_BLOCK_BYTES)
        token = time.time_ns()
        keys = [
            Key(self._log_id, snapshot.offset, token, len(starts), n) for n in range(len(starts))
        ]
        for key, start in zip(keys, starts, strict=True):
            part = snapshot.packed[start : start + blocks.MAX_BLOCK_BYTES]
            self._sender.send(self._topic, part, bytes(key), partition)
        # The sender leaves no gaps, so these deletions cannot arrive without the parts above.
        for key in list(self._stored[partition]):
            if key.log_id != self._log_id or key.offset < snapshot.offset:
                self._sender.send(self._topic, None, bytes(key), partition)
                self._stored[partition].remove(key)
        self._stored[partition].update(keys)
