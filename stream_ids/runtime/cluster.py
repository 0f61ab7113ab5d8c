"""Questions to the Kafka cluster about topics and offsets, and changes to its topics."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from stream_ids.errors import BrokerError
from stream_ids.flows.record import source_id
from stream_ids.runtime.clients import connection, consumer
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics

TIMEOUT_S = 10
# Failures that waiting does not cure.
HOPELESS = {
    KafkaError._AUTHENTICATION: "refused the login; check the SASL user, password and mechanism",
    KafkaError._SSL: "failed the TLS handshake; check the certificates",
}
# A new or restarted broker says these for a moment.
NO_COORDINATOR_YET = {
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
}

# The low bits of a position's `source` hold the leader epoch under which the message was written.
# A broker that loses the end of a partition gives those offsets out again, but in a later epoch.
EPOCHS = 1 << 24

Partition = tuple[str, int]
# By topic: its partition count and configuration.
Wanted = Mapping[str, tuple[int, Mapping]]


def stamped(partition: Partition, offset: int, source: int, epoch: int = -1) -> TopicPartition:
    """An offset to commit, which names the topic by more than its name."""
    return TopicPartition(*partition, offset, str(source), epoch)


class Cluster:
    """Every method raises `BrokerError` when Kafka does not answer or refuses."""

    def __init__(self, settings: Settings) -> None:
        settings.ssl_context()  # names a bad file more clearly than librdkafka does
        self._settings = settings
        self._readers: dict[str, Consumer] = {}  # they never join their groups
        self._reading = threading.Lock()
        self._topic_names: dict[int, str] = {}
        self._connect()

    def _connect(self) -> None:
        errors: list[KafkaError] = []
        options = connection(self._settings, quiet=True)
        options["error_cb"] = errors.append
        self._client = AdminClient(options), errors

    def _admin(self) -> tuple[AdminClient, list[KafkaError]]:
        """After a failure, a new client, since the old one keeps its stale view of the brokers."""
        admin, errors = self._client
        admin.poll(0)
        if errors:
            self._connect()
        return self._client

    def _ask(self, doing: str, request: Callable, *args: Any, **options: Any) -> dict:
        """The results of one of `AdminClient`'s requests."""
        admin, errors = self._admin()
        results = {}
        for key, future in request(admin, *args, request_timeout=TIMEOUT_S, **options).items():
            try:
                results[key] = future.result()
            except KafkaException as failure:
                errors.append(error := failure.args[0])
                if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    name = getattr(key, "topic", key)
                    raise BrokerError(f"cannot {doing} {name}: {error.str()}") from None
        return results

    def partition_counts(self) -> dict[str, int]:
        """Every topic that we may see. Asking for one by name could create it."""
        brokers, (admin, errors) = ",".join(self._settings.brokers), self._admin()
        for timeout_s in (1, 2, TIMEOUT_S - 3):
            try:
                topics = admin.list_topics(timeout=timeout_s).topics
                return {name: len(t.partitions) for name, t in topics.items() if t.partitions}
            except KafkaException as failure:
                admin.poll(0)
                causes = [e for e in errors if e.code() != KafkaError._ALL_BROKERS_DOWN]
                cause = causes[-1] if causes else failure.args[0]
            if advice := HOPELESS.get(cause.code()):
                raise BrokerError(f"Kafka at {brokers} {advice} ({cause.str()})")
            if cause.code() in (KafkaError._TRANSPORT, KafkaError._RESOLVE) and timeout_s > 1:
                break  # a refusal, as opposed to slowness
        raise BrokerError(
            f"cannot reach Kafka at {brokers}; check STREAM_IDS_BROKERS and "
            f"STREAM_IDS_SECURITY_PROTOCOL ({cause.str()})"
        )

    def create(self, wanted: Wanted, rehearse: bool = False) -> None:
        """Create those of the topics that are missing, with the brokers' default replication."""
        present = self.partition_counts()
        new = [
            NewTopic(name, partitions, config={key: str(value) for key, value in config.items()})
            for name, (partitions, config) in wanted.items()
            if name not in present
        ]
        if new:
            self._ask("create the topic", AdminClient.create_topics, new, validate_only=rehearse)
        deadline = time.monotonic() + 3 * TIMEOUT_S
        while new and not rehearse and not self._have_leaders(wanted):
            if time.monotonic() > deadline:
                raise BrokerError(f"Kafka created {', '.join(wanted)}, but does not serve them")
            time.sleep(0.1)

    def _have_leaders(self, topics: Collection[str]) -> bool:
        with suppress(BrokerError):
            return {topic for topic, _ in self.ends(self.partitions(topics))} == set(topics)
        return False

    def routed_partitions(self) -> int | None:
        """The partition count that the internal topics share; None before they exist."""
        counts, names = self.partition_counts(), Topics(self._settings).copartitioned
        shared = {name: counts[name] for name in names if name in counts}
        if len(set(shared.values())) > 1:
            listed = ", ".join(f"{name} has {count}" for name, count in shared.items())
            raise BrokerError(f"these topics must have the same number of partitions: {listed}")
        return next(iter(shared.values()), None)

    def source(self, topic: str) -> int:
        """The topic's `source` in epoch 0. It changes if the topic is deleted and made again."""
        name = topic
        if not self._settings.embedded_broker:
            found = self._ask("describe", AdminClient.describe_topics, TopicCollection([topic]))
            name = f"{topic}/{found[topic].topic_id}"
        source = source_id(name) & -EPOCHS
        self._topic_names[source] = topic
        return source

    def topic_names(self, sources: Collection[int]) -> dict[int, str]:
        """For those whose topic can be found. This one never raises."""
        known = self._topic_names
        if any(source & -EPOCHS not in known for source in sources):
            with suppress(BrokerError):  # another worker read them
                for topic in self.partition_counts().keys() & self._settings.flow_topics:
                    self.source(topic)
        return {source: name for source in sources if (name := known.get(source & -EPOCHS))}

    def starts(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.earliest())

    def ends(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.latest())

    def _offsets(self, partitions: Iterable[Partition], spec: Any) -> dict[Partition, int]:
        if not (asked := {TopicPartition(*partition): spec for partition in partitions}):
            return {}
        level = IsolationLevel.READ_COMMITTED
        found = self._ask("list offsets of", AdminClient.list_offsets, asked, isolation_level=level)
        return {(at.topic, at.partition): result.offset for at, result in found.items()}

    def committed(
        self, group: str, partitions: Iterable[Partition], sources: Collection[int] = ()
    ) -> dict[Partition, int]:
        """The offsets of `commits`."""
        return {key: at.offset for key, at in self.commits(group, partitions, sources).items()}

    def commits(
        self, group: str, partitions: Iterable[Partition], sources: Collection[int] = ()
    ) -> dict[Partition, TopicPartition]:
        """The group's last commit, for those partitions on which it has one.

        With `sources`, those that `stamped` for another topic of the same name are left out.
        """
        if not (asked := [TopicPartition(*partition) for partition in partitions]):
            return {}
        return {
            (at.topic, at.partition): at
            for at in self._read_commits(group, asked)
            if at.offset >= 0
            and not (sources and at.metadata and at.metadata not in map(str, sources))
        }

    def _read_commits(self, group: str, asked: list[TopicPartition]) -> list[TopicPartition]:
        """The admin client's form of this request may hang for good after a broker restart."""
        deadline = time.monotonic() + TIMEOUT_S
        with self._reading:
            while True:
                try:
                    if group not in self._readers:
                        self._readers[group] = consumer(self._settings, group, quiet=True)
                    while self._readers[group].poll(0):
                        pass  # errors, which would pile up
                    return self._readers[group].committed(asked, timeout=TIMEOUT_S)
                except KafkaException as failure:
                    error = failure.args[0]
                if error.code() not in NO_COORDINATOR_YET or time.monotonic() > deadline:
                    raise BrokerError(f"cannot read the offsets of {group}: {error.str()}")
                time.sleep(0.2)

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
            self._ask("delete delivered blocks from", AdminClient.delete_records, cut)
