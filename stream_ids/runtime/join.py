"""Feature blocks that are out with the detectors, and the join of their scores."""

import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from stream_ids.flows.record import Flows
from stream_ids.models.model import Model
from stream_ids.pipeline.score import Judged, judge
from stream_ids.runtime import blocks


@dataclass(eq=False)
class Pending:
    """A flow is identified by its block's id and its row."""

    model: Model
    flows: Flows
    x: np.ndarray
    block_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    sent_at: float = 0
    sends: int = 0
    detected: dict[str, tuple[np.ndarray, str]] = field(default_factory=dict)
    judged: Judged | None = None

    @classmethod
    def split(cls, model: Model, flows: Flows) -> Iterator["Pending"]:
        """Scale the model's inputs, in as few blocks as fit in Kafka messages."""
        row_bytes = model.encode(flows[:1].columns).nbytes
        most = min(blocks.MAX_FEATURE_BYTES // row_bytes, blocks.MAX_SCORES)
        count = -(-len(flows) // max(1, most))
        for number in range(count):
            part = flows[len(flows) * number // count : len(flows) * (number + 1) // count]
            yield cls(model, part, model.encode(part.columns))

    def message(self) -> bytes:
        x = blocks.Array.of(self.x)
        return blocks.encode(blocks.Features(self.block_id, self.model.version, x))


class Join:
    """Shared by the enrich thread, which adds blocks, and the aggregator, which completes them."""

    def __init__(self) -> None:
        self._pending: dict[str, Pending] = {}
        self.completed = threading.Event()

    def expect(self, pending: Pending) -> None:
        self._pending[pending.block_id] = pending

    def forget(self, pending: Pending) -> None:
        self._pending.pop(pending.block_id, None)

    def add(self, scores: blocks.Scores) -> None:
        """Scores of unknown blocks are left from a resend or an earlier owner, and are ignored."""
        if (pending := self._pending.get(scores.block_id)) is None:
            return
        pending.detected[scores.detector] = scores.scores.values(), scores.error
        if len(pending.detected) == len(pending.model.detectors):
            self.forget(pending)
            in_order = [pending.detected[detector.name] for detector in pending.model.detectors]
            pending.judged = judge(pending.model, pending.flows, in_order)
            self.completed.set()
