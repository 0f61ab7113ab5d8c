"""What the workers have been doing: who is reporting, and counts over time."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from stream_ids.alerts.reports.notices import NO_HOME_TRAFFIC, all_external
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.store.base import Store

MINUTE, HOUR, DAY = 60, 3600, 86_400
# Counts are added at each of these steps, and kept for as long as the value says.
KEPT_S = {10: HOUR, MINUTE: 6 * HOUR, 15 * MINUTE: 2 * DAY, 2 * HOUR: 31 * DAY}
MAX_BUCKETS = 120
SILENT_AFTER_S = 30
FORGOTTEN_AFTER_S = 10 * MINUTE


class Worker(msgspec.Struct):
    name: str
    model: str
    lag: int
    records_per_s: float
    reported_s: float


@dataclass(frozen=True)
class Bucket:
    start_s: int
    records: int
    rejects: int
    labels: dict[str, int]
    directions: dict[str, int]


@dataclass(frozen=True)
class Status:
    now_s: float
    workers: list[Worker]
    silent: list[Worker]
    all_external: bool

    @property
    def lag(self) -> int:
        return sum(worker.lag for worker in self.workers)

    @property
    def records_per_s(self) -> float:
        return sum(worker.records_per_s for worker in self.workers)

    @property
    def warnings(self) -> list[str]:
        """The ways in which the deployment is blind, for the console and `check`."""
        found = []
        if not self.workers:
            found.append(
                "No worker is reporting, so nothing new will show. "
                "Run `faust -A stream_ids worker` with the same Redis and application id."
            )
        if self.all_external:
            found.append(NO_HOME_TRAFFIC)
        return found


class ActivityStore(Store):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._reported_at = time.monotonic()

    def report(
        self,
        worker: str,
        model: str,
        lag: int,
        *,
        records: int,
        rejects: int,
        labels: Mapping[str, int],
        directions: Mapping[str, int],
    ) -> None:
        """Add the counts since the last call that succeeded. `lag` is this worker's share."""
        now_s, at = self.begin(), time.monotonic()
        counts = {"records": records, "rejects": rejects}
        counts |= {f"label:{name}": count for name, count in labels.items()}
        counts |= {f"direction:{name}": count for name, count in directions.items()}
        rate = records / max(at - self._reported_at, 1)
        batch = self.redis.pipeline()
        entry = msgspec.json.encode(Worker(worker, model, int(lag), float(rate), now_s))
        batch.hset(self.key("workers"), worker, entry).hgetall(self.key("workers"))
        for step_s, kept_s in KEPT_S.items():
            bucket = self._bucket(step_s, int(now_s // step_s * step_s))
            for field, count in counts.items():
                if count:
                    batch.hincrby(bucket, field, int(count))
            batch.expire(bucket, kept_s + step_s)
        known = _workers(batch.execute()[1])
        self._reported_at = at
        if gone := [w.name for w in known if now_s - w.reported_s > FORGOTTEN_AFTER_S]:
            self.redis.hdel(self.key("workers"), *gone)

    def leave(self, worker: str) -> None:
        """For a clean shutdown, so that the worker is not shown as silent."""
        self.redis.hdel(self.key("workers"), worker)

    def status(self) -> Status:
        now_s = self.begin()
        known = _workers(self.redis.hgetall(self.key("workers")))
        recent = self._buckets(now_s, MINUTE, 10)
        return Status(
            now_s,
            [worker for worker in known if now_s - worker.reported_s <= SILENT_AFTER_S],
            [worker for worker in known if now_s - worker.reported_s > SILENT_AFTER_S],
            all_external(sum((Counter(bucket.directions) for bucket in recent), Counter[str]())),
        )

    def timeline(self, span_s: int) -> tuple[int, list[Bucket]]:
        """The step, and the buckets of the last `span_s` by when the flows were scored."""
        step_s = next((step for step in KEPT_S if span_s <= step * MAX_BUCKETS), max(KEPT_S))
        return step_s, self._buckets(self.begin(), step_s, span_s // step_s)

    def _bucket(self, step_s: int, start_s: int) -> str:
        return self.key("activity", str(step_s), str(start_s))

    def _buckets(self, now_s: float, step_s: int, count: int) -> list[Bucket]:
        starts = [(int(now_s // step_s) - back) * step_s for back in reversed(range(count))]
        batch = self.redis.pipeline(False)
        for start_s in starts:
            batch.hgetall(self._bucket(step_s, start_s))
        return [
            Bucket(
                start_s,
                int(fields.get(b"records", 0)),
                int(fields.get(b"rejects", 0)),
                _counts(fields, b"label:"),
                _counts(fields, b"direction:"),
            )
            for start_s, fields in zip(starts, batch.execute(), strict=True)
        ]


def _workers(stored: Mapping[bytes, bytes]) -> list[Worker]:
    return [msgspec.json.decode(stored[name], type=Worker) for name in sorted(stored)]


def _counts(fields: Mapping[bytes, bytes], prefix: bytes) -> dict[str, int]:
    return {
        field.removeprefix(prefix).decode(): int(count)
        for field, count in fields.items()
        if field.startswith(prefix)
    }
