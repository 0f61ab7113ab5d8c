"""Load or compile the kernels before the first real flow has to wait for them."""

import numpy as np

from stream_ids.alerts.direction import Home
from stream_ids.alerts.rules import RuleSet
from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.record import POSITION, Flows
from stream_ids.models.model import Model
from stream_ids.pipeline.enrich import with_features
from stream_ids.pipeline.inputs import are_flow_features
from stream_ids.pipeline.score import score
from stream_ids.pipeline.shard import Shard, by_partition
from stream_ids.pipeline.triage import Triage

_RECORD = (
    b'{"ts":1.0,"uid":"C1","id.orig_h":"192.0.2.1","id.orig_p":49152,"id.resp_h":"192.0.2.2",'
    b'"id.resp_p":80,"proto":"tcp","history":"S","orig_pkts":1,"orig_ip_bytes":60}'
)
_ROWS = 2  # numba takes a one-row matrix for another layout


def warm_up(model: Model) -> None:
    """Take two flows through every step. Raises `ModelError` if the model cannot score."""
    positions = np.zeros(_ROWS, POSITION)
    positions["offset"] = range(_ROWS)
    decoded = FlowDecoder().decode([_RECORD] * _ROWS, positions)
    partition, flows = next(by_partition(decoded.flows, 1))
    enriched = Shard(partition, 1).push(flows, 0)
    flows = with_features(enriched.flows, enriched.features)
    if not are_flow_features(model.inputs):
        kinds = {"number": float, "category": "S1"}
        blanks = {name: np.zeros(_ROWS, kinds[kind]) for name, kind in model.inputs.items()}
        flows = Flows(flows.rows, flows.ids, blanks)
    judged = score(model, flows, model.encode(flows.columns))
    judged.decision.labels[:] = 1  # an attack goes further
    Triage(model, Home(()), RuleSet)(judged).lines()
