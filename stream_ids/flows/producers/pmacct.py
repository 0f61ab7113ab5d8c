"""pmacct's daemons (nfacctd, sfacctd, pmacctd)."""

from stream_ids.flows.conversion import fill, mark_exported, require_evidence
from stream_ids.flows.producer import Draft, Producer
from stream_ids.flows.protocols import is_icmp


def convert(draft: Draft) -> None:
    require_evidence(draft)
    fill(draft)
    mark_exported(draft)
    # pmacct has no ICMP fields. It mostly writes zero ports, which would pass for an echo reply.
    rows = draft.rows
    untyped = is_icmp(rows["proto"]) & (rows["src_port"] == 0)
    rows["src_port"][untyped] = rows["dst_port"][untyped] = -1


PMACCT = Producer(
    "pmacct",
    ("ip_src",),
    {
        "exporter": "peer_ip_src",
        "src_ip": "ip_src",
        "dst_ip": "ip_dst",
        "src_port": "port_src",
        "dst_port": "port_dst",
        "orig_flags": "tcp_flags",
        "proto": "ip_proto",
        "sampling_rate": "sampling_rate",
        "start": ("timestamp_start", "timestamp_min"),
        "end": ("timestamp_end", "timestamp_max"),
        "orig_packets": "packets",
        "orig_ip_bytes": "bytes",
    },
    convert,
)
