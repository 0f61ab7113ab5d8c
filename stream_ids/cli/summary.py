"""What `scan` found, for a person."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from stream_ids.alerts.rejects import describe
from stream_ids.cli.terminal import printable
from stream_ids.flows.outcome import Reject
from stream_ids.models.model import Model
from stream_ids.pipeline.score import Judged


class Summary:
    def __init__(self, model: Model, source_names: Mapping[int, str]) -> None:
        self._model, self._source_names = model, source_names
        self._labels = np.zeros(len(model.labels), int)
        self._rejects: Counter[str] = Counter()
        self._first_rejects: dict[str, Reject] = {}
        self.skips: Counter[str] = Counter()

    @property
    def records(self) -> int:
        return int(self._labels.sum()) + self._rejects.total() + self.skips.total()

    def add_verdicts(self, judged: Judged) -> None:
        self._labels += np.bincount(judged.decision.labels, minlength=len(self._labels))

    def add_rejects(self, rejects: Sequence[Reject]) -> None:
        for reject in rejects:
            self._rejects[reject.reason] += 1
            self._first_rejects.setdefault(reject.reason, reject)

    def lines(self, elapsed_s: float) -> Iterator[str]:
        flows = int(self._labels.sum())
        yield (
            f"Scored {flows:,} flows in {elapsed_s:.1f} s with model {self._model.version}; "
            f"{self._rejects.total():,} records rejected, {self.skips.total():,} skipped."
        )
        counts = {
            printable(k): n for k, n in zip(self._model.labels, self._labels, strict=True) if n
        }
        if counts:
            yield ""
        for label, count in counts.items():
            yield f"  {label:<{max(map(len, counts))}}  {count:>12,}  {count / flows:>7.2%}"
        if self._rejects:
            yield "\nRejected (--rejects PATH lists them all):"
        for reason, count in self._rejects.most_common():
            first = describe(self._first_rejects[reason], self._source_names)
            place = f"{first.position.source}, line {first.position.offset}"
            yield printable(f"  {count:,} {reason}; the first is at {place}: {first.detail}")
        if self.skips:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.skips.most_common())
            yield f"\nSkipped, as they are no flows: {printable(kinds)}"
