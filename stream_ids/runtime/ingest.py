"""Ingest: decode the flow topics and route each record to its originator's partition."""

import logging
import time

import numpy as np

from stream_ids.errors import BrokerError
from stream_ids.flows.outcome import Decoder, Reject
from stream_ids.pipeline.shard import by_partition
from stream_ids.runtime import blocks
from stream_ids.runtime.clients import Sender
from stream_ids.runtime.cluster import Cluster, Partition
from stream_ids.runtime.flow_source import FlowSource
from stream_ids.runtime.merge import Batch
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.rejects import RejectOutlet
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.stage import Every, Stage
from stream_ids.runtime.topics import Topics

log = logging.getLogger(__name__)

COMMIT_EVERY_S = 1.0
# Ingest waits while any partition of the routed topic has this many blocks undelivered.
MAX_LAG_BLOCKS = 200
LAG_CHECK_S = 0.1


class Ingest(Stage):
    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        partitions: int,
        decoder: Decoder,
        metrics: Metrics,
    ) -> None:
        super().__init__("ingest")
        self._decoder = decoder
        self._settings, self._cluster, self._metrics = settings, cluster, metrics
        self._topics, self._partitions = Topics(settings), partitions
        self._sender = Sender(settings)
        self._source = FlowSource(settings, cluster, self._lost, self._sender.flush)
        self._rejects = RejectOutlet(settings, cluster, self._sender, metrics)
        self._commit, self._knows_lag = Every(COMMIT_EVERY_S), True
        self._credit = np.zeros(partitions, int)  # blocks that each partition may still be sent

    @property
    def partitions(self) -> list[Partition]:
        return self._source.partitions

    def step(self) -> None:
        if self._credit.min() > 0 or self._renew_credit():
            with self._metrics.timing("consume"):
                batch = self._source.take(self._settings.block_rows)
            if batch:
                self._route(batch)
        else:
            self.stopping.wait(LAG_CHECK_S)
            self._source.fetch(1, 0)
        if self._commit.due():
            self._source.commit()
        if self._source.healthy and self._knows_lag:
            self.beat()

    def _renew_credit(self) -> bool:
        routed = [(self._topics.routed, number) for number in range(self._partitions)]
        self._sender.flush()
        try:
            lag = self._cluster.lag(self._topics.enrich_group, routed)
        except BrokerError as error:
            log.warning("Ingest is waiting: %s", error)
            self._knows_lag = False
            self.stopping.wait(1)
            return False
        self._knows_lag = True
        self._credit = MAX_LAG_BLOCKS - np.array([lag[partition] for partition in routed])
        return bool(self._credit.min() > 0)

    def _route(self, batch: Batch) -> None:
        with self._metrics.timing("decode"):
            decoded = self._decoder.decode(batch.values, batch.positions)
        with self._metrics.timing("route"):
            received_s = time.time()
            for partition, flows in by_partition(decoded.flows, self._partitions):
                for block in blocks.Records.split(flows, batch.published_s, received_s):
                    self._sender.send(self._topics.routed, blocks.encode(block), None, partition)
                    self._credit[partition] -= 1
        self._rejects.send(decoded.rejects)
        for producer in decoded.producers:
            self._metrics.last_record.labels(producer).set(received_s)
        for kind, count in decoded.skips.items():
            self._metrics.skips.labels(kind).inc(count)
        self._metrics.records.inc(len(decoded.flows) + len(decoded.rejects) + decoded.skips.total())

    def _lost(self, reject: Reject, count: int) -> None:
        self._rejects.send([reject])
        if reject.reason == "expired":
            self._metrics.expired.inc(count)

    def close(self) -> None:
        self._source.close()
