"""Questions to the Kafka cluster about topics and offsets, and changes to its topics."""

import time
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from stream_ids.errors import BrokerError
from stream_ids.flows.record import source_id
from stream_ids.runtime.clients import connection
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics

TIMEOUT_S = 10
# Failures that waiting does not cure.
HOPELESS = {
    KafkaError._AUTHENTICATION: "refused the login; check the SASL user, password and mechanism",
    KafkaError._SSL: "failed the TLS handshake; check the certificates",
}

Partition = tuple[str, int]


class Cluster:
    """Every method raises `BrokerError` when Kafka does not answer or refuses."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._last_error: KafkaError | None = None
        settings.ssl_context()  # names a bad file more clearly than librdkafka does
        # Errors are raised with their cause, so the client's own log would only repeat them.
        config: dict[str, Any] = connection(settings) | {"error_cb": self._remember, "log_level": 0}
        self._admin = AdminClient(config)

    def _remember(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error

    def _result(self, future: Future, doing: str) -> Any:
        try:
            return future.result()
        except KafkaException as error:
            raise BrokerError(f"cannot {doing}: {error.args[0].str()}") from None

    def partition_counts(self) -> dict[str, int]:
        """Every topic that we may see. Asking for one by name could create it."""
        brokers = ",".join(self._settings.brokers)
        for timeout_s in (1, 2, TIMEOUT_S - 3):
            try:
                topics = self._admin.list_topics(timeout=timeout_s).topics
            except KafkaException as error:
                self._admin.poll(0)
                cause = self._last_error or error.args[0]
            else:
                self._admin.poll(0)
                self._last_error = None
                return {name: len(t.partitions) for name, t in topics.items() if t.partitions}
            if advice := HOPELESS.get(cause.code()):
                raise BrokerError(f"Kafka at {brokers} {advice} ({cause.str()})")
        raise BrokerError(
            f"cannot reach Kafka at {brokers}; check STREAM_IDS_BROKERS and "
            f"STREAM_IDS_SECURITY_PROTOCOL ({cause.str()})"
        )

    def create(self, wanted: Mapping[str, tuple[int, Mapping]]) -> None:
        """Create those of the topics that are missing, with the brokers' default replication."""
        if not self._create(wanted, validate_only=False):
            return
        deadline = time.monotonic() + TIMEOUT_S
        while not self._have_leaders(wanted):
            if time.monotonic() > deadline:
                raise BrokerError(f"Kafka created {', '.join(wanted)}, but does not serve them")
            time.sleep(0.1)

    def check_create(self, wanted: Mapping[str, tuple[int, Mapping]]) -> None:
        """Raise if `create` would, and change nothing."""
        self._create(wanted, validate_only=True)

    def _create(self, wanted: Mapping[str, tuple[int, Mapping]], validate_only: bool) -> bool:
        present = self.partition_counts()
        new = [
            NewTopic(name, partitions, config={key: str(value) for key, value in config.items()})
            for name, (partitions, config) in wanted.items()
            if name not in present
        ]
        if not new:
            return False
        futures = self._admin.create_topics(
            new, request_timeout=TIMEOUT_S, validate_only=validate_only
        )
        for name, future in futures.items():
            error = future.exception()
            if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                self._result(future, f"create the topic {name} (`stream-ids check` lists all)")
        return True

    def _have_leaders(self, topics: Collection[str]) -> bool:
        with suppress(BrokerError):
            return {topic for topic, _ in self.ends(self.partitions(topics))} == set(topics)
        return False

    def routed_partitions(self) -> int | None:
        """The partition count that the internal topics share; None before they exist."""
        counts = self.partition_counts()
        shared = {
            name: counts[name] for name in Topics(self._settings).copartitioned if name in counts
        }
        if len(set(shared.values())) > 1:
            listed = ", ".join(f"{name} has {count}" for name, count in shared.items())
            raise BrokerError(f"these topics must have the same number of partitions: {listed}")
        return next(iter(shared.values()), None)

    def source(self, topic: str) -> int:
        """The topic's `source` in positions. It changes if the topic is deleted and made again."""
        if self._settings.embedded_broker:
            return source_id(topic)
        futures = self._admin.describe_topics(TopicCollection([topic]), request_timeout=TIMEOUT_S)
        described = self._result(futures[topic], f"describe the topic {topic}")
        return source_id(f"{topic}/{described.topic_id}")

    def starts(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.earliest())

    def ends(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.latest())

    def _offsets(self, partitions: Iterable[Partition], spec: Any) -> dict[Partition, int]:
        if not (asked := {TopicPartition(*partition): spec for partition in partitions}):
            return {}
        futures = self._admin.list_offsets(
            asked, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=TIMEOUT_S
        )
        return {
            (at.topic, at.partition): self._result(future, f"list offsets of {at.topic}").offset
            for at, future in futures.items()
        }

    def committed(self, group: str, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """The group's offsets, for those partitions on which it has one."""
        if not (asked := [TopicPartition(*partition) for partition in partitions]):
            return {}
        futures = self._admin.list_consumer_group_offsets(
            [ConsumerGroupTopicPartitions(group, asked)], request_timeout=TIMEOUT_S
        )
        found = self._result(futures[group], f"read the offsets of the group {group}")
        return {
            (at.topic, at.partition): at.offset for at in found.topic_partitions if at.offset >= 0
        }

    def partitions(self, topics: Iterable[str]) -> list[Partition]:
        counts = self.partition_counts()
        return [(topic, number) for topic in topics for number in range(counts.get(topic, 0))]

    def lag(self, group: str, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """Messages that the group has yet to commit."""
        ends = self.ends(partitions)
        starts, done = self.starts(ends), self.committed(group, ends)
        return {at: max(0, end - max(starts[at], done.get(at, 0))) for at, end in ends.items()}

    def trim(self, topic: str, partition: int, before: int) -> None:
        if not self._settings.embedded_broker:
            cut = [TopicPartition(topic, partition, before)]
            for future in self._admin.delete_records(cut, request_timeout=TIMEOUT_S).values():
                self._result(future, f"delete delivered blocks from {topic}")
