"""Copy the incident topic to Redis. While Redis is away, the topic is the queue."""

import logging

import msgspec
from confluent_kafka import OFFSET_BEGINNING, KafkaException, Message, TopicPartition
from redis import RedisError

from stream_ids.alerts.exports import read_incident
from stream_ids.alerts.messages import Incident
from stream_ids.errors import SettingsError
from stream_ids.runtime.clients import consumer
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.stage import Every, Stage
from stream_ids.runtime.store.incidents import IncidentStore
from stream_ids.runtime.topics import Topics

log = logging.getLogger(__name__)

BATCH = 500
WAIT_S = 0.5
RETRY_S = 1
TIDY_EVERY_S = 15


class IncidentView(Stage):
    def __init__(self, settings: Settings) -> None:
        super().__init__("incident view")
        self._store = IncidentStore(settings)
        self._tidy, self._may_log = Every(TIDY_EVERY_S), Every(60)
        group = f"{Topics(settings).incident_group}-view"
        self._consumer = consumer(
            settings,
            group,
        )
        self._consumer.subscribe([settings.incident_topic])

    def step(self) -> None:
        self.beat()
        messages = [m for m in self._consumer.consume(BATCH, WAIT_S) if not m.error()]
        if not messages and not (self._tidy.due() and self._consumer.assignment()):
            return
        try:
            self._copy(messages)
        except KafkaException as error:
            log.warning("Copying incidents to Redis: %s", error.args[0].str())

    def _copy(self, messages: list[Message]) -> None:
        incidents = self._read([message.value() or b"" for message in messages])
        while not self.stopping.is_set():
            try:
                self._store.save(incidents)
                if not self._refill() and messages:
                    ends = {
                        (m.topic() or "", m.partition() or 0): m.offset() or 0 for m in messages
                    }
                    offsets = [TopicPartition(*at, offset + 1) for at, offset in ends.items()]
                    self._consumer.commit(offsets=offsets, asynchronous=False)
                return
            except (RedisError, SettingsError) as error:
                if self._may_log.due():
                    log.warning("Incidents will reach the console once Redis is back: %s", error)
                self.beat()
                self.stopping.wait(RETRY_S)

    def _read(self, values: list[bytes]) -> list[Incident]:
        incidents = []
        for value in values:
            try:
                incidents.append(read_incident(value))
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                if self._may_log.due():
                    log.warning("Skipping a message on the incident topic: %s", error)
        return incidents

    def _refill(self) -> bool:
        """Start again from the oldest message if Redis has lost its data."""
        redis, emptied = self._store.redis, False
        for at in self._consumer.assignment():
            if not redis.sismember(name := self._store.key("view"), at.partition):
                # Committed first, so that a crash from here on leaves no gap.
                start = [TopicPartition(at.topic, at.partition, 0)]
                self._consumer.commit(offsets=start, asynchronous=False)
                self._consumer.seek(TopicPartition(at.topic, at.partition, OFFSET_BEGINNING))
                redis.sadd(name, at.partition)
                emptied = True
        return emptied

    def close(self) -> None:
        self._consumer.close()
