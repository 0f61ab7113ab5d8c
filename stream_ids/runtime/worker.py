"""One worker's stages around the Faust agents: starting, watching and stopping them."""

import gc

from stream_ids.models.model import Model
from stream_ids.pipeline.inputs import decoder_for
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.enrich import Enrich
from stream_ids.runtime.ingest import Ingest
from stream_ids.runtime.join import Join
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.monitoring import Probe
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics
from stream_ids.runtime.watchdog import Watchdog


class Worker:
    """Creating one connects to Kafka and creates the topics that are missing."""

    def __init__(self, settings: Settings, model: Model, join: Join, metrics: Metrics) -> None:
        cluster = Cluster(settings)
        partitions = cluster.routed_partitions() or settings.partitions
        cluster.create(Topics(settings).owned(partitions))
        partitions = cluster.routed_partitions() or partitions
        decoder = decoder_for(model, settings.field_map)
        self.ingest = Ingest(settings, cluster, partitions, decoder, metrics)
        self.enrich = Enrich(
            settings, cluster, partitions, model, join, metrics, self.ingest.topic_names
        )
        self._watchdog = Watchdog([self.ingest, self.enrich], cluster, settings.stall_timeout_s)

    @property
    def probes(self) -> dict[str, Probe]:
        return {"/live": self._watchdog.stalled, "/ready": self._unready}

    def _unready(self) -> str:
        return self._watchdog.stalled() or self.enrich.unready()

    def start(self) -> None:
        # A batch is thousands of short-lived objects; by default each one would set off
        # collections that walk every imported module.
        gc.freeze()
        gc.set_threshold(100_000)
        for stage in (self.enrich, self.ingest, self._watchdog):
            stage.start()

    def stop(self) -> None:
        for stage in (self.ingest, self.enrich, self._watchdog):
            stage.stop()
