"""goflow2, which collects NetFlow, IPFIX and sFlow. `protobuf_fields` reads its binary form."""

import numpy as np

from stream_ids.flows.conversion import fill, mark_exported, remove_framing, require_evidence
from stream_ids.flows.producer import Draft, Producer

# sFlow's frame length has the Ethernet header and the frame check sequence.
_SFLOW_FRAMING_BYTES = 18


def convert(draft: Draft) -> None:
    # A home-made layout may well have `src_addr` and `bytes` too, with its times under other keys.
    own = draft.has("type", "exporter", "start_ns", "start_s", "start_ms", "orig_flags")
    draft.reject(
        ~own, "unrecognised", lambda _: "the keys are only partly goflow2's; set field_map"
    )
    require_evidence(draft)
    # sFlow samples every frame, ARP and the like too.
    draft.skip(~draft.has("src_ip", "dst_ip") & draft.has("type"), "goflow2 not IP")
    fill(draft)
    mark_exported(draft)
    sflow = draft["type"].lookup(lambda kind: kind in ("SFLOW_5", "1"), bool)
    if sflow.any():
        remove_framing(draft.rows, np.where(sflow, _SFLOW_FRAMING_BYTES, 0))


V2 = Producer(
    "goflow2",
    ("time_flow_start_ns", "time_received_ns", "src_addr"),
    {
        "type": "type",
        "sampling_rate": "sampling_rate",
        "exporter": "sampler_address",
        "start_ns": "time_flow_start_ns",
        "end_ns": "time_flow_end_ns",
        "orig_ip_bytes": "bytes",
        "orig_packets": "packets",
        "src_ip": "src_addr",
        "dst_ip": "dst_addr",
        "proto": "proto",
        "src_port": "src_port",
        "dst_port": "dst_port",
        "orig_flags": "tcp_flags",
        "icmp_type": "icmp_type",
        "icmp_code": "icmp_code",
        # Its schema took these names before it moved to nanoseconds.
        "start_s": "time_flow_start",
        "end_s": "time_flow_end",
        "start_ms": "time_flow_start_ms",
        "end_ms": "time_flow_end_ms",
    },
    convert,
)
V1 = Producer(
    "goflow2",
    ("SrcAddr",),
    {
        "type": "Type",
        "sampling_rate": "SamplingRate",
        "exporter": "SamplerAddress",
        "start_s": "TimeFlowStart",
        "end_s": "TimeFlowEnd",
        "start_ms": "TimeFlowStartMs",
        "end_ms": "TimeFlowEndMs",
        "orig_ip_bytes": "Bytes",
        "orig_packets": "Packets",
        "src_ip": "SrcAddr",
        "dst_ip": "DstAddr",
        "proto": "Proto",
        "src_port": "SrcPort",
        "dst_port": "DstPort",
        "orig_flags": "TCPFlags",
        "icmp_type": "IcmpType",
        "icmp_code": "IcmpCode",
    },
    convert,
)
