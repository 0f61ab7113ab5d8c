"""Incidents, and what analysts made of them.

`incidents` holds each whole and `summaries` what searches need of it. `changes` orders the ids by
when they last changed: retention cuts its old end, and readers follow its new end.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import msgspec
import zstandard

from stream_ids.alerts.messages import SEVERITIES, Incident
from stream_ids.runtime.store.base import Store
from stream_ids.runtime.store.terms import terms_of

BATCH = 1000
DAY_S = 86_400

Judgement = Literal["true", "false", "suppressed"]


class Summary(msgspec.Struct, array_like=True, gc=False):
    """Stored by position, so fields may only be added at the end."""

    id: str
    revision: int
    saved_s: float
    status: str
    label: str
    severity: int
    conversations: int
    flows: int
    last_seen: float | None
    terms: str
    block: str


class Mark(msgspec.Struct):
    judgement: Judgement
    label: str  # the class that an analyst gave the flows, if not the model's
    severity: int  # at the time: an incident that gets worse needs another look
    title: str
    marked_s: float
    rule: str = ""  # the one that was made from a suppressed incident


_summary = msgspec.msgpack.Decoder(Summary).decode
_mark = msgspec.json.Decoder(Mark).decode


def _pack(incident: Incident) -> bytes:
    return zstandard.compress(msgspec.json.encode(incident), 1)


def _unpack(stored: bytes) -> Incident:
    return msgspec.json.decode(zstandard.decompress(stored), type=Incident)


def _summarise(incident: Incident, now_s: float) -> bytes:
    summary = Summary(
        incident.incident_id,
        incident.revision,
        now_s,
        incident.status,
        incident.label,
        *incident.rank,
        incident.flows,
        incident.last_seen,
        terms_of(incident),
        " ".join(incident.block),
    )
    return msgspec.msgpack.encode(summary)


def _batches(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


class IncidentStore(Store):
    def save(self, incidents: Iterable[Incident]) -> None:
        """Store each unless a higher revision is there. Applies retention, even if given none."""
        now_s = self.begin()
        newest = {each.incident_id: each for each in sorted(incidents, key=lambda i: i.revision)}
        for batch in _batches(list(newest.values())):
            self._save(batch, now_s)
        while self.redis.transaction(
            lambda step: self._trim(step, now_s), self.key("changes"), value_from_callable=True
        ):
            pass

    def get(self, ids: Sequence[str]) -> list[Incident]:
        """Those that exist, in the order asked for."""
        stored = self.redis.hmget(self.key("incidents"), ids) if ids else []
        return [_unpack(each) for each in stored if each]

    def find(self, incident_id: str) -> tuple[Incident | None, Mark | None]:
        """A marked incident that retention has removed is found as it was when marked."""
        self.begin()
        batch = self.redis.pipeline()
        for name in ("incidents", "marked", "marks"):
            batch.hget(self.key(name), incident_id)
        current, marked, mark = batch.execute()
        stored = current or marked
        return _unpack(stored) if stored else None, _mark(mark) if mark else None

    def mark(
        self, incident: Incident, judgement: Judgement | None, label: str = "", rule: str = ""
    ) -> None:
        """Keeps the incident as it is now, beyond retention, for `update`. None takes it back."""
        now_s, incident_id = self.begin(), incident.incident_id

        def write(step: Any) -> None:
            stamps = self._stamps(step, [incident_id], now_s)
            step.multi()
            if judgement:
                severity = SEVERITIES.index(incident.severity)
                mark = Mark(judgement, label, severity, incident.title, now_s, rule)
                step.hset(self.key("marks"), incident_id, msgspec.json.encode(mark))
                step.hset(self.key("marked"), incident_id, _pack(incident))
            else:
                step.hdel(self.key("marks"), incident_id).hdel(self.key("marked"), incident_id)
            step.zadd(self.key("changes"), stamps, xx=True)

        self.redis.transaction(write, self.key("changes"))

    def marks(self) -> dict[str, Mark]:
        self.begin()
        stored = self.redis.hgetall(self.key("marks"))
        return {incident_id.decode(): _mark(mark) for incident_id, mark in stored.items()}

    def marked(self) -> Iterator[tuple[Incident, Mark]]:
        """In order of id, each as it was when marked."""
        marks = self.marks()
        for ids in _batches(sorted(marks)):
            for stored in filter(None, self.redis.hmget(self.key("marked"), ids)):
                incident = _unpack(stored)
                yield incident, marks[incident.incident_id]

    def changes(self, after: float) -> tuple[list[tuple[Summary, Mark | None, float]], float, int]:
        """What changed after a stamp, with its stamp; the oldest stamp; how many are stored."""
        self.begin()
        name = self.key("changes")
        batch = self.redis.pipeline().zrangebyscore(name, f"({after!r}", "+inf", withscores=True)
        changed, oldest, count = batch.zrange(name, 0, 0, withscores=True).zcard(name).execute()
        found = []
        for part in _batches(changed):
            ids = [incident_id for incident_id, _ in part]
            batch = self.redis.pipeline().hmget(self.key("summaries"), ids)
            summaries, marks = batch.hmget(self.key("marks"), ids).execute()
            found += [
                (_summary(summary), _mark(mark) if mark else None, float(stamp))
                for summary, mark, (_, stamp) in zip(summaries, marks, part, strict=True)
                if summary
            ]
        return found, float(oldest[0][1]) if oldest else math.inf, count

    def _save(self, incidents: Sequence[Incident], now_s: float) -> None:
        def write(step: Any) -> None:
            held = step.hmget(self.key("summaries"), [each.incident_id for each in incidents])
            fresh = {
                each.incident_id: each
                for each, stored in zip(incidents, held, strict=True)
                if not stored or _summary(stored).revision <= each.revision
            }
            if not fresh:
                return
            stamps = self._stamps(step, fresh, now_s)
            step.multi()
            step.hset(self.key("incidents"), mapping={k: _pack(v) for k, v in fresh.items()})
            summaries = {k: _summarise(v, now_s) for k, v in fresh.items()}
            step.hset(self.key("summaries"), mapping=summaries).zadd(self.key("changes"), stamps)

        self.redis.transaction(write, self.key("changes"))

    def _stamps(self, step: Any, ids: Iterable[str], now_s: float) -> dict[str, int]:
        """Microseconds that rise strictly, also when the clock steps back."""
        last = step.zrange(self.key("changes"), -1, -1, withscores=True)
        first = max(int(now_s * 1e6), int(last[0][1]) + 1 if last else 0)
        return {incident_id: stamp for stamp, incident_id in enumerate(ids, first)}

    def _trim(self, step: Any, now_s: float) -> bool:
        """Remove one batch of those that changed longest ago. Returns whether there were any."""
        name = self.key("changes")
        limit = (now_s - self.settings.incident_retention_days * DAY_S) * 1e6
        surplus = step.zcard(name) - self.settings.max_stored_incidents
        if (count := min(max(step.zcount(name, "-inf", limit), surplus), BATCH)) == 0:
            return False
        ids = step.zrange(name, 0, count - 1)
        step.multi()
        step.zrem(name, *ids).hdel(self.key("incidents"), *ids).hdel(self.key("summaries"), *ids)
        return True
