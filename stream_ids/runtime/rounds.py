"""Gather the routed topic's blocks into rounds, each of which becomes one feature block.

A feature block costs several milliseconds whatever its size, so rounds should be few and full.
"""

import time
from collections import deque
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, Message

from stream_ids.errors import BrokerError
from stream_ids.runtime import blocks
from stream_ids.runtime.clients import check_read, epoch_of

# Ingest writes to all partitions at once, so its blocks come within this time of each other.
GATHER_S = 0.005
# Rows that were forwarded, or come from a backlog, are late already. They wait for company.
HOLD_S, BACKLOG_S = 0.25, 1.0
MAX_BLOCKS = 256
MAX_BYTES = 8 << 20  # a table's rows may be wide


class Displaced(Exception):
    """Another worker has trimmed what we were reading, so ours is no longer the newest state."""


class Entry(NamedTuple):
    partition: int
    epoch: int
    offset: int
    size: int  # in bytes
    block: blocks.Routed
    read_s: float

    @property
    def ingested_rows(self) -> int:
        """Forwarded rows only take the place of those that pairing sends away."""
        block = self.block
        return 0 if isinstance(block, blocks.Tick) or block.forwarded_from else block.rows.shape[0]

    @property
    def can_wait(self) -> bool:
        block = self.block
        if isinstance(block, blocks.Tick) or time.monotonic() - self.read_s >= HOLD_S:
            return False
        return bool(block.forwarded_from) or 0 < block.published_s < block.received_s - BACKLOG_S


class Rounds:
    """For one assignment of `consumer`."""

    def __init__(self, consumer: Consumer, topic: str, max_rows: int) -> None:
        self._consumer, self._topic, self._max_rows = consumer, topic, max_rows
        self._held: deque[Entry] = deque()

    def next(self, wait_s: float) -> list[Entry]:
        """Blocks in the order of reading; none if nothing is due within about `wait_s`."""
        held = self._held
        rows, size = sum(entry.ingested_rows for entry in held), sum(entry.size for entry in held)
        due = not all(entry.can_wait for entry in held)
        until_s = time.monotonic() + (GATHER_S if due else wait_s)
        while rows < self._max_rows and size < MAX_BYTES and len(held) < MAX_BLOCKS:
            if (message := self._consumer.poll(max(0, until_s - time.monotonic()))) is None:
                if not due:
                    return []
                break
            if entry := self._read(message):
                held.append(entry)
                rows, size = rows + entry.ingested_rows, size + entry.size
                if not (due or entry.can_wait):
                    due, until_s = True, time.monotonic() + GATHER_S
        overflows = rows > self._max_rows and len(held) > 1
        return [held.popleft() for _ in range(len(held) - overflows)]

    def _read(self, message: Message) -> Entry | None:
        if error := message.error():
            if error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise Displaced
            check_read(error, self._topic)
            return None
        partition, offset = message.partition() or 0, message.offset() or 0
        value = message.value() or b""
        try:
            block = blocks.decode(value, blocks.Routed)
        except BrokerError as bad:
            raise BrokerError(f"{self._topic}[{partition}] at offset {offset}: {bad}") from None
        return Entry(partition, epoch_of(message), offset, len(value), block, time.monotonic())
