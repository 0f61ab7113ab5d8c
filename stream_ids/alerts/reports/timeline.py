"""Flows by class over time."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stream_ids.alerts.reports.words import when

MINUTE, HOUR, DAY = 60, 3600, 86_400
# Each divides the next, so that buckets can be merged exactly.
STEPS_S = [1, 5, 10, 30, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR]
STEPS_S += [12 * HOUR, *(DAY * 2**power for power in range(17))]
MAX_KEPT, MAX_DRAWN, MAX_TICKS = 4096, 200, 9
END_OF_TIME_S = 253_402_300_800  # the year 10000
# A few records with a wrong clock must not squeeze all others into one bar.
STRAY_SHARE = 0.002


@dataclass(frozen=True)
class Series:
    """Counts by label in buckets of `step_s` from `start_s` on. Empty buckets are left out."""

    start_s: int
    step_s: int
    length: int
    counts: Mapping[str, Mapping[int, int]]

    def time_s(self, bucket: int) -> int:
        return self.start_s + bucket * self.step_s

    @property
    def totals(self) -> dict[str, int]:
        return {label: sum(buckets.values()) for label, buckets in self.counts.items()}

    @property
    def labels(self) -> list[str]:
        return sorted(self.counts, key=lambda label: (label != "normal", label))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round times, each as a percentage of the width and as text."""
        span_s = self.length * self.step_s
        every_s = next((step for step in STEPS_S if span_s <= step * MAX_TICKS), STEPS_S[-1])
        form = "%H:%M:%S" if every_s < MINUTE else "%H:%M" if every_s < DAY else "%Y-%m-%d"
        first_s = -(-self.start_s // every_s) * every_s
        return [
            (
                round(100 * (time_s - self.start_s) / span_s, 2),
                when(time_s, "%b %d" if form == "%H:%M" and time_s % DAY == 0 else form),
            )
            for time_s in range(first_s, self.start_s + span_s, every_s)
        ]


class Timeline:
    """Counts flows by label and time, in bounded memory, whatever their order."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        self.totals = np.zeros(len(labels), np.int64)
        self._step_s = STEPS_S[0]
        self._counts: Counter[tuple[int, int]] = Counter()

    def add(self, times_s: np.ndarray, labels: np.ndarray) -> None:
        self.totals += np.bincount(labels, minlength=len(self.labels))
        timed = (times_s > 0) & (times_s < END_OF_TIME_S)
        buckets = (times_s[timed] // self._step_s).astype(np.int64)
        cells, counts = np.unique(buckets * len(self.labels) + labels[timed], return_counts=True)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
            self._counts[divmod(cell, len(self.labels))] += count
        while len(self._counts) > MAX_KEPT * len(self.labels):
            coarser = STEPS_S[STEPS_S.index(self._step_s) + 1]
            merged: Counter[tuple[int, int]] = Counter()
            for (bucket, label), count in self._counts.items():
                merged[bucket * self._step_s // coarser, label] += count
            self._step_s, self._counts = coarser, merged

    def series(self) -> Series | None:
        """None if no flow has a time. Flows far from all the others are left out."""
        if not self._counts:
            return None
        first_s, last_s = self._span()
        step_s = next(
            step
            for step in STEPS_S
            if step >= self._step_s and last_s // step - first_s // step < MAX_DRAWN
        )
        first = first_s // step_s
        counts: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for (bucket, label), count in self._counts.items():
            if first_s <= (time_s := bucket * self._step_s) <= last_s:
                counts[self.labels[label]][time_s // step_s - first] += count
        return Series(first * step_s, step_s, last_s // step_s - first + 1, counts)

    def _span(self) -> tuple[int, int]:
        cells = sorted(self._counts)
        times_s = np.array([bucket for bucket, _ in cells]) * self._step_s
        seen = np.cumsum([self._counts[cell] for cell in cells])
        low, high = times_s[seen.searchsorted(seen[-1] * np.array([STRAY_SHARE, 1 - STRAY_SHARE]))]
        reach_s = max(high - low, HOUR)
        near = times_s[(times_s >= low - reach_s) & (times_s <= high + reach_s)]
        return int(near[0]), int(near[-1])
