"""Publish and count what comes of a judged block: verdicts, evidence of attacks, and rejects."""

from io import BytesIO

import numpy as np
import prometheus_client

from stream_ids.alerts.direction import DIRECTIONS, Home
from stream_ids.models.drift import DriftMeter
from stream_ids.models.ensemble import Ensemble
from stream_ids.models.model import Model
from stream_ids.pipeline.score import Judged
from stream_ids.pipeline.triage import Triage
from stream_ids.runtime.clients import Sender
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.evidence import evidence_messages
from stream_ids.runtime.live_rules import LiveRules
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.rejects import RejectOutlet
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics


class Emitter:
    def __init__(
        self, settings: Settings, cluster: Cluster, rules: LiveRules, metrics: Metrics
    ) -> None:
        self.sender = Sender(settings)
        self.rejects = RejectOutlet(settings, cluster, self.sender, metrics)
        self.drift: DriftMeter | None = None
        self._settings, self._rules, self._metrics = settings, rules, metrics
        self._topics, self._home = Topics(settings), Home(settings.home_nets)
        self._routed_id = cluster.source(self._topics.routed)
        self._model: Model | None = None

    def emit(self, model: Model, x: np.ndarray, judged: Judged) -> None:
        self.rejects.send(judged.rejects)
        if not len(judged.flows):
            return
        if model is not self._model:
            self._model = model
            self.drift = DriftMeter(model) if isinstance(model, Ensemble) else None
            self._triage = Triage(model, self._home, lambda: self._rules.current)
        with self._metrics.timing("rules, evidence and drift"):
            if self.drift:
                self.drift.add(x)
            triaged = self._triage(judged)
            if triaged.evidence:
                for message in evidence_messages(triaged.evidence, self._routed_id):
                    self.sender.send(self._topics.evidence, message, None, 0)
        with self._metrics.timing("verdict JSON"):
            ids, lines = triaged.lines()
        with self._metrics.timing("produce"):
            # One line at a time, each in the memory that the last has just freed.
            values = map(bytes.rstrip, BytesIO(lines))
            self.sender.send_all(self._settings.verdict_topic, values, ids.tolist())
        _count(self._metrics.verdicts, model.labels, judged.decision.labels)
        _count(self._metrics.directions, DIRECTIONS, self._home.directions(judged.flows.rows))
        for rule, hits in triaged.hits.items():
            self._metrics.suppressed.labels(rule).inc(hits)


def _count(counter: prometheus_client.Counter, names: tuple[str, ...], codes: np.ndarray) -> None:
    for name, count in zip(names, np.bincount(codes).tolist(), strict=False):
        if count:
            counter.labels(name).inc(count)
