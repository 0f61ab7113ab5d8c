"""Two-way flows as one-way records from exporters that miss part of the traffic."""

import numpy as np
from support.one_way import label_flows

from stream_ids.demo.simulator.exporters import packet_samples, sampled
from stream_ids.flows.protocols import icmp_counterpart, is_icmp
from stream_ids.flows.record import NO_REVERSE, ONE_WAY

_SIDES = [(f"src_{name}", f"dst_{name}") for name in ("hi", "lo", "port", "local")] + [
    (f"orig_{name}", f"resp_{name}") for name in ("packets", "ip_bytes", "flags")
]


def halves(flows, requests=True, replies=True):
    """One record for each direction that is seen. Nothing says that the other may be missing."""
    out = flows[np.repeat(np.arange(len(flows)), 2)]
    rows, back = out.rows, out.rows[1::2]
    for own, other in _SIDES:
        back[own], back[other] = flows.rows[other], flows.rows[own]
    icmp = is_icmp(back["proto"])
    back["src_port"][icmp] = icmp_counterpart(back["proto"][icmp], flows.rows["src_port"][icmp])
    back["dst_port"][icmp] = 0
    rows["resp_packets"] = rows["resp_ip_bytes"] = rows["resp_flags"] = 0
    rows["traits"] = rows["traits"] & ~np.uint16(NO_REVERSE) | ONE_WAY
    rows["offset"], rows["index"] = np.arange(len(rows)), 0
    return out[(rows["orig_packets"] > 0) & np.tile([requests, replies], len(flows))]


def _undeclared(flows):
    flows.rows["sampling_rate"] = 1
    return flows


EXPORTERS = {
    "both directions": lambda flows, rng: halves(flows),
    "requests only": lambda flows, rng: halves(flows, replies=False),
    "replies only": lambda flows, rng: halves(flows, requests=False),
    "sampled flows": lambda flows, rng: halves(sampled(flows, rng)),
    "sampled, rate not given": lambda flows, rng: halves(_undeclared(sampled(flows, rng))),
    "single packets (sFlow)": lambda flows, rng: halves(packet_samples(flows, rng)),
}


def labels_through(exporter, flows, model, seed=0):
    """The true and the given label of each record that one of `EXPORTERS` makes."""
    records = EXPORTERS[exporter](flows, np.random.default_rng(seed))
    truth = records.columns["label"].astype(str)
    return truth, label_flows(records, model)[1] if len(records) else truth
