"""The names and configuration of the topics and consumer groups that the service uses."""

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


class Topics:
    def __init__(self, settings: Settings) -> None:
        self.settings, app = settings, settings.app_id
        self.routed, self.state = f"{app}-routed", f"{app}-state"
        self.features, self.scores = f"{app}-features", f"{app}-scores"
        self.evidence, self.incident_state = f"{app}-evidence", f"{app}-incident-state"
        # Faust's own group is the bare application id.
        self.ingest_group, self.enrich_group = f"{app}-ingest", f"{app}-enrich"
        self.incident_group, self.view_group = f"{app}-incidents", f"{app}-incidents-view"
        self.label_group = f"{app}-labels"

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
