"""Two-way rows from one host, and their features by name."""

import numpy as np

from stream_ids.features.flow_features import FLOW_FEATURES, flow_features
from stream_ids.features.windows import HostWindows
from stream_ids.flows import record

EPOCH = 1_728_000_000  # a midnight, so both windows begin a half here


def syn(times, **fields):
    """Unanswered SYNs to one web server, `times` seconds after EPOCH."""
    rows = record.blank_rows(len(times))
    defaults = {
        "start_s": EPOCH + np.asarray(times, float),
        "duration_s": 0,
        "src_lo": record.IPV4_MAPPED | 0x0A00_0001,
        "dst_lo": record.IPV4_MAPPED | 0x0A00_0002,
        "src_port": 40_000,
        "dst_port": 443,
        "proto": record.TCP,
        "traits": record.HAS_ADDRESSES | record.HAS_FLAGS,
        "orig_packets": 1,
        "orig_ip_bytes": 60,
        "resp_packets": 0,
        "resp_ip_bytes": 0,
        "orig_flags": record.SYN,
    }
    for name, value in (defaults | fields).items():
        rows[name] = value
    return rows


def answered(times, **fields):
    flags = record.SYN | record.ACK | record.PSH | record.FIN
    sizes = {"orig_packets": 10, "orig_ip_bytes": 1000, "resp_packets": 8, "resp_ip_bytes": 4000}
    return syn(times, **({"orig_flags": flags, "resp_flags": flags} | sizes | fields))


def features(rows, windows=None):
    matrix = flow_features(rows, HostWindows(64) if windows is None else windows)
    return dict(zip(FLOW_FEATURES, matrix, strict=True))
