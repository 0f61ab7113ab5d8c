"""The same flows as each producer would publish them, with all the fields of its real samples."""

import json
from datetime import UTC, datetime
from functools import cache
from ipaddress import ip_address

from benchmarks.inputs import SHARED
from stream_ids.flows import protocols


@cache
def _sample(path):
    text = (SHARED / "data/formats" / path).read_text()
    return json.loads(text)[0] if text.startswith("[") else json.loads(text.splitlines()[0])


def _time(epoch_s, between="T", zone=""):
    return datetime.fromtimestamp(epoch_s, UTC).strftime(f"%Y-%m-%d{between}%H:%M:%S.%f{zone}")


class Flow:
    """A Zeek record under short names; `halves` gives it as one-way records."""

    def __init__(self, zeek):
        self.uid, self.proto, self.number = (
            zeek["uid"],
            zeek["proto"],
            protocols.number(zeek["proto"]),
        )
        self.start, self.end = zeek["ts"], zeek["ts"] + zeek.get("duration", 0)
        self.ends = tuple(zeek[f"id.{name}"] for name in ("orig_h", "resp_h", "orig_p", "resp_p"))
        self.sent = zeek.get("orig_pkts", 0), zeek.get("orig_ip_bytes", 0)
        self.received = zeek.get("resp_pkts", 0), zeek.get("resp_ip_bytes", 0)
        self.flags = 0 if self.proto != "tcp" else 27 if self.received[0] else 2

    def halves(self, *names):
        src, dst, src_port, dst_port = self.ends
        yield dict(zip(names, (*self.ends, *self.sent), strict=True))
        if self.received[0]:
            yield dict(zip(names, (dst, src, dst_port, src_port, *self.received), strict=True))


def goflow2(flow):
    shared = {
        "time_flow_start_ns": int(flow.start * 1e9),
        "time_flow_end_ns": int(flow.end * 1e9),
        "proto": flow.proto.upper(),
        "tcp_flags": flow.flags,
    }
    halves = flow.halves("src_addr", "dst_addr", "src_port", "dst_port", "packets", "bytes")
    return [_sample("goflow2/v2-ipfix.jsonl") | shared | half for half in halves]


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def goflow2_protobuf(flow):
    times = {111: int(flow.start * 1e9), 112: int(flow.end * 1e9)}
    for half in flow.halves(6, 7, 21, 22, 10, 9):
        fields = {1: 4, 11: "192.0.2.1", 20: flow.number, 26: flow.flags} | half | times
        parts = []
        for number, value in sorted(fields.items()):
            if isinstance(value, str):
                packed = ip_address(value).packed
                parts += _varint(number << 3 | 2), _varint(len(packed)), packed
            else:
                parts += _varint(number << 3), _varint(value)
        yield b"".join(parts)


def pmacct(flow):
    shared = {
        "timestamp_start": _time(flow.start, " "),
        "timestamp_end": _time(flow.end, " "),
        "ip_proto": flow.proto,
        "tcp_flags": str(flow.flags),
    }
    halves = flow.halves("ip_src", "ip_dst", "port_src", "port_dst", "packets", "bytes")
    return [_sample("same-traffic/v9/nfacctd.json") | shared | half for half in halves]


def nfdump(flow):
    flags = {0: "........", 2: "......S.", 27: "...AP.SF"}[flow.flags]
    shared = {
        "first": _time(flow.start),
        "last": _time(flow.end),
        "proto": flow.number,
        "tcp_flags": flags,
    }
    halves = flow.halves("src4_addr", "dst4_addr", "src_port", "dst_port", "in_packets", "in_bytes")
    return [_sample("same-traffic/v9/nfdump.json") | shared | half for half in halves]


def nprobe(flow, sample="nprobe/kafka.jsonl"):
    names = (
        "IPV4_SRC_ADDR IPV4_DST_ADDR L4_SRC_PORT L4_DST_PORT IN_PKTS IN_BYTES OUT_PKTS OUT_BYTES"
    )
    values = dict(zip(names.split(), (*flow.ends, *flow.sent, *flow.received), strict=True))
    times = {"FIRST_SWITCHED": int(flow.start), "LAST_SWITCHED": int(flow.end)}
    return [_sample(sample) | values | times | {"PROTOCOL": flow.number}]


def suricata(flow):
    sample = _sample("suricata/eve-flow.jsonl")
    names = ("pkts_toserver", "bytes_toserver", "pkts_toclient", "bytes_toclient")
    inner = sample["flow"] | dict(zip(names, (*flow.sent, *flow.received), strict=True))
    inner |= {"start": _time(flow.start, zone="+0000"), "end": _time(flow.end, zone="+0000")}
    ends = dict(zip(("src_ip", "dest_ip", "src_port", "dest_port"), flow.ends, strict=True))
    return [sample | ends | {"proto": flow.proto.upper(), "flow": inner}]


def filebeat(flow):
    sample, (src, dst, src_port, dst_port) = _sample("zeek-ecs/sample_event.jsonl"), flow.ends

    def side(address, port, counts):
        return {
            "address": address,
            "ip": address,
            "port": port,
            "packets": counts[0],
            "bytes": counts[1],
        }

    changes = {
        "@timestamp": _time(flow.start, zone="Z"),
        "source": side(src, src_port, flow.sent),
        "destination": side(dst, dst_port, flow.received),
        "network": sample["network"] | {"transport": flow.proto},
        "zeek": sample["zeek"] | {"session_id": flow.uid},
    }
    return [sample | changes]


FORMS = {
    "goflow2": goflow2,
    "goflow2, protobuf": goflow2_protobuf,
    "pmacct": pmacct,
    "nfdump": nfdump,
    "nProbe": nprobe,
    "nProbe, over 100 elements": lambda flow: nprobe(flow, "nprobe/json-labels.jsonl"),
    "Suricata": suricata,
    "Filebeat": filebeat,
}
