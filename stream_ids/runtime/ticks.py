"""Decide when a one-way record has waited long enough for its mate.

The clock alone cannot tell: the mate may sit in a backlog, or on a partition whose worker has
crashed. So time passes only as ingest, on all workers, gets through what had been published.
"""

import logging
import time

from stream_ids.errors import BrokerError
from stream_ids.runtime.cluster import Cluster, Partition
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics

log = logging.getLogger(__name__)


class IngestClock:
    def __init__(self, settings: Settings, cluster: Cluster) -> None:
        self._settings, self._cluster = settings, cluster
        self._probe: tuple[float, dict[Partition, int]] | None = None

    def routed_until_s(self) -> float | None:
        """A new time before which all that was published is routed; None if there is none yet."""
        try:
            if self._probe is None:
                now_s = time.time()
                flow_partitions = self._cluster.partitions(self._settings.flow_topics)
                self._probe = now_s, self._cluster.ends(flow_partitions)
            probed_s, ends = self._probe
            done = self._cluster.committed(Topics(self._settings).ingest_group, ends)
            behind = [at for at, end in ends.items() if done.get(at, 0) < end]
            # A topic that was made again may never reach its old end.
            behind = [at for at, end in self._cluster.ends(behind).items() if done.get(at, 0) < end]
        except BrokerError as error:
            log.warning("One-way records wait longer: %s", error)
            self._probe = None
            return None
        if behind:
            return None
        self._probe = None
        return probed_s
