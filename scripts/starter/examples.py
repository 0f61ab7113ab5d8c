"""Labelled feature rows, from the public captures and from the simulator."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from starter.evidence import evident, premature
from stream_ids.demo.simulator import SCENARIOS, episode, exporters
from stream_ids.features.flow_features import FLOW_FEATURES
from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.outcome import LABEL
from stream_ids.flows.record import TCP, UDP, Flows
from stream_ids.models.model import Model
from stream_ids.pipeline.enrich import Enricher

EXPORTERS: dict[exporters.Exporter, float] = {
    exporters.faithful: 0.62,
    exporters.mirrored: 0.06,
    exporters.flagless: 0.06,
    exporters.packetless: 0.02,
    exporters.untimed: 0.04,
    exporters.anonymous: 0.01,
    exporters.one_direction: 0.1,
    exporters.sampled: 0.05,
    exporters.packet_samples: 0.04,
}
# Episodes of each scenario, relative to the rest. Each row of a spoofed flood is a lone probe to a
# window that is kept by originator, so it cannot be taught as a flood.
SHARES = {
    "workstation": 3,
    "device": 2,
    "outage": 2,
    "monitoring": 2,
    "application": 1.5,
    "automation": 1.5,
    "host_sweep": 1.5,
    "subnet_sweep": 1.5,
    "packet_flood": 1.5,
    "internet_probes": 0.4,
    "spoofed_flood": 0,
}
ROWS_PER_EPISODE = 16
ROWS_PER_CAPTURE_CLASS = 3000


class Examples(NamedTuple):
    x: np.ndarray  # (features, rows)
    labels: np.ndarray
    groups: np.ndarray  # rows of one host share a number

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return dict(zip(FLOW_FEATURES, self.x, strict=True))

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.x[:, rows], self.labels[rows], self.groups[rows])


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def described(flows: Flows, shares: int = 1) -> Examples:
    """Every row, with the features that `scan` would give it."""
    enricher = Enricher(shares=shares)
    flows = Flows.concat([enricher.push(flows), enricher.finish()])
    x = np.stack([flows.columns[name] for name in FLOW_FEATURES])
    return Examples(x, flows.columns[LABEL], flows.rows["src_lo"].astype(np.int64))


@cache
def read_capture(path: Path) -> Flows:
    return Flows.concat([decoded.flows for decoded in FlowDecoder(labelled=True).read(path)])


def with_attack_ports(flows: Flows, ports: np.ndarray | int) -> Flows:
    """A copy in which the TCP and UDP attacks went to other ports."""
    flows = flows[np.arange(len(flows))]
    moved = ~np.isin(flows.columns[LABEL], [b"", b"normal"]) & np.isin(
        flows.rows["proto"], [TCP, UDP]
    )
    flows.rows["dst_port"] = np.where(moved, ports, flows.rows["dst_port"])
    return flows


def from_capture(path: Path, rng: np.random.Generator) -> Examples:
    """A capture as it is, and smaller samples of it as other exporters would have seen it."""
    flows = read_capture(path)
    views = [(described(flows), ROWS_PER_CAPTURE_CLASS)]
    for exporter in (exporters.flagless, exporters.one_direction, exporters.untimed):
        views.append((described(exporter(flows, rng)), ROWS_PER_CAPTURE_CLASS // 8))
    # What makes a probe is that it fails, not the port that one week's scanners favoured.
    for ports in (443, np.array([22, 25, 53, 3306, 5060, 7777])[flows.rows["src_lo"] % 6]):
        moved = described(with_attack_ports(flows, ports))
        views.append((moved.take(moved.labels == b"scan"), ROWS_PER_CAPTURE_CLASS))
    parts = [_sample(view, most, rng, early_bias=0) for view, most in views]
    return joined(parts)


def simulated_episode(
    name: str, rng: np.random.Generator, exporter: exporters.Exporter
) -> Examples | None:
    """Every row of one random host's episode, or None if the exporter saw nothing of it."""
    label = SCENARIOS[name]
    span_s = np.exp(rng.uniform(np.log(300), np.log(150_000)))
    size = rng.choice([300, 1500, 6000, 30_000], p=[0.3, 0.45, 0.22, 0.03])
    busy = rng.random() < {"normal": 0.1, "c2": 0.6, "scan": 0.5}.get(label, 0.35)
    if name == "internet_probes" or (busy and label == "scan"):
        size = 300  # so that daily use is not lost among the probes
    flows = exporter(episode(name, rng, span_s, size, busy), rng)
    return described(flows, shares=128) if len(flows) else None


def from_simulator(episodes: int, rng: np.random.Generator, draft: Model | None = None) -> Examples:
    """A few rows from each of many hosts: variety counts for more than volume.

    With a `draft` model, half as many, and also rows that it gets wrong or nearly so.
    """
    parts = []
    for name in SCENARIOS:
        for _ in range(round(episodes * SHARES.get(name, 1))):
            exporter = list(EXPORTERS)[rng.choice(len(EXPORTERS), p=list(EXPORTERS.values()))]
            if examples := simulated_episode(name, rng, exporter):
                rows = ROWS_PER_EPISODE * (8 if name == "internet_probes" else 1)
                examples.groups[:] = rng.integers(1 << 62)
                if draft:
                    rows //= 2
                    parts.append(_hardest(_sample(examples, 400, rng), rows, draft))
                parts.append(_sample(examples, rows, rng))
    return joined(parts)


def _sample(
    examples: Examples, most: int, rng: np.random.Generator, early_bias: float = 0.5
) -> Examples:
    """Up to `most` rows of each class. Early rows and benign failures are hard, so favoured."""
    labels = np.where(premature(examples.columns, examples.labels), b"normal", examples.labels)
    examples = examples._replace(labels=labels)
    usable = evident(examples.columns, examples.labels)
    failed = examples.columns["flow.failed"] == 1
    chosen = [np.empty(0, np.int64)]
    for label in np.unique(examples.labels[usable]):
        rows = np.flatnonzero(usable & (examples.labels == label))
        odds = (np.arange(len(rows)) + 10.0) ** -early_bias
        if label == b"normal" and 0 < failed[rows].mean() < 0.3:
            odds[failed[rows]] *= min(0.3 / failed[rows].mean(), 10)
        chosen.append(rng.choice(rows, min(most, len(rows)), replace=False, p=odds / odds.sum()))
    return examples.take(np.concatenate(chosen))


def _hardest(examples: Examples, most: int, draft: Model) -> Examples:
    if not len(examples.labels):
        return examples
    normal = draft.predict(examples.columns).probabilities[0]
    # A false alarm costs more than a missed flow, so benign rows count as hard much sooner.
    hard = np.where(examples.labels == b"normal", normal < 0.8, normal > 0.8)
    # When a host's very first flows fail they are hard for good, and more of them teach nothing.
    columns = examples.columns
    hard &= (
        (columns["host.worked_1d"] > 0)
        | ~(columns["host.flows_5m"] <= 3)
        | (columns["flow.failed"] == 0)
    )
    return examples.take(np.flatnonzero(hard)[:most])
