"""End a worker that is alive but stuck, so that its partitions go to one that works."""

import time
from collections.abc import Sequence

from stream_ids.errors import BrokerError, StreamIdsError
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.stage import Stage

CHECK_EVERY_S = 1


class Watchdog(Stage):
    def __init__(self, stages: Sequence[Stage], cluster: Cluster, timeout_s: float) -> None:
        super().__init__("watchdog")
        self._stages, self._cluster, self._timeout_s = stages, cluster, timeout_s
        self._excused_at = time.monotonic()

    def step(self) -> None:
        self.beat()
        self.stopping.wait(CHECK_EVERY_S)
        now_s = time.monotonic()
        if now_s - self.healthy_at > self._timeout_s / 2:
            self._excused_at = now_s  # the whole process was frozen
        stage = min(self._stages, key=lambda stage: stage.healthy_at)
        stalled_s = now_s - max(stage.healthy_at, self._excused_at)
        if stalled_s < self._timeout_s / 2:
            return
        try:
            self._cluster.partition_counts()
        except BrokerError:
            self._excused_at = time.monotonic()  # a restart would not bring Kafka back
            return
        if stalled_s > self._timeout_s:
            raise StreamIdsError(f"{stage.name} has made no progress for {stalled_s:.0f} s")
