"""Rejects as JSON."""

from collections.abc import Mapping

import msgspec

from stream_ids.alerts.messages import Position, Rejected
from stream_ids.flows.limits import REJECT_BYTES
from stream_ids.flows.outcome import Reject


def describe(reject: Reject, source_names: Mapping[int, str]) -> Rejected:
    source = source_names.get(reject.source, f"{reject.source:016x}")
    partition = None if reject.partition < 0 else int(reject.partition)
    return Rejected(
        reject.reason,
        _text(reject.detail[:REJECT_BYTES].encode(errors="replace")),
        Position(
            _text(source.encode(errors="replace")), partition, int(reject.offset), int(reject.index)
        ),
        _text(reject.record[:REJECT_BYTES]),
    )


def reject_json(reject: Reject, source_names: Mapping[int, str]) -> tuple[bytes, bytes]:
    """The Kafka key, which is the same on a replay, and the message."""
    key = f"{reject.source:016x}-{reject.partition}-{reject.offset}-{reject.index}"
    return key.encode(), msgspec.json.encode(describe(reject, source_names))


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
