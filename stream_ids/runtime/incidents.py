"""Group the evidence topic into incidents. Its one partition makes one worker the owner.

The snapshot says where to replay from. The committed offset says how far an earlier owner had
got: nothing is published short of it, as that would replace an incident with an older state.
"""

import logging
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from stream_ids.alerts.exports import incident_json
from stream_ids.alerts.messages import Incident
from stream_ids.errors import BrokerError
from stream_ids.models.model import Model
from stream_ids.pipeline.announcer import Announcer
from stream_ids.runtime import blocks
from stream_ids.runtime.clients import Sender, check_read, consumer
from stream_ids.runtime.cluster import Cluster, stamped
from stream_ids.runtime.evidence import EvidenceBlock
from stream_ids.runtime.incident_view import IncidentView
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.snapshots import Snapshot, Snapshots
from stream_ids.runtime.stage import Every, Stage
from stream_ids.runtime.topics import Topics

log = logging.getLogger(__name__)

ROUND_S = 1
WAIT_S = 0.5
BLOCKS_A_STEP = 16
LAST_STEPS = 20
# Whichever comes first.
SNAPSHOT_EVERY_BYTES, SNAPSHOT_EVERY_S = 256 << 20, 300
# After a restart the flows that piled up meanwhile need this long to become evidence.
GRACE_S = 60


def incident_stages(
    settings: Settings, cluster: Cluster, model: Callable[[], Model]
) -> list[Stage]:
    """For every worker. `model` gives the one in use, which explains the incidents."""
    views = [IncidentView(settings)] if settings.redis_url else []
    return [Incidents(settings, cluster, model), *views]


class Incidents(Stage):
    def __init__(self, settings: Settings, cluster: Cluster, model: Callable[[], Model]) -> None:
        super().__init__("incidents")
        self._settings, self._cluster, self._model = settings, cluster, model
        self._topics, self._sender = Topics(settings), Sender(settings)
        self._round = Every(ROUND_S)
        self._announcer: Announcer | None = None
        self._assigned = self._caught_up = False
        self._offset = self._committed = self._unsaved_bytes = 0
        self._opened_s = self._saved_s = self._written_s = 0.0
        self._consumer = consumer(
            settings,
            self._topics.incident_group,
            auto_offset_reset="error",
            enable_partition_eof=True,
        )
        self._consumer.subscribe(
            [self._topics.evidence], on_assign=self._take_over, on_revoke=self._let_go
        )

    def _take_over(self, _consumer: Any, partitions: list[TopicPartition]) -> None:
        self._assigned = any(at.partition == 0 for at in partitions)
        # `_open` assigns the partition, once it knows the offset.
        self._consumer.assign([])

    def _let_go(self, _consumer: Any, _partitions: list[TopicPartition]) -> None:
        self._assigned, self._announcer = False, None

    def _open(self) -> None:
        topics, announcer = self._topics, Announcer()
        self._snapshots = Snapshots(
            self._settings,
            self._cluster,
            self._sender,
            log_topic=topics.evidence,
            group=topics.incident_group,
            topic=topics.incident_state,
        )
        ((_, state, self._offset, _, self._committed),) = self._snapshots.resume([0])
        if state:
            announcer.restore(state)
        self._consumer.assign([TopicPartition(topics.evidence, 0, self._offset)])
        self._announcer, self._caught_up, self._unsaved_bytes = announcer, False, 0
        self._opened_s = self._saved_s = time.monotonic()
        log.info("Grouping incidents")

    def step(self) -> None:
        if self._announcer or not self._assigned:
            self.beat()
        else:
            try:
                self._open()
            except BrokerError as error:
                log.warning("Cannot restore the open incidents yet: %s", error)
        for message in self._consumer.consume(BLOCKS_A_STEP, WAIT_S):
            if self._announcer:
                self._apply(self._announcer, message)
        if self._announcer and self._offset >= self._committed and self._round.due():
            self._publish(self._announcer.due(self._model(), time.time(), self._close_before_s()))
            self._commit()
            overdue = time.monotonic() - self._saved_s > SNAPSHOT_EVERY_S
            if self._unsaved_bytes > (0 if overdue else SNAPSHOT_EVERY_BYTES):
                self._save(self._announcer)

    def _apply(self, announcer: Announcer, message: Message) -> None:
        if error := message.error():
            if error.code() == KafkaError._PARTITION_EOF:
                self._caught_up = True
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                self._announcer = None  # another owner has saved a later state, and trimmed
            else:
                check_read(error, self._topics.evidence)
            return
        value, offset = message.value() or b"", message.offset() or 0
        try:
            block = blocks.decode(value, EvidenceBlock)
        except BrokerError as error:
            raise BrokerError(f"{self._topics.evidence} at offset {offset}: {error}") from None
        self._written_s = message.timestamp()[1] / 1000
        retired = announcer.add(block.evidence, block.routed_id, self._written_s)
        self._offset, self._caught_up = offset + 1, False
        self._unsaved_bytes += len(value)
        if self._offset == self._committed:
            announcer.resume()
        elif self._offset > self._committed:
            self._publish(announcer.last_word(retired, self._model()))

    def _close_before_s(self) -> float:
        """While there is a backlog, the clock is that of the evidence."""
        idle_s = self._settings.incident_idle_s
        if time.monotonic() - self._opened_s < min(idle_s, GRACE_S):
            return 0
        return (time.time() if self._caught_up else self._written_s) - idle_s

    def _publish(self, incidents: list[Incident]) -> None:
        for incident in incidents:
            value = incident_json(incident, self._settings.incident_format)
            self._sender.send(self._settings.incident_topic, value, incident.incident_id.encode())
            self._unsaved_bytes += len(value)

    def _commit(self) -> None:
        self._sender.flush()
        if self._offset > self._committed:
            try:
                at = stamped((self._topics.evidence, 0), self._offset, self._snapshots.log_id)
                self._consumer.commit(offsets=[at], asynchronous=False)
                self._committed = self._offset
            except KafkaException as error:
                log.warning("Could not commit %s: %s", at.topic, error.args[0].str())

    def _save(self, announcer: Announcer) -> None:
        self._snapshots.save(0, Snapshot.of(self._offset, announcer.state()))
        self._saved_s, self._unsaved_bytes = time.monotonic(), 0

    def close(self) -> None:
        """Takes in the evidence that has arrived, and holds nothing back any longer."""
        for _ in range(LAST_STEPS):
            if not self._announcer:
                break
            self.step()
            if self._caught_up:
                break
        if self._announcer and self._offset >= self._committed:
            while incidents := self._announcer.due(self._model(), time.time(), 0, hurry=True):
                self._publish(incidents)
                self.beat()
            self._commit()
            if self._unsaved_bytes:
                self._save(self._announcer)
        self._consumer.close()
