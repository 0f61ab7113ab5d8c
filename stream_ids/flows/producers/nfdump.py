"""nfdump's JSON, and its CSV: 48 columns in older versions, 10 by default in newer ones."""

import re

import numpy as np

from stream_ids.flows.cells import Column
from stream_ids.flows.conversion import fill, mark_exported, require_evidence, share_flags
from stream_ids.flows.producer import Draft, Producer
from stream_ids.flows.record import UNORIENTED


def _icmp_number(text: str) -> float:
    parts = re.fullmatch(r"([0-9]{1,3})\.([0-9]{1,3})", text)
    return int(parts[1]) * 256 + int(parts[2]) if parts else np.nan


def convert(draft: Draft) -> None:
    # The newer CSV writes `type.code` for the destination port of ICMP.
    if (cells := draft.get("icmp_text")) is not None:
        draft["icmp_type"] = Column.of_numbers(cells.lookup(_icmp_number, np.float64))
    require_evidence(draft)
    fill(draft)
    mark_exported(draft)
    share_flags(draft.rows, draft.rows["traits"] & UNORIENTED != 0)


JSON = Producer(
    "nfdump",
    ("in_packets", "src4_addr", "src6_addr"),
    {
        "start": ("first", "t_first"),
        "end": ("last", "t_last"),
        "orig_packets": "in_packets",
        "orig_ip_bytes": "in_bytes",
        "proto": "proto",
        "orig_flags": "tcp_flags",
        "src_port": "src_port",
        "dst_port": "dst_port",
        "icmp_type": "icmp_type",
        "icmp_code": "icmp_code",
        "src_ip": ("src4_addr", "src6_addr"),
        "dst_ip": ("dst4_addr", "dst6_addr"),
        "resp_packets": "out_packets",
        "resp_ip_bytes": "out_bytes",
        "exporter": ("ip4_router", "ip6_router"),
    },
    convert,
)
LONG_CSV = Producer(
    "nfdump",
    ("ipkt",),
    {
        "start": "ts",
        "duration_s": "td",
        "src_ip": "sa",
        "dst_ip": "da",
        "src_port": "sp",
        "dst_port": "dp",
        "proto": "pr",
        "orig_flags": "flg",
        "orig_packets": "ipkt",
        "orig_ip_bytes": "ibyt",
        "resp_packets": "opkt",
        "resp_ip_bytes": "obyt",
        "exporter": "ra",
    },
    convert,
    footer=b"Summary",
)
SHORT_CSV = Producer(
    "nfdump",
    ("firstSeen",),
    {
        "start": "firstSeen",
        "duration_s": "duration",
        "proto": "proto",
        "src_ip": "srcAddr",
        "src_port": "srcPort",
        "dst_ip": "dstAddr",
        "dst_port": "dstPort",
        "icmp_text": "dstPort",
        "orig_flags": "flags",
        "orig_packets": "packets",
        "orig_ip_bytes": "bytes",
    },
    convert,
    footer=b"Summary",
)
