"""Read the flow topics in time order, and notice what retention took before we read it."""

import logging
import time
from bisect import bisect
from collections.abc import Callable
from itertools import compress, count, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from stream_ids.errors import BrokerError
from stream_ids.flows.outcome import Reject
from stream_ids.runtime import merge
from stream_ids.runtime.clients import check_read, consumer, epoch_of
from stream_ids.runtime.cluster import Cluster, Partition, stamped
from stream_ids.runtime.flow_gaps import Gaps
from stream_ids.runtime.merge import Lane
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics

log = logging.getLogger(__name__)

# A batch costs several milliseconds whatever its size, so this trades latency for CPU.
GATHER_S = 0.14
IDLE_S = 0.5
# A larger fetch of long records overfills the lanes, and pausing one discards what was prefetched.
FETCH_MESSAGES = 1024
EXPIRED = "were deleted before they were read; raise the flow topic's retention or add workers"
REWOUND = (
    "are being given out again: the broker has lost the end of this partition, "
    "and with it any records there that were not yet read"
)


class FlowSource:
    """`on_lost(reject, count)` reports a range of messages that cannot be scored.

    `before_commit` must make durable everything that `take` has returned.
    """

    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        on_lost: Callable[[Reject, int], None],
        before_commit: Callable[[], None],
    ) -> None:
        self._cluster, self._group = cluster, Topics(settings).ingest_group
        self._on_lost, self._before_commit = on_lost, before_commit
        self._lanes: dict[Partition, Lane] = {}
        self._several_topics = len(settings.flow_topics) > 1
        self._committed: dict[Partition, tuple[int | None, int]] = {}  # offset, epoch
        self._unstarted: list[Partition] = []
        self._gaps, self._fruitless_s = Gaps(cluster), 0.0
        self._commit_failed = False
        self._consumer = consumer(
            settings,
            self._group,
            enable_partition_eof=True,
            # Small fetches keep the partitions abreast. A larger message still gets through.
            max_partition_fetch_bytes=131_072,
            queued_max_messages_kbytes=4096,
            # How soon a new flow topic, or a new partition of one, is found.
            topic_metadata_refresh_interval_ms=3000,
            partition_assignment_strategy="roundrobin",
        )
        self._consumer.subscribe(
            list(settings.flow_topics), on_assign=self._assigned, on_revoke=self._revoked
        )

    @property
    def partitions(self) -> list[Partition]:
        return list(self._lanes)

    @property
    def healthy(self) -> bool:
        return not (self._unstarted or self._commit_failed)

    def _assigned(self, _consumer: Any, partitions: list[TopicPartition]) -> None:
        self._lanes, self._unstarted = {}, [(at.topic, at.partition) for at in partitions]
        self._consumer.assign([])

    def _start(self) -> None:
        """Begin to fetch, outside `consume`, so that no call mixes two assignments' messages.

        Routing what an earlier one had fetched ahead would make the records before it look like
        repeats.
        """
        try:
            sources = {topic: self._cluster.source(topic) for topic in dict(self._unstarted)}
            commits = self._cluster.commits(self._group, self._unstarted, sources.values())
            starts = [
                commits.get(key) or TopicPartition(*key, OFFSET_BEGINNING)
                for key in self._unstarted
            ]
            self._consumer.assign(starts)
            self._consumer.resume(starts)  # librdkafka remembers a pause across assignments
            # Only a seek asks where the committed epoch ends now, and goes back there if need be.
            for commit in commits.values():
                self._consumer.seek(commit)
        except (BrokerError, KafkaException) as error:
            log.warning("Ingest is waiting: %s", error)
            self._consumer.assign([])
            return
        self._committed = {key: (at.offset, epoch_of(at)) for key, at in commits.items()}
        for key in self._unstarted:
            self._lanes[key] = Lane(sources[key[0]], key[1], *self._committed.get(key, ()))
        self._unstarted = []

    def _revoked(self, _consumer: Any, _partitions: list[TopicPartition]) -> None:
        self.commit()
        self._lanes, self._unstarted = {}, []
        self._gaps.clear()

    def take(self, limit: int) -> merge.Batch | None:
        """The next messages; None if nothing arrives within a moment."""
        started = time.monotonic()
        if self._idle():
            self.fetch(1, IDLE_S)
        self._gather(limit, time.monotonic() + GATHER_S)
        batch = merge.take(self._lanes.values(), limit)
        held_up = not batch and any(lane.values for lane in self._lanes.values())
        self._fruitless_s = self._fruitless_s + time.monotonic() - started if held_up else 0
        if self._fruitless_s > merge.PATIENCE_S:
            merge.stop_waiting(self._lanes.values())
        return batch

    def _gather(self, wanted: int, until_s: float) -> None:
        while not self._idle() and merge.ready(self._lanes.values()) < wanted:
            if self.fetch(FETCH_MESSAGES, max(0, until_s - time.monotonic())) < FETCH_MESSAGES:
                break

    def _idle(self) -> bool:
        return all(lane.caught_up and not lane.values for lane in self._lanes.values())

    def fetch(self, most: int, timeout_s: float) -> int:
        """Move messages into the lanes, and count them. This also keeps us in the group."""
        if self._unstarted:
            self._start()
        if messages := self._consumer.consume(most, timeout_s):
            self._sort(messages)
        for key, lane in self._lanes.items():
            if lane.should_pause(len(self._lanes)) != lane.paused:
                lane.paused = not lane.paused
                switch = self._consumer.pause if lane.paused else self._consumer.resume
                switch([TopicPartition(*key)])
        return len(messages)

    def _sort(self, messages: list[Message]) -> None:
        """An error or an end of partition stands between the messages, in order."""
        start = 0
        for place in compress(count(), map(Message.error, messages)):
            self._add_runs(messages[start:place])
            self._event(messages[place])
            start = place + 1
        self._add_runs(messages[start:])

    def _add_runs(self, messages: list[Message]) -> None:
        """Messages come in runs from one partition."""
        if not (size := len(messages)):
            return
        partitions = np.fromiter(map(Message.partition, messages), np.int64, size)
        offsets = np.fromiter(map(Message.offset, messages), np.int64, size)
        breaks = (partitions[1:] != partitions[:-1]) | (offsets[1:] <= offsets[:-1])
        if self._several_topics:
            topics = np.fromiter(map(Message.topic, messages), object, size)
            breaks |= topics[1:] != topics[:-1]
        for start, stop in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), size]):
            while start < stop:
                # Epochs rise within a run.
                end = bisect(messages, epoch_of(messages[start]), start + 1, stop, key=epoch_of)
                self._add(messages[start:end], offsets[start:end])
                start = end

    def _add(self, run: list[Message], offsets: np.ndarray) -> None:
        key = _partition(run[0])
        if key not in self._lanes:
            return
        lane = self._advance(key, offsets)
        times_ms = np.fromiter(map(itemgetter(1), map(Message.timestamp, run)), np.int64, len(run))
        # A stamp from the future would hold its partition back until all the others caught up.
        np.minimum(times_ms, int(time.time() * 1000), out=times_ms)
        lane.add(list(map(Message.value, run)), offsets, times_ms, epoch_of(run[0]))

    def _advance(self, key: Partition, offsets: np.ndarray) -> Lane:
        """The lane, checked against the offsets with which the partition goes on."""
        lane = self._lanes[key]
        first, expected = int(offsets[0]), lane.next_offset
        if expected is None and first:
            log.warning("Reading %s[%d] from offset %d; what came before is deleted", *key, first)
        elif expected is not None and first < expected:
            if self._cluster.source(key[0]) != lane.source:
                raise BrokerError(f"the topic {key[0]} was deleted and made again; restart")
            self._lose(key, first, expected, "rewound", REWOUND)
        self._gaps.note(key, first if expected is None else expected, offsets)
        return lane

    def _lose(self, key: Partition, first: int, stop: int, reason: str, why: str) -> None:
        detail = f"offsets {first} to {stop - 1} {why}"
        log.error("%s[%d]: %s", *key, detail)
        self._on_lost(Reject(reason, detail, self._lanes[key].source, key[1], first), stop - first)

    def _event(self, message: Message) -> None:
        error = message.error()
        assert error
        if error.code() == KafkaError._PARTITION_EOF:
            if (key := _partition(message)) in self._lanes:
                end = message.offset() or 0
                lane = self._advance(key, np.array([end]))
                lane.caught_up, lane.next_offset = True, end
        elif error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            log.warning("Waiting for the flow topic %s, which does not exist yet", message.topic())
        else:
            check_read(error, "the flow topic")

    def commit(self) -> None:
        """Record that everything returned by `take` is dealt with."""
        passed = {key: (lane.passed_offset, lane.passed_epoch) for key, lane in self._lanes.items()}
        offsets = [
            stamped(key, offset, self._lanes[key].source, epoch)
            for key, (offset, epoch) in passed.items()
            if offset is not None and (offset, epoch) != self._committed.get(key)
        ]
        try:
            for key, first, stop in self._gaps.expired():
                self._lose(key, first, stop, "expired", EXPIRED)
        except BrokerError as error:
            return self._postpone(error)
        self._before_commit()
        try:
            if offsets:
                self._consumer.commit(offsets=offsets, asynchronous=False)
        except KafkaException as error:
            return self._postpone(error.args[0].str())
        self._committed, self._commit_failed = passed, False
        return None

    def _postpone(self, cause: object) -> None:
        """At worst the records are read again, and enrich drops the repeats."""
        self._commit_failed = True
        log.warning("Could not commit flow offsets: %s", cause)

    def close(self) -> None:
        self.commit()
        self._consumer.close()


def _partition(message: Message) -> Partition:
    return message.topic() or "", message.partition() or 0
