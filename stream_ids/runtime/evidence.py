"""Evidence as it is on the evidence topic."""

from collections.abc import Iterator

import msgspec

from stream_ids.alerts.evidence import Evidence
from stream_ids.runtime import blocks


class EvidenceBlock(msgspec.Struct):
    routed_id: int  # the `Cluster.source` of the routed topic, to which the places belong
    evidence: Evidence


def evidence_messages(evidence: Evidence, routed_id: int) -> Iterator[bytes]:
    """As few Kafka messages as it fits in. Send them in this order."""
    message = blocks.encode(EvidenceBlock(routed_id, evidence))
    if len(message) <= blocks.MAX_BLOCK_BYTES or len(evidence.sightings) == 1:
        yield message
    else:
        for half in evidence.halves():
            yield from evidence_messages(half, routed_id)
