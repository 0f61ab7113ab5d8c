"""The state behind one partition of the routed topic: a deterministic function of its blocks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from stream_ids.features.flow_features import flow_features
from stream_ids.features.routing import partition_of
from stream_ids.flows.record import Flows, blank_rows
from stream_ids.pipeline.enrich import Enricher
from stream_ids.pipeline.repeats import Marks


def by_partition(flows: Flows, partitions: int) -> Iterator[tuple[int, Flows]]:
    """Split by the originator's partition, keeping the order within each."""
    homes = partition_of(flows.rows, partitions).astype(np.uint8)
    ordered, start = flows[np.argsort(homes, kind="stable")], 0
    for partition, count in enumerate(np.bincount(homes).tolist()):
        if count:
            yield partition, ordered[start : start + count]
            start += count


@dataclass(frozen=True, slots=True)
class Enriched:
    flows: Flows
    features: np.ndarray  # (features, rows)
    elsewhere: Flows  # paired rows whose originator belongs to another partition
    repeats: int = 0


class Shard:
    def __init__(self, partition: int, partitions: int) -> None:
        self._partition, self._partitions = partition, partitions
        enricher = Enricher(partitions)
        self.pairing, self._windows = enricher.pairing, enricher.windows
        self._marks = Marks()

    def push(self, flows: Flows, received_s: float) -> Enriched:
        fresh = self._marks.fresh(flows.rows)
        repeats = len(flows) - int(np.count_nonzero(fresh))
        flows = flows[fresh] if repeats else flows
        paired = self.pairing.push(flows, received_s)
        return self._describe(paired, turned=paired is not flows, repeats=repeats)

    def push_forwarded(self, flows: Flows, partition: int, offset: int, part: int) -> Enriched:
        """Forwarded rows are out of order, so the block's own position tells a repeat."""
        position = blank_rows(1)
        position[["partition", "offset", "index"]] = partition, offset, part
        return self._describe(flows if self._marks.fresh(position)[0] else flows[:0], turned=False)

    def tick(self, received_by_s: float) -> Enriched:
        return self._describe(self.pairing.tick(received_by_s), turned=True)

    def _describe(self, flows: Flows, turned: bool, repeats: int = 0) -> Enriched:
        elsewhere = flows[:0]
        if turned:
            away = partition_of(flows.rows, self._partitions) != self._partition
            if away.any():
                flows, elsewhere = flows[~away], flows[away]
        return Enriched(flows, flow_features(flows.rows, self._windows), elsewhere, repeats)

    def state(self) -> dict[str, np.ndarray]:
        return {
            "marks": self._marks.table,
            **{f"pairing/{name}": array for name, array in self.pairing.state().items()},
            **{f"windows/{name}": array for name, array in self._windows.state().items()},
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._marks = Marks(state["marks"])
        for prefix, part in (("pairing/", self.pairing), ("windows/", self._windows)):
            own = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
            part.restore(own)
