"""One worker's stages around the Faust agents: starting, watching and stopping them."""

import gc

from stream_ids.errors import BrokerError
from stream_ids.pipeline.inputs import decoder_for
from stream_ids.pipeline.warm_up import warm_up
from stream_ids.runtime import memory
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.emitter import Emitter
from stream_ids.runtime.enrich import Enrich
from stream_ids.runtime.incidents import incident_stages
from stream_ids.runtime.ingest import Ingest
from stream_ids.runtime.join import Join
from stream_ids.runtime.live_model import LiveModel
from stream_ids.runtime.live_rules import LiveRules
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.monitoring import Probe
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics
from stream_ids.runtime.upkeep import Upkeep
from stream_ids.runtime.watchdog import Watchdog


class Worker:
    """Creating one connects to Kafka and creates the topics that are missing."""

    def __init__(self, settings: Settings, model: LiveModel, join: Join, metrics: Metrics) -> None:
        memory.tune()
        self._metrics, self._topics = metrics, Topics(settings)
        decoder, rules = decoder_for(model.configured, settings.field_map), LiveRules(settings)
        self._cluster = cluster = Cluster(settings)
        owned = self._topics.owned(cluster.routed_partitions() or settings.partitions)
        try:
            cluster.create(owned)
        except BrokerError as error:
            raise BrokerError(f"{error} (`stream-ids check` lists the topics to create)") from None
        partitions = cluster.routed_partitions() or settings.partitions
        warm_up(model.configured)
        gc.freeze()  # what numba has just loaded
        upkeep = Upkeep(settings, model, rules, metrics, self._measure)
        upkeep.exchange()  # so that the first flows meet the active model and the console's rules

        self._ingest = Ingest(settings, cluster, partitions, decoder, metrics)
        self._emitter = Emitter(settings, cluster, rules, metrics)
        self.enrich = Enrich(settings, cluster, partitions, model, join, self._emitter, metrics)
        incidents = incident_stages(settings, cluster, lambda: model.current)
        watched = [self._ingest, self.enrich, *incidents]
        self._watchdog = Watchdog(watched, cluster, settings.stall_timeout_s)
        # In the order of the flows, so that stopping them in this order drains each into the next.
        self._stages = [*watched, upkeep, self._watchdog]
        if settings.label_topic:
            from stream_ids.runtime.learner import Learner  # it loads SciPy

            self._stages.append(Learner(settings, settings.label_topic, cluster, model, metrics))

    @property
    def probes(self) -> dict[str, Probe]:
        return {"/live": self._watchdog.stalled, "/ready": self._unready}

    def _unready(self) -> str:
        return self._watchdog.stalled() or self.enrich.unready()

    def _measure(self) -> int:
        drift = self._emitter.drift.read() if self._emitter.drift else {}
        self._metrics.drift.clear()
        for name, index in drift.items():
            self._metrics.drift.labels(name).set(index)
        routed = [(self._topics.routed, partition) for partition in self.enrich.owned or ()]
        self._metrics.routed_lag.set(
            sum(self._cluster.lag(self._topics.enrich_group, routed).values())
        )
        lag = sum(self._cluster.lag(self._topics.ingest_group, self._ingest.partitions).values())
        self._metrics.lag.set(lag)
        return lag

    def start(self) -> None:
        for stage in self._stages:
            stage.start()

    def stop(self) -> None:
        for stage in self._stages:
            stage.stop()
