"""The names and configuration of the topics and consumer groups that the service uses."""

from dataclasses import dataclass

from stream_ids.runtime.settings import Settings

MIB = 1 << 20
# Trimmed by the workers, behind what they have delivered; never by age.
DURABLE = {"retention.ms": -1, "retention.bytes": -1, "segment.bytes": 64 * MIB}
DISPOSABLE = {
    "retention.ms": 300_000,
    "retention.bytes": 128 * MIB,
    "segment.ms": 300_000,
    "segment.bytes": 64 * MIB,
}
COMPACTED = {
    "cleanup.policy": "compact",
    "segment.ms": 3_600_000,
    "segment.bytes": 32 * MIB,
    "min.cleanable.dirty.ratio": 0.1,
    "delete.retention.ms": 3_600_000,
}


@dataclass(frozen=True)
class Topics:
    settings: Settings

    def _own(self, suffix: str) -> str:
        return f"{self.settings.app_id}-{suffix}"

    @property
    def routed(self) -> str:
        return self._own("routed")

    @property
    def state(self) -> str:
        return self._own("state")

    @property
    def features(self) -> str:
        return self._own("features")

    @property
    def scores(self) -> str:
        return self._own("scores")

    @property
    def evidence(self) -> str:
        return self._own("evidence")

    @property
    def incident_state(self) -> str:
        return self._own("incident-state")

    @property
    def incident_group(self) -> str:
        return self._own("incidents")

    @property
    def label_group(self) -> str:
        return self._own("labels")

    @property
    def ingest_group(self) -> str:
        return self._own("ingest")

    @property
    def enrich_group(self) -> str:
        return self._own("enrich")

    @property
    def copartitioned(self) -> dict[str, dict]:
        """Partition p of each of these belongs to the same worker."""
        return {
            self.routed: DURABLE,
            self.state: COMPACTED,
            self.features: DISPOSABLE | {"max.message.bytes": 4 * MIB},
            self.scores: DISPOSABLE,
        }

    def owned(self, partitions: int) -> dict[str, tuple[int, dict]]:
        """Every topic that the worker creates, with its partition count and configuration."""
        return {
            **{name: (partitions, config) for name, config in self.copartitioned.items()},
            **({self.settings.label_topic: (1, {})} if self.settings.label_topic else {}),
            self.evidence: (1, DURABLE),
            self.incident_state: (1, COMPACTED),
            self.settings.verdict_topic: (partitions, {}),
            self.settings.incident_topic: (1, {}),
            self.settings.reject_topic: (1, {}),
        }
