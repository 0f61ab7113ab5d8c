"""What each producer's record of one connection reads as."""

import pytest
from support.records import (
    CLIENT,
    ECS,
    GOFLOW2,
    GOFLOW2_V1,
    NFDUMP,
    NPROBE,
    PMACCT,
    SERVER,
    START,
    SURICATA,
    ZEEK,
    decode,
    one,
    read,
    table,
    values,
    without,
)

from stream_ids.demo.zeek_json import zeek_json
from stream_ids.flows.record import (
    ACK,
    FIN,
    HAS_ADDRESSES,
    HAS_FLAGS,
    ONE_WAY,
    PSH,
    RST,
    SYN,
    UNORIENTED,
)

CLOSED = SYN | ACK | PSH | FIN
WHOLE = {
    "src": CLIENT, "dst": SERVER, "src_port": 50123, "dst_port": 443, "proto": 6, "start_s": START,
    "duration_s": 1.5, "orig_packets": 10, "orig_ip_bytes": 1020, "resp_packets": 8,
    "resp_ip_bytes": 4420, "orig_flags": CLOSED, "resp_flags": CLOSED, "sampling_rate": 1,
    "traits": HAS_ADDRESSES | HAS_FLAGS,
}  # fmt: skip
FROM_ZEEK = WHOLE | {"id": "Cabc1", "src_local": 1, "dst_local": 0}
TWO_WAY = WHOLE | {"traits": WHOLE["traits"] | UNORIENTED, "id": ""}
HALF = TWO_WAY | {"traits": WHOLE["traits"] | ONE_WAY}
HALF |= {"resp_packets": 0, "resp_ip_bytes": 0, "resp_flags": 0}

UNDERSCORED = {key.replace(".", "_"): value for key, value in ZEEK.items()}
FILEBEAT = ECS | {
    "@timestamp": "2024-01-01T00:00:00Z",
    "event": {"dataset": "zeek.connection"},
    "temp": {"duration": 1.5},
    "zeek": {"connection": {"ts": START, "history": "ShADadFf"}},
}
NPROBE_NUMBERS = {
    "8": CLIENT, "12": SERVER, "7": 50123, "11": 443, "4": 6, "1": 1020, "2": 10, "23": 4420,
    "24": 8, "152": 1_700_000_000_250, "153": 1_700_000_001_750, "6": 27,
}  # fmt: skip
CASES = {
    "zeek": (ZEEK, FROM_ZEEK),
    "zeek underscored": (UNDERSCORED, FROM_ZEEK),
    "zeek milliseconds": (ZEEK | {"ts": 1_700_000_000_250}, FROM_ZEEK),
    "corelight": ({"_path": "conn"} | ZEEK | {"ts": "2023-11-14T22:13:20.250000Z"}, FROM_ZEEK),
    "zeek-kafka": ({"sensor": "a", "conn": ZEEK}, FROM_ZEEK),
    "zeek-kafka underscored": ({"conn": UNDERSCORED}, FROM_ZEEK),
    "ecs": (ECS, WHOLE | {"id": "Cabc1"}),
    "filebeat": (FILEBEAT, WHOLE),
    "goflow2": (GOFLOW2, HALF),
    "goflow2 v1": (GOFLOW2_V1, HALF),
    "goflow2 v1 seconds": (
        without(GOFLOW2_V1, "TimeFlowStartMs", "TimeFlowEndMs"),
        HALF | {"start_s": 1_700_000_000, "duration_s": 1},
    ),
    "sflow": (
        GOFLOW2 | {"type": "SFLOW_5", "packets": 1, "bytes": 70, "sampling_rate": 512},
        HALF | {"orig_packets": 1, "orig_ip_bytes": 52, "sampling_rate": 512},
    ),
    "pmacct": (PMACCT, HALF),
    "pmacct flag names": (PMACCT | {"tcp_flags": ["ACK", "PSH", "SYN", "FIN"]}, HALF),
    "nprobe": (NPROBE, TWO_WAY),
    "nprobe numbers": (NPROBE_NUMBERS, TWO_WAY),
    "nprobe one way": (without(NPROBE, "OUT_BYTES", "OUT_PKTS"), HALF),
    "nfdump": (NFDUMP, HALF),
    "nfdump biflow": (NFDUMP | {"out_packets": 8, "out_bytes": 4420}, TWO_WAY),
    "suricata": (SURICATA, WHOLE | {"id": ""}),
}


def assert_reads(flow, expected):
    assert {name: flow[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_a_record_reads_as_expected(case):
    record, expected = CASES[case]
    assert_reads(one(record), expected)


def test_a_batch_names_the_producers_that_gave_flows():
    assert decode(ZEEK, GOFLOW2, SURICATA | {"event_type": "dns"}).producers == {"Zeek", "goflow2"}


def test_exporters_are_told_apart_by_address():
    other = GOFLOW2 | {"sampler_address": "10.0.0.2"}
    assert one(GOFLOW2)["exporter"] == one(PMACCT)["exporter"] != one(other)["exporter"]


def test_nfdump_csv_with_padding_and_summary(tmp_path):
    (path := tmp_path / "flows.csv").write_text(
        "ts,te,td,sa,da,sp,dp,pr,flg,ipkt,ibyt,opkt,obyt\n"
        f"2023-11-14 22:13:20,2023-11-14 22:13:21,    1.500,{CLIENT},{SERVER},50123,443,TCP,"
        "...AP.SF,10,1020,0,0\n"
        "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n1,1020,10,5440,6,102\n"
    )
    decoded = read(path)
    assert not decoded.rejects
    assert_reads(*values(decoded.flows), HALF | {"start_s": 1_700_000_000})


def test_nfdump_short_csv_has_icmp_in_the_port(tmp_path):
    row = {"firstSeen": "2023-11-14 22:13:20.250", "duration": 1.5, "proto": 6, "srcAddr": CLIENT}
    row |= {"srcPort": 50123, "dstAddr": SERVER, "dstPort": 443, "packets": 10, "bytes": 1020}
    unreachable = row | {"proto": 1, "srcPort": 0, "dstPort": "3.10"}
    (path := tmp_path / "flows.csv").write_text(table([row, unreachable]))
    tcp, icmp = values(read(path).flows)
    assert_reads(tcp, HALF | {"orig_flags": 0, "traits": HAS_ADDRESSES | ONE_WAY})
    assert (icmp["src_port"], icmp["dst_port"]) == (3, 10)


@pytest.mark.parametrize(
    ("told", "orig", "resp"),
    [
        ({"history": "S"}, SYN, 0),
        ({"history": "Sr"}, SYN, RST | ACK),
        ({"history": "ShR"}, SYN | RST, SYN | ACK),
        ({"history": "^dA"}, ACK, PSH | ACK),
        ({"history": "Ar"}, ACK, RST),
        ({"conn_state": "S0"}, SYN, 0),
        ({"conn_state": "REJ"}, SYN, RST | ACK),
        ({"history": "C", "conn_state": "OTH"}, 0, 0),
    ],
)
def test_zeek_flags_are_those_of_its_packets(told, orig, resp):
    flow = one(without(ZEEK, "history") | told)
    assert (flow["orig_flags"], flow["resp_flags"]) == (orig, resp)
    assert bool(flow["traits"] & HAS_FLAGS) == bool(orig)


def zeek_icmp(kind, second, **more):
    return ZEEK | {"proto": "icmp", "id.orig_p": kind, "id.resp_p": second} | more


IPV6_PING = zeek_icmp(128, 129, **{"id.orig_h": "fd00::1", "id.resp_h": "fd00::2"})
NO_PORTS = {"proto": "ICMP", "src_port": 0, "dst_port": 0}


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (zeek_icmp(8, 0), (1, 8, 0)),
        (zeek_icmp(13, 14), (1, 13, 0)),
        (zeek_icmp(3, 3), (1, 3, 3)),
        (IPV6_PING, (58, 128, 0)),
        (GOFLOW2 | NO_PORTS | {"icmp_type": 3, "icmp_code": 1}, (1, 3, 1)),
        (GOFLOW2 | NO_PORTS | {"dst_port": 769}, (1, 3, 1)),
        (NPROBE | {"PROTOCOL": 1, "L4_SRC_PORT": 0, "L4_DST_PORT": 0, "ICMP_TYPE": 769}, (1, 3, 1)),
        (PMACCT | {"ip_proto": "icmp", "port_src": 0, "port_dst": 2048}, (1, 8, 0)),
        (PMACCT | {"ip_proto": "icmp", "port_src": 0, "port_dst": 0}, (1, -1, -1)),
        (SURICATA | NO_PORTS | {"dest_port": 0, "icmp_type": 8, "icmp_code": 0}, (1, 8, 0)),
    ],
)
def test_icmp_is_type_and_code(record, expected):
    flow = one(record)
    assert (flow["proto"], flow["src_port"], flow["dst_port"]) == expected
    assert not flow["traits"] & HAS_FLAGS


@pytest.mark.parametrize(
    ("record", "name"),
    [
        ({"dns": without(ZEEK, "conn_state")}, "zeek dns"),
        ({"_path": "conn_long"} | ZEEK, "zeek conn_long"),
        ({"_path": "x509", "ts": START}, "zeek x509"),
        ({"_path": "anything at all", "ts": START}, "zeek other"),
        (dict(list(ZEEK.items())[:7]) | {"query": "example.org"}, "zeek other"),
        ({"ts": START, "fuid": "F1"}, "zeek other"),
        (ECS | {"event": {"dataset": "zeek.http"}}, "zeek http"),
        (SURICATA | {"event_type": "alert"}, "suricata alert"),
        (SURICATA | {"event_type": "anything at all"}, "suricata other"),
        ({"event_type": "purge_close"}, "pmacct marker"),
        (GOFLOW2 | {"src_addr": "", "dst_addr": "", "etype": "ARP"}, "goflow2 not IP"),
    ],
)
def test_other_logs_are_counted_skips(record, name):
    decoded = decode(record)
    assert (len(decoded.flows), list(decoded.rejects), decoded.skips) == (0, [], {name: 1})


def test_zeek_json_reads_back():
    histories = ({"history": history} for history in ("S", "Sr", "ShADdR", "ShA", "dA"))
    records = [ZEEK, IPV6_PING, without(ZEEK, "ts", "uid", "duration", "resp_pkts")]
    records += [ZEEK | {"proto": "unknown_transport", "ip_proto": 47}]
    flows = decode(*records, *(ZEEK | history for history in histories)).flows
    assert values(flows)[3]["proto"] == 47
    assert values(decode(*zeek_json(flows)).flows) == values(flows)


DAYS_49 = 49 * 86_400
ODDITIES = {
    "unset values": (
        ZEEK | {"duration": "-", "orig_pkts": "-", "history": "(empty)", "uid": "(empty)"},
        {"duration_s": 0, "orig_packets": None, "orig_flags": CLOSED, "id": ""},
    ),
    "gigabytes of payload": (ZEEK | {"resp_bytes": 3_900_000_000}, {"resp_ip_bytes": 4420}),
    "zero packets": (ZEEK | {"orig_pkts": 0, "orig_ip_bytes": 0}, {"orig_packets": 0}),
    "bytes without packets": (GOFLOW2 | {"packets": 0}, {"orig_packets": None}),
    "end before start": (NFDUMP | {"last": "2023-11-14T22:13:00"}, {"duration_s": None}),
    "49 days ahead": (ZEEK | {"ts": START + DAYS_49}, {"start_s": START + DAYS_49}),
    "clock near 1970": (ZEEK | {"ts": 19.5}, {"start_s": 19.5}),
    "no times": (
        without(PMACCT, "timestamp_start", "timestamp_end"),
        {"start_s": None, "duration_s": None},
    ),
    "zero for no end": (PMACCT | {"timestamp_end": "0.000000"}, {"duration_s": None}),
    "unused IPv4 fields": (
        NPROBE
        | {"IPV4_SRC_ADDR": "0.0.0.0", "IPV4_DST_ADDR": "0.0.0.0", "IPV6_DST_ADDR": "ff02::1"},
        {"src": "::", "dst": "ff02::1"},
    ),
    "NaN, infinite and negative": (
        ZEEK | {"orig_pkts": float("nan"), "resp_pkts": -4, "duration": float("inf")},
        {"orig_packets": None, "resp_packets": None, "duration_s": None, "orig_ip_bytes": 1020},
    ),
    "values of the wrong kind": (
        ZEEK | {"id.orig_p": 70_000, "proto": {}, "ts": [1], "orig_pkts": 10**400},
        {"src_port": -1, "proto": -1, "start_s": None, "orig_packets": None},
    ),
    "wrapped duration": (
        dict(list(NPROBE.items())[:11]) | {"FLOW_DURATION_MILLISECONDS": 4_293_467},
        {"duration_s": 1.5},
    ),
    "no flags exported": (GOFLOW2 | {"tcp_flags": 0}, {"traits": HAS_ADDRESSES | ONE_WAY}),
    "id too long to keep": (ZEEK | {"uid": "é" * 65}, {"id": ""}),
    "id that is a long number": (ZEEK | {"uid": 2**63 + 1}, {"id": str(2**63 + 1)}),
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_an_odd_value_costs_only_itself(oddity):
    record, expected = ODDITIES[oddity]
    assert_reads(one(record), expected)
