"""One made-up HTTPS connection as each producer writes it, and ways to read such records."""

import json
from collections import Counter

import numpy as np

from stream_ids.flows import addresses
from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.outcome import Decoded
from stream_ids.flows.record import FLOW, POSITION, Flows

CLIENT, SERVER = "10.1.2.3", "203.0.113.9"
START = 1_700_000_000.25  # 2023-11-14 22:13:20.25 UTC

ZEEK = {
    "ts": START, "uid": "Cabc1", "id.orig_h": CLIENT, "id.orig_p": 50123, "id.resp_h": SERVER,
    "id.resp_p": 443, "proto": "tcp", "service": "ssl", "duration": 1.5, "orig_bytes": 500,
    "resp_bytes": 4000, "conn_state": "SF", "local_orig": True, "local_resp": False,
    "history": "ShADadFf", "orig_pkts": 10, "orig_ip_bytes": 1020, "resp_pkts": 8,
    "resp_ip_bytes": 4420,
}  # fmt: skip
ECS = {
    "@timestamp": "2023-11-14T22:13:20.250Z",
    "destination": {"ip": SERVER, "port": 443, "bytes": 4420, "packets": 8},
    "event": {"dataset": "zeek.connection", "duration": 1_500_000_000},
    "network": {"transport": "tcp"},
    "source": {"address": CLIENT, "port": 50123, "bytes": 1020, "packets": 10},
    "zeek": {"connection": {"history": "ShADadFf", "state": "SF"}, "session_id": "Cabc1"},
}
GOFLOW2 = {
    "type": "IPFIX", "sampling_rate": 0, "sampler_address": "10.0.0.1",
    "time_flow_start_ns": 1_700_000_000_250_000_000, "time_flow_end_ns": 1_700_000_001_750_000_000,
    "bytes": 1020, "packets": 10, "src_addr": CLIENT, "dst_addr": SERVER, "proto": "TCP",
    "src_port": 50123, "dst_port": 443, "tcp_flags": 27, "icmp_type": 0, "icmp_code": 0,
}  # fmt: skip
GOFLOW2_V1 = {
    "Type": "NETFLOW_V9", "SamplerAddress": "10.0.0.1", "TimeFlowStart": 1_700_000_000,
    "TimeFlowEnd": 1_700_000_001, "TimeFlowStartMs": 1_700_000_000_250,
    "TimeFlowEndMs": 1_700_000_001_750, "Bytes": 1020, "Packets": 10, "SrcAddr": CLIENT,
    "DstAddr": SERVER, "Proto": 6, "SrcPort": 50123, "DstPort": 443, "TCPFlags": 27,
}  # fmt: skip
PMACCT = {
    "event_type": "purge", "peer_ip_src": "10.0.0.1", "ip_src": CLIENT, "ip_dst": SERVER,
    "port_src": 50123, "port_dst": 443, "tcp_flags": "27", "ip_proto": "tcp",
    "timestamp_start": "2023-11-14 22:13:20.250000", "timestamp_end": "1700000001.750000",
    "packets": 10, "flows": None, "bytes": 1020,
}  # fmt: skip
NPROBE = {
    "IPV4_SRC_ADDR": CLIENT, "IPV4_DST_ADDR": SERVER, "IPV6_SRC_ADDR": "::", "IPV6_DST_ADDR": "::",
    "L4_SRC_PORT": 50123, "L4_DST_PORT": 443, "PROTOCOL": 6, "IN_BYTES": 1020, "IN_PKTS": 10,
    "OUT_BYTES": 4420, "OUT_PKTS": 8, "FIRST_SWITCHED": 1_700_000_000,
    "FLOW_START_MILLISECONDS": 1_700_000_000_250, "FLOW_END_MILLISECONDS": 1_700_000_001_750,
    "CLIENT_TCP_FLAGS": 27, "SERVER_TCP_FLAGS": 27,
}  # fmt: skip
NFDUMP = {
    "type": "FLOW", "first": "2023-11-14T22:13:20.250", "last": "2023-11-14T22:13:21.750",
    "in_packets": 10, "in_bytes": 1020, "proto": 6, "tcp_flags": "...AP.SF", "src_port": 50123,
    "dst_port": 443, "src4_addr": CLIENT, "dst4_addr": SERVER, "ip4_router": "10.0.0.1",
}  # fmt: skip
SURICATA = {
    "timestamp": "2023-11-15T00:14:30.000000+0200", "flow_id": 77, "event_type": "flow",
    "src_ip": CLIENT, "src_port": 50123, "dest_ip": SERVER, "dest_port": 443, "proto": "TCP",
    "flow": {
        "pkts_toserver": 10, "pkts_toclient": 8, "bytes_toserver": 1160, "bytes_toclient": 4532,
        "start": "2023-11-15T00:13:20.250000+0200", "end": "2023-11-15T00:13:21.750000+0200",
    },
    "tcp": {"tcp_flags_ts": "1b", "tcp_flags_tc": "1b"},
}  # fmt: skip
ALL = [ZEEK, {"conn": ZEEK}, ECS, GOFLOW2, GOFLOW2_V1, PMACCT, NPROBE, NFDUMP, SURICATA]


def dumps(record):
    return json.dumps(record).encode() if isinstance(record, dict | list) else record


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


def decode(*records, decoder=None):
    """As messages at the offsets 0, 1, ..."""
    positions = np.zeros(len(records), POSITION)
    positions["offset"] = np.arange(len(records))
    return (decoder or _DECODER).decode([dumps(record) for record in records], positions)


def read(path, decoder=None):
    """A whole file as one `Decoded`."""
    batches = list((decoder or _DECODER).read(path))
    return Decoded(
        Flows.concat([batch.flows for batch in batches]),
        [reject for batch in batches for reject in batch.rejects],
        sum((batch.skips for batch in batches), Counter()),
    )


def values(flows):
    """Each flow as a dict, without its position, and with None for NaN."""
    rows = flows.rows
    ends = {s: addresses.to_text(rows[f"{s}_hi"], rows[f"{s}_lo"]) for s in ("src", "dst")}
    return [
        {name: row[name].item() if row[name] == row[name] else None for name in FLOW.names[8:]}
        | {side: texts[place].decode() for side, texts in ends.items()}
        | {"id": flows.ids[place].decode()}
        for place, row in enumerate(rows)
    ]


def one(record, decoder=None):
    """The values of the one flow that a message holds."""
    decoded = decode(record, decoder=decoder)
    assert not decoded.rejects
    (flow,) = values(decoded.flows)
    return flow


def table(records, separator=",", header=""):
    """Flat records as delimited text."""
    rows = [list(records[0]), *(record.values() for record in records)]
    return header + "".join(separator.join(map(str, row)) + "\n" for row in rows)


_DECODER = FlowDecoder()
