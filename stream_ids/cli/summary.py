"""What `scan` found, for a person."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from stream_ids.alerts.direction import DIRECTIONS, Home
from stream_ids.alerts.messages import SEVERITIES, Incident, Severity
from stream_ids.alerts.rejects import describe
from stream_ids.alerts.reports.notices import NO_HOME_TRAFFIC, all_external, blind_spots
from stream_ids.alerts.reports.words import counted
from stream_ids.alerts.verdicts import MISSING, missing_bits
from stream_ids.cli.terminal import printable
from stream_ids.flows.outcome import Reject
from stream_ids.models.model import Model, are_flow_features
from stream_ids.pipeline.triage import Triaged

SHOWN = 10


class Summary:
    def __init__(self, model: Model, home: Home, source_names: Mapping[int, str]) -> None:
        self._model, self._home, self._source_names = model, home, source_names
        self._labels = np.zeros(len(model.labels), int)
        self.rejects: Counter[str] = Counter()
        self._first_rejects: dict[str, Reject] = {}
        self._directions = np.zeros(len(DIRECTIONS) + 1, int)
        self.skips: Counter[str] = Counter()
        self.rule_hits: Counter[str] = Counter()
        self.missing: Counter[str] = Counter()

    @property
    def directions(self) -> dict[str, int]:
        return dict(zip(DIRECTIONS, self._directions.tolist(), strict=False))

    @property
    def records(self) -> int:
        return int(self._labels.sum()) + self.rejects.total() + self.skips.total()

    def add_verdicts(self, triaged: Triaged) -> None:
        judged = triaged.judged
        self.rule_hits.update(triaged.hits)
        directions = self._home.directions(judged.flows.rows)
        self._directions += np.bincount(directions, minlength=len(self._directions))
        self._labels += np.bincount(judged.decision.labels, minlength=len(self._labels))
        if are_flow_features(self._model.inputs):
            bits = missing_bits(judged.flows.rows)
            for bit, lack in enumerate(MISSING):
                self.missing[lack] += int(np.count_nonzero(bits >> bit & 1))

    def add_rejects(self, rejects: Sequence[Reject]) -> None:
        for reject in rejects:
            self.rejects[reject.reason] += 1
            self._first_rejects.setdefault(reject.reason, reject)

    def lines(
        self, elapsed_s: float, incidents: Sequence[Incident], severities: Counter[Severity]
    ) -> Iterator[str]:
        flows = int(self._labels.sum())
        yield (
            f"Scored {counted(flows, 'flow')} in {elapsed_s:.1f} s "
            f"with model {self._model.version}; "
            f"{counted(self.rejects.total(), 'record')} rejected, {self.skips.total():,} skipped."
        )
        counts = {
            printable(k): n for k, n in zip(self._model.labels, self._labels, strict=True) if n
        }
        if counts:
            yield ""
        for label, count in counts.items():
            yield f"  {label:<{max(map(len, counts))}}  {count:>12,}  {count / flows:>7.2%}"
        if flows:
            yield from _incident_lines(incidents[:SHOWN], severities)
        if all_external(self.directions):
            yield f"\n{NO_HOME_TRAFFIC}"
        if notices := blind_spots(self.missing, flows):
            yield from ("", *notices)
        if self.rule_hits:
            hits = ", ".join(f"{count:,} by {name}" for name, count in self.rule_hits.most_common())
            yield f"\nSuppressed: {hits}"
        if self.rejects:
            yield "\nRejected (--rejects PATH lists them all):"
        for reason, count in self.rejects.most_common():
            first = describe(self._first_rejects[reason], self._source_names)
            place = f"{first.position.source}, line {first.position.offset}"
            yield printable(f"  {count:,} {reason}; the first is at {place}: {first.detail}")
        if self.skips:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.skips.most_common())
            yield f"\nSkipped, as they are no flows: {printable(kinds)}"


def _incident_lines(shown: Sequence[Incident], severities: Counter[Severity]) -> Iterator[str]:
    counts = ", ".join(f"{severities[s]:,} {s}" for s in reversed(SEVERITIES) if severities[s])
    yield f"\nIncidents: {counts}" if shown else "\nNo incidents."
    for incident in shown:
        flows = counted(incident.flows, "flow")
        yield printable(f"  {incident.severity:<8}  {incident.title} ({flows})")
        if incident.reasons:
            yield printable(" " * 12 + "; ".join(reason.text for reason in incident.reasons[:2]))
    if more := severities.total() - len(shown):
        yield f"  and {more:,} more (--incidents PATH lists them all)"
