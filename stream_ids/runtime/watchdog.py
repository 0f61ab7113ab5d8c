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
        self.stages, self._cluster, self._timeout_s = stages, cluster, timeout_s
        self._excused_at = time.monotonic()

    def stalled(self, limit_s: float | None = None) -> str:
        """Which stage has stopped, if any. By default this speaks before the watchdog acts."""
        stage = min(self.stages, key=lambda stage: stage.healthy_at)
        stalled_s = time.monotonic() - max(stage.healthy_at, self._excused_at)
        too_long = stalled_s > (limit_s or self._timeout_s / 2)
        return f"{stage.name} has made no progress for {stalled_s:.0f} s" if too_long else ""

    def step(self) -> None:
        self.beat()
        self.stopping.wait(CHECK_EVERY_S)
        if time.monotonic() - self.healthy_at > self._timeout_s / 2:
            self._excused_at = time.monotonic()  # the whole process was frozen
        if not self.stalled(self._timeout_s / 4):
            return
        try:
            self._cluster.partition_counts()
        except BrokerError:
            self._excused_at = time.monotonic()  # a restart would not bring Kafka back
        if problem := self.stalled(self._timeout_s):
            raise StreamIdsError(problem)
