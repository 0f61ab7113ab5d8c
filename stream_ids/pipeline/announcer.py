"""The live incidents of the service, and when each is worth a message."""

from collections.abc import Mapping

import numpy as np

from stream_ids.alerts.evidence import Evidence
from stream_ids.alerts.grouping.grouper import Group, Grouper
from stream_ids.alerts.grouping.tables import BACKGROUND, MAX_CASES
from stream_ids.alerts.incidents import describe
from stream_ids.alerts.messages import Incident
from stream_ids.flows.place import PARTITION_SHIFT
from stream_ids.models.model import Model

# A flood's first flows look like other incidents; by then they have moved to the flood.
HOLD_S, HOLD_BACKGROUND_S = 1, 5
# A growing incident is repeated after a tenth of its age, within these, or sooner if it doubles.
SOONEST_S, LATEST_S = 5, 300
MOST_A_ROUND = 50
REMEMBERED_TOPICS = 4

TOLD = np.dtype(
    [("flows", "i8"), ("noticed_s", "f8"), ("told_s", "f8"), ("known", "?"), ("closed", "?")]
)


class Announcer:
    """All times here are the clock's. Flow time never closes an incident: it may jump or stall."""

    def __init__(self) -> None:
        self._grouper = Grouper()
        self._told = np.zeros(MAX_CASES, TOLD)
        self._marks: dict[int, np.ndarray] = {}  # by routed topic: each partition's last place
        self._flows: np.ndarray | None = None

    def add(self, evidence: Evidence, routed_id: int, written_s: float) -> list[Group]:
        """Drops the sightings at places that were seen before, which are repeats.

        Returns those retired to make room whose end is not yet told. They are gone from the state.
        """
        untold = []
        marks = self._marks.setdefault(routed_id, np.full(256, -1))
        if len(self._marks) > REMEMBERED_TOPICS:
            del self._marks[next(iter(self._marks))]
        places = evidence.sightings["place"]
        fresh = places > marks[places >> PARTITION_SHIFT]
        if fresh.any():
            np.maximum.at(marks, places >> PARTITION_SHIFT, places)
            for group in self._grouper.add(evidence, written_s, None if fresh.all() else fresh):
                told, flows = self._told[group.place], group.digest["flows"]
                if told["flows"] != flows or (flows and not told["closed"]):
                    untold.append(group)
                self._told[group.place] = 0
            self._flows = None
        return untold

    def last_word(self, retired: list[Group], model: Model) -> list[Incident]:
        return [describe(group, model, self._grouper.seen, closed=True) for group in retired]

    def resume(self) -> None:
        """The evidence so far was an earlier owner's, who may have told more than its snapshot."""
        flows, told = self._grouper.flows(), self._told
        unsure = flows != told["flows"]
        told["known"] |= unsure
        told["flows"][unsure] = -1

    def due(
        self, model: Model, now_s: float, close_before_s: float, hurry: bool = False
    ) -> list[Incident]:
        """What has opened, grown or closed, and is not held back. Marks it as told."""
        if self._flows is None:
            self._flows = self._grouper.flows()
        flows, told, cases = self._flows, self._told, self._grouper.cases
        # Only new flows open a closed incident again.
        changed = flows != told["flows"]
        closed = (cases["touched_s"] < close_before_s) | (told["closed"] & ~changed) | (flows == 0)
        closing = closed & ~told["closed"] & (flows > 0)
        if not (changed.any() or closing.any()):
            return []
        told["noticed_s"][changed & (told["noticed_s"] == 0)] = now_s
        age_s = now_s - told["noticed_s"]
        hold_s = np.where(cases["kind"] == BACKGROUND, HOLD_BACKGROUND_S, HOLD_S)
        urgent = (flows >= 2 * told["flows"]) | (flows == 0) | told["closed"]
        wait_s = np.where(urgent, SOONEST_S, (age_s / 10).clip(SOONEST_S, LATEST_S))
        ripe = np.where(told["known"], now_s - told["told_s"] >= wait_s, age_s >= hold_s)
        places = np.flatnonzero((changed | closing) & (ripe | hurry))
        places = places[np.lexsort((-flows[places], told["told_s"][places]))[:MOST_A_ROUND]]
        if not len(places):
            return []
        told["flows"][places], told["closed"][places] = flows[places], closed[places]
        told["known"][places], told["told_s"][places] = True, now_s
        return [
            describe(group, model, self._grouper.seen, bool(closed[group.place]))
            for group in self._grouper.groups(places)
        ]

    def state(self) -> dict[str, np.ndarray]:
        return self._grouper.state() | {
            "told": self._told.view(np.uint8).copy(),
            "routed_ids": np.array(list(self._marks), np.uint64),
            "marks": np.array(list(self._marks.values()), np.int64),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Into a new announcer."""
        self._grouper.restore(state)
        self._told = state["told"].view(TOLD).copy()
        self._marks = dict(zip(state["routed_ids"].tolist(), state["marks"].copy(), strict=True))
