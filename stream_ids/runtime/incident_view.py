"""Copy the incident topic to Redis. While Redis is away, the topic is the queue."""

import logging
from typing import Any

import msgspec
from confluent_kafka import Message, TopicPartition
from redis import RedisError

from stream_ids.alerts.exports import read_incident
from stream_ids.alerts.messages import Incident
from stream_ids.errors import SettingsError
from stream_ids.runtime.clients import check_read, consumer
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
        self._topic = settings.incident_topic
        self._copied: dict[int, int | None] = {}  # by assigned partition: where we are reading
        self._consumer = consumer(settings, Topics(settings).view_group)
        self._consumer.subscribe([self._topic], on_assign=self._assigned)

    def _assigned(self, _consumer: Any, partitions: list[TopicPartition]) -> None:
        self._copied = {at.partition: None for at in partitions}

    def step(self) -> None:
        self.beat()
        messages = self._consumer.consume(BATCH, WAIT_S)
        for error in filter(None, map(Message.error, messages)):
            check_read(error, self._topic)
        if not self._copied or not (messages or self._tidy.due()):
            return
        while not self.stopping.is_set():
            try:
                self._copy([message for message in messages if not message.error()])
                return
            except (RedisError, SettingsError) as failure:
                if self._may_log.due():
                    log.warning("Incidents will reach the console once Redis is back: %s", failure)
                self.beat()
                self.stopping.wait(RETRY_S)

    def _copy(self, messages: list[Message]) -> None:
        """The offsets are kept in Redis, so that they go back whenever its data does."""
        redis, name = self._store.redis, self._store.key("view-offsets")
        found = redis.hmget(name, list(self._copied))
        stored = {
            partition: int(at or 0) for partition, at in zip(self._copied, found, strict=True)
        }
        if stored != self._copied:
            self._consumer.assign([TopicPartition(self._topic, *at) for at in stored.items()])
            self._copied = dict(stored)
            return
        self._store.save(self._read([message.value() or b"" for message in messages]))
        if ends := {each.partition() or 0: (each.offset() or 0) + 1 for each in messages}:
            redis.hset(name, mapping=ends)
            self._copied |= ends

    def _read(self, values: list[bytes]) -> list[Incident]:
        incidents = []
        for value in values:
            try:
                incidents.append(read_incident(value))
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                if self._may_log.due():
                    log.warning("Skipping a message on the incident topic: %s", error)
        return incidents

    def close(self) -> None:
        self._consumer.close()
