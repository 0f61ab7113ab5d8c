"""Learn from the topic of labelled flows, and leave the result in the registry as a candidate."""

import logging
import time
from contextlib import suppress

import numpy as np
from confluent_kafka import KafkaException, Message
from redis import RedisError

from stream_ids.errors import ModelError, SettingsError
from stream_ids.flows.outcome import LABEL
from stream_ids.flows.record import POSITION, Flows
from stream_ids.models.ensemble import as_ensemble
from stream_ids.models.update import update
from stream_ids.pipeline.enrich import Enricher
from stream_ids.pipeline.labelled_messages import LabelledMessages
from stream_ids.pipeline.score import rejects_for
from stream_ids.runtime.clients import Sender, check_read, consumer
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.live_model import LiveModel
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.rejects import RejectOutlet
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.stage import Stage
from stream_ids.runtime.store.models import ModelRegistry
from stream_ids.runtime.topics import Topics

log = logging.getLogger(__name__)

FETCH_MESSAGES = 4096
MAX_ROWS = 50_000
HOLD_OUT_ONE_IN = 5
MAX_HELD_OUT_ROWS = 2000
RETRY_S = 5


class Learner(Stage):
    """Commits once the candidate is stored, so a crash may repeat rows but never loses them."""

    def __init__(
        self, settings: Settings, topic: str, cluster: Cluster, model: LiveModel, metrics: Metrics
    ) -> None:
        super().__init__("learner")
        self._settings, self._model, self._registry = settings, model, ModelRegistry(settings)
        self._decoder = LabelledMessages(model.configured, settings.field_map)
        self._source, self._sender = cluster.source(topic), Sender(settings)
        self._rejects = RejectOutlet(settings, cluster, self._sender, metrics)
        self._consumer = consumer(
            settings, Topics(settings).label_group, enable_auto_offset_store=True
        )
        self._consumer.subscribe([topic])
        self._topic = topic
        self._enricher, self._gathered = Enricher(), list[Flows]()
        self._due_at: float | None = None

    def step(self) -> None:
        if sum(map(len, self._gathered)) < MAX_ROWS:
            self._read()
            if self._due_at is None or time.monotonic() < self._due_at:
                return
        self._gather(self._enricher.finish())
        try:
            self._learn(Flows.concat(self._gathered))
        except (RedisError, SettingsError) as error:
            log.warning("Cannot store a candidate model yet: %s", error)
            self.stopping.wait(RETRY_S)
            return
        self._gathered, self._due_at = [], None
        self._sender.flush()
        with suppress(KafkaException):
            self._consumer.commit(asynchronous=False)

    def _read(self) -> None:
        messages = self._consumer.consume(FETCH_MESSAGES, 1)
        for error in filter(None, map(Message.error, messages)):
            check_read(error, self._topic)
        if messages := [m for m in messages if not m.error()]:
            places = [(self._source, m.offset(), m.partition(), 0) for m in messages]
            decoded = self._decoder.decode(
                [m.value() for m in messages], np.array(places, POSITION)
            )
            self._rejects.send(decoded.rejects)
            self._gather(self._enricher.push(decoded.flows))
            self._due_at = self._due_at or time.monotonic() + self._settings.learn_every_s

    def _gather(self, flows: Flows) -> None:
        """Unlabelled rows have done their part once they are in the host windows."""
        if len(flows):
            self._gathered.append(flows[flows.columns[LABEL] != b""])

    def _learn(self, flows: Flows) -> None:
        if not len(flows):
            log.warning("No record on %s had a label to learn from", self._topic)
            return
        labels = np.strings.decode(flows.columns[LABEL], errors="replace")
        columns = {name: flows.columns[name] for name in self._model.configured.inputs}
        # By position, so that a row that is read twice is on the same side both times.
        held = flows.rows["offset"] % HOLD_OUT_ONE_IN == HOLD_OUT_ONE_IN - 1
        try:
            while not held.all() and not self._propose(_rows(columns, ~held), labels[~held]):
                pass
        except ModelError as error:
            self._rejects.send(rejects_for(flows, "unlearnable", str(error)))
            return
        if len(kept := np.flatnonzero(held)):
            kept = kept[:: -(-len(kept) // MAX_HELD_OUT_ROWS)]
            self._registry.hold_out(_rows(columns, kept), labels[kept])

    def _propose(self, columns: dict[str, np.ndarray], labels: np.ndarray) -> bool:
        latest = self._registry.candidate()
        version = latest or self._registry.active()
        parent = self._registry.load(version) if version else self._model.configured
        candidate = update(
            as_ensemble(parent, "update"),
            columns,
            labels,
            provenance={"topic": self._topic},
        )
        if won := self._registry.propose(candidate, latest, f"learnt from {parent.version}"):
            log.info("Candidate model %s has learnt %d more flows", candidate.version, len(labels))
        return won

    def close(self) -> None:
        self._consumer.close()


def _rows(columns: dict[str, np.ndarray], which: np.ndarray) -> dict[str, np.ndarray]:
    return {name: values[which] for name, values in columns.items()}
