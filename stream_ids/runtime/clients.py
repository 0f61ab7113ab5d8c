"""confluent-kafka producers and consumers, configured in one place."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, repeat
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from stream_ids.errors import BrokerError
from stream_ids.runtime.settings import Settings

log = logging.getLogger("librdkafka")

FLUSH_AT_MESSAGES = 30_000
BURST_MESSAGES = 10_000
REFUSED = {KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED}


def connection(settings: Settings, quiet: bool = False) -> dict[str, Any]:
    """`quiet` is for a client whose errors are raised with their cause, and need no log line."""
    return settings.librdkafka_options() | {
        "bootstrap.servers": ",".join(settings.brokers),
        "client.id": settings.app_id,
        "allow.auto.create.topics": False,
        "enable.metrics.push": False,
        "socket.nagle.disable": True,
        "reconnect.backoff.max.ms": 2000,
        "logger": log,
        "log_level": 0 if quiet else 3,
    }


def consumer(settings: Settings, group: str, quiet: bool = False, **extra: Any) -> Consumer:
    """A consumer that commits only when told to, and prefetches a bounded amount."""
    return Consumer(
        connection(settings, quiet)
        | {
            "group.id": group,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "earliest",
            "session.timeout.ms": int(settings.session_timeout_s * 1000),
            "heartbeat.interval.ms": 1000,
            "fetch.queue.backoff.ms": 20,
            # The embedded broker holds an empty fetch for the whole wait, even when data arrives.
            "fetch.wait.max.ms": 50 if settings.embedded_broker else 500,
            "queued.max.messages.kbytes": 8192,
            "fetch.max.bytes": 1_048_576,
        }
        | {name.replace("_", "."): value for name, value in extra.items()}
    )


def check_read(error: KafkaError, topic: str) -> None:
    """Raise if a consumer's error will not pass by itself, and log it if it may."""
    if error.fatal() or error.code() in REFUSED:
        raise BrokerError(f"cannot read {topic}: {error.str()}")
    log.warning("Reading %s: %s", topic, error.str())


def epoch_of(at: Message | TopicPartition) -> int:
    """The leader epoch of a message or a commit; -1 if the broker gives none."""
    epoch = at.leader_epoch if isinstance(at, TopicPartition) else at.leader_epoch()
    return -1 if epoch is None else epoch


class Sender:
    """A producer that retries for ever, keeps order without gaps, and knows what failed.

    Nothing counts as sent until `flush` has returned.
    """

    def __init__(self, settings: Settings, **extra: Any) -> None:
        self._failure = ""
        self._producer = Producer(
            connection(settings)
            | {
                "enable.idempotence": True,
                "enable.gapless.guarantee": True,
                "message.timeout.ms": 0,
                "compression.type": "lz4",
                "linger.ms": 5,
                "partitioner": "murmur2_random",
                "delivery.report.only.error": True,
                "on_delivery": self._undelivered,
            }
            | {name.replace("_", "."): value for name, value in extra.items()}
        )

    def _undelivered(self, error: KafkaError, message: Message) -> None:
        self._failure = (
            self._failure or f"Kafka refused a write to {message.topic()}: {error.str()}"
        )

    def send(
        self, topic: str, value: bytes | None, key: bytes | None = None, partition: int = -1
    ) -> None:
        with self._producing(topic):
            self._producer.produce(topic, value, key, partition)

    def send_all(self, topic: str, values: Iterable[bytes], keys: Sequence[bytes | None]) -> None:
        # `map` keeps the loop in C.
        sends = map(self._producer.produce, repeat(topic), values, keys)
        for _ in range(0, len(keys), BURST_MESSAGES):
            with self._producing(topic):
                deque(islice(sends, BURST_MESSAGES), 0)

    @contextmanager
    def _producing(self, topic: str) -> Iterator[None]:
        if len(self._producer) > FLUSH_AT_MESSAGES:
            self.flush()
        try:
            yield
        except KafkaException as error:
            self.flush()  # an earlier write's failure is the likelier cause
            raise BrokerError(f"Kafka refused a write to {topic}: {error.args[0].str()}") from None

    def flush(self) -> None:
        """Return once everything sent is on the brokers, or raise `BrokerError`."""
        try:
            while self._producer.flush(1.0) and not self._failure:
                pass
        except KafkaException as error:
            self._failure = self._failure or f"Kafka refused a write: {error.args[0].str()}"
        except SystemError:
            # confluent-kafka loses a fatal error's exception if another callback follows it.
            self._failure = self._failure or "Kafka refused a write; the line before says why"
        if self._failure:
            raise BrokerError(self._failure)
