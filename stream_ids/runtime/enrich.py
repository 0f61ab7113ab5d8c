"""Enrich: turn routed blocks into feature blocks, and their joined scores into verdicts."""

import logging
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Collection

import numpy as np

from stream_ids.errors import BrokerError
from stream_ids.flows.record import Flows
from stream_ids.pipeline.enrich import with_features
from stream_ids.pipeline.score import rejects_for, score
from stream_ids.runtime.blocks import MAX_FEATURE_BYTES
from stream_ids.runtime.clients import Sender
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.emitter import Emitter
from stream_ids.runtime.join import Join, Pending
from stream_ids.runtime.live_model import LiveModel
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.rounds import Displaced
from stream_ids.runtime.routed_log import Progress, RoutedLog
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.stage import Every, Stage
from stream_ids.runtime.topics import Topics

log = logging.getLogger(__name__)

RECORD_EVERY_S = 0.5
IDLE_S = 0.25
SCORES_WAIT_S = 0.05
MAX_BLOCKS_OUT = 3
RESEND_AFTER_S = 5
MAX_SENDS = 12


class Enrich(Stage):
    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        partitions: int,
        model: LiveModel,
        join: Join,
        emitter: Emitter,
        metrics: Metrics,
    ) -> None:
        super().__init__("enrich")
        self._settings, self._model, self._metrics = settings, model, metrics
        self._join, self._emitter = join, emitter
        self._log = RoutedLog(settings, cluster, partitions, emitter.sender)
        # Faust reads these, and would need another package for lz4.
        self._features = Sender(
            settings, compression_type="none", linger_ms=0, message_max_bytes=2 * MAX_FEATURE_BYTES
        )
        self._requests: queue.SimpleQueue = queue.SimpleQueue()
        self.owned: Collection[int] | None = None  # None during a rebalance
        self._out: deque[Pending | Progress] = deque()
        self._emitted = Progress()
        self._record, self._may_log_repeats = Every(RECORD_EVERY_S), Every(60)

    def beat(self) -> None:
        if not self._log.commit_failed:
            super().beat()

    def unready(self) -> str:
        return "rebalancing, or restoring host windows" if self.owned is None else ""

    def assign(self, partitions: Collection[int]) -> None:
        self._requests.put((partitions, threading.Event()))

    def release(self) -> None:
        """Return once all that was read is delivered, so that the next owner repeats nothing."""
        released = threading.Event()
        self._requests.put((None, released))
        while self.is_alive() and not released.wait(IDLE_S):
            pass

    def step(self) -> None:
        if not self.owned or not self._requests.empty():
            self._follow_assignment()
            return
        if not self._read():
            self._join.completed.wait(SCORES_WAIT_S if self._out else 0)
        self._join.completed.clear()
        self._emit_ready()
        if self._record.due():
            self._log.tick()
            self._log.record(self._emitted)
            self._resend_overdue()
        if not self._out:
            self.beat()

    def _follow_assignment(self) -> None:
        if self.owned is not None:
            self.beat()
        try:
            partitions, released = self._requests.get(timeout=IDLE_S)
        except queue.Empty:
            return
        self._drain()
        released.set()
        self.owned = None
        self._open(partitions or ())
        self.owned = partitions
        if partitions:
            log.info("Scoring partitions %s with model %s", partitions, self._model.current.version)

    def _open(self, partitions: Collection[int]) -> None:
        self._emitted = Progress()
        self._log.open(())  # at once, so that a stop cannot snapshot what was read and not scored
        while not self.stopping.is_set():
            try:
                return self._log.open(partitions)
            except BrokerError as error:
                log.warning("Cannot restore the host windows yet: %s", error)
                self.stopping.wait(1)
        return None

    def _read(self) -> bool:
        if sum(isinstance(entry, Pending) for entry in self._out) >= MAX_BLOCKS_OUT:
            return False
        progress = Progress()
        try:
            with self._metrics.timing("read routed"):
                entries = self._log.rounds.next(0 if self._out else IDLE_S)
            if not entries:
                return False
            with self._metrics.timing("pairing and windows"):
                parts = list(self._log.apply(entries, progress))
        except Displaced:
            self._drain()
            self._open(self.owned or ())
            return True
        self._count_repeats(sum(part.repeats for part in parts))
        if len(flows := Flows.concat([part.flows for part in parts])):
            with self._metrics.timing("scale and send features"):
                self._dispatch(with_features(flows, np.hstack([part.features for part in parts])))
        self._out.append(progress)
        return True

    def _dispatch(self, flows: Flows) -> None:
        model = self._model.current
        if lacking := [name for name in model.inputs if name not in flows.columns]:
            # They were routed before the workers were restarted with a model of other inputs.
            detail = f"it was read for another model, without {', '.join(lacking)}"
            self._emitter.rejects.send(rejects_for(flows, "incomplete", detail))
            return
        for pending in Pending.split(model, flows):
            self._out.append(pending)
            self._join.expect(pending)
            self._send(pending)

    def _count_repeats(self, count: int) -> None:
        self._metrics.repeats.inc(count)
        if count and self._may_log_repeats.due():
            log.warning("Dropping records that were read a second time; each has its verdict")

    def _send(self, pending: Pending) -> None:
        pending.sent_at, pending.sends = time.monotonic(), pending.sends + 1
        topic = Topics(self._settings).features
        self._features.send(topic, pending.message(), None, min(self.owned or ()))

    def _unjudged(self) -> list[Pending]:
        return [entry for entry in self._out if isinstance(entry, Pending) and not entry.judged]

    def _resend_overdue(self) -> None:
        # While Kafka is away this waits, so an outage uses up no sends.
        self._features.flush()
        for entry in self._unjudged():
            if time.monotonic() - entry.sent_at > RESEND_AFTER_S:
                if entry.sends == MAX_SENDS:
                    raise BrokerError(f"no scores came back for a block sent {MAX_SENDS} times")
                self._metrics.resent.inc()
                self._send(entry)

    def _emit_ready(self) -> None:
        """In order of reading, so that one offset a partition says what is done."""
        while self._out:
            entry = self._out[0]
            if isinstance(entry, Progress):
                self._emitted.update(entry)
                if (latency_s := time.time() - entry.published_s) > -math.inf:
                    self._metrics.latency.observe(latency_s)
            elif entry.judged:
                self._emitter.emit(entry.model, entry.x, entry.judged)
            else:
                return
            self._out.popleft()
            self.beat()

    def _drain(self) -> None:
        """Faust has stopped its agents by now. Scoring the rest here spares a repeat of them."""
        for entry in self._unjudged():
            self._join.forget(entry)
            entry.judged = score(entry.model, entry.flows, entry.x)
        self._emit_ready()
        self._log.record(self._emitted)

    def close(self) -> None:
        self._drain()
        # With these, the next start replays nothing, so it may be another release.
        for progress in self._log.snapshots():
            self._log.record(progress)
        self._log.close()
