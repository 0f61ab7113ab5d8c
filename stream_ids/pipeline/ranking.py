"""The incidents of a scan in their final form, most severe first."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import msgspec
import numpy as np

from stream_ids.alerts.evidence import Evidence
from stream_ids.alerts.grouping.grouper import Group, Grouper
from stream_ids.alerts.incidents import describe
from stream_ids.alerts.messages import SEVERITIES, Incident, Severity
from stream_ids.alerts.severity import assess
from stream_ids.models.model import Model

Rank = tuple[int, int, str]


class Ranking:
    """Holds the first `keep` incidents. With a `spool`, an empty file, it can give them all."""

    def __init__(self, model: Model, keep: int, spool: BinaryIO | None = None) -> None:
        self._model, self._keep, self._spool = model, keep, spool
        self._grouper = Grouper()
        self._best: list[tuple[Rank, Incident]] = []
        self._spooled: list[tuple[Rank, int]] = []
        self.severities: Counter[Severity] = Counter()

    def add(self, evidence: Evidence) -> None:
        self._enter(self._grouper.add(evidence))

    def finish(self) -> list[Incident]:
        """Call once, at the end of the input. Returns the first incidents."""
        self._enter(self._grouper.groups(np.flatnonzero(self._grouper.flows())))
        return [incident for _, incident in sorted(self._best, reverse=True)]

    def all(self) -> Iterator[Incident]:
        assert self._spool
        for _, start in sorted(self._spooled, reverse=True):
            self._spool.seek(start)
            yield msgspec.json.decode(self._spool.readline(), type=Incident)

    def _enter(self, groups: Iterable[Group]) -> None:
        ranked = [(_rank(group), group) for group in groups if group.digest["flows"]]
        # Best first, so that only those which are kept get described: reasons are the slow part.
        for rank, group in sorted(ranked, reverse=True):
            self.severities[SEVERITIES[rank[0]]] += 1
            if self._spool or len(self._best) < self._keep or rank > self._best[0][0]:
                incident = describe(group, self._model, self._grouper.seen, closed=True)
                push = heapq.heappush if len(self._best) < self._keep else heapq.heappushpop
                push(self._best, (rank, incident))
                if self._spool:
                    self._spooled.append((rank, self._spool.tell()))
                    self._spool.write(msgspec.json.encode(incident) + b"\n")


def _rank(group: Group) -> Rank:
    return SEVERITIES.index(assess(group)[0]), int(group.digest["conversations"]), group.incident_id
