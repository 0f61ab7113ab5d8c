"""Tell the gaps that retention left in a partition from those that hold no records."""

from collections.abc import Iterator

import numpy as np

from stream_ids.runtime.cluster import Cluster, Partition


class Gaps:
    """Transaction markers and compaction leave gaps too, but not before the log's start."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._found: list[tuple[Partition, np.ndarray, np.ndarray]] = []

    def note(self, partition: Partition, expected: int, offsets: np.ndarray) -> None:
        firsts = np.concatenate([[expected], offsets[:-1] + 1])
        if (skipped := offsets > firsts).any():
            self._found.append((partition, firsts[skipped], offsets[skipped]))

    def expired(self) -> Iterator[tuple[Partition, int, int]]:
        """Each range of offsets that was deleted unread. On `BrokerError`, ask again later."""
        starts = self._cluster.starts({partition for partition, *_ in self._found})
        for partition, firsts, stops in self._found:
            stops = np.minimum(stops, starts[partition])
            for gap in np.flatnonzero(stops > firsts):
                yield partition, int(firsts[gap]), int(stops[gap])
        self._found = []

    def clear(self) -> None:
        self._found = []
