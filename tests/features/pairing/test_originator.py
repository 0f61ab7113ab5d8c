"""Who began a conversation, seen through `Pairing`."""

import pytest
from support.halves import batch, bits, end_of, half, has

from stream_ids.features.pairing import Pairing
from stream_ids.flows.record import (
    ICMP,
    ICMP6,
    NO_REVERSE,
    REPLY_HALF,
    REQUEST_HALF,
    TCP,
    UDP,
    UNORIENTED,
    Flows,
)

A, B = "10.0.0.9", "198.51.100.7"


def paired(*rows):
    pairing = Pairing(1000)
    return Flows.concat([pairing.push(batch(*rows)), pairing.finish()]).rows


@pytest.mark.parametrize("reply_first", [False, True])
@pytest.mark.parametrize(
    ("client_port", "server_port", "proto", "request_flags", "reply_flags", "delay_s"),
    [
        pytest.param(50000, 443, TCP, "SAPF", "SAPF", 0, id="tied times"),
        pytest.param(2000, 3389, TCP, "SAP", "SAP", 0, id="a service above its client's port"),
        pytest.param(41000, 7777, TCP, "SAP", "SAP", 0, id="an unknown service"),
        pytest.param(20, 50000, TCP, "SAPF", "SAF", 0.02, id="active FTP"),
        pytest.param(53, 40000, TCP, "S", "RA", 0, id="scan from 53 of a closed port"),
        pytest.param(80, 40000, TCP, "SR", "SA", 0, id="scan from 80 of an open port"),
        pytest.param(22, 80, TCP, "A", "R", 0, id="ACK scan from a low port"),
        pytest.param(50000, 443, TCP, "A", "AP", -3, id="the server speaks first midstream"),
        pytest.param(50000, 443, TCP, "R", "FA", -0.1, id="the client resets a stale close"),
        pytest.param(50000, 443, TCP, None, None, 0, id="no flags"),
        pytest.param(50000, 443, TCP, "", "", 0, id="flags of zero"),
        pytest.param(7660, 53, UDP, None, None, 0, id="DNS"),
        pytest.param(53, 161, UDP, None, None, 0.01, id="UDP scan from 53"),
        pytest.param(123, 123, UDP, None, None, 0.01, id="equal ports"),
    ],
)
def test_a_pair_runs_from_its_originator(
    client_port, server_port, proto, request_flags, reply_flags, delay_s, reply_first
):
    client, server = f"{A}:{client_port}", f"{B}:{server_port}"
    halves = [
        half(client, server, request_flags, proto=proto, packets=2),
        half(server, client, reply_flags, at=delay_s, proto=proto, packets=3),
    ]
    rows = paired(*(halves[::-1] if reply_first else halves))
    assert [(end_of(row), end_of(row, "dst")) for row in rows] == [(client, server)] * 2
    assert rows[["orig_packets", "resp_packets"]].tolist() == [(2, 3)] * 2
    assert has(rows, REPLY_HALF) == [reply_first, not reply_first]


def test_two_exporters_clocks_do_not_pick_the_originator():
    rows = paired(
        half(f"{B}:7777", f"{A}:41000", "SAP", at=-1, exporter=1),
        half(f"{A}:41000", f"{B}:7777", "SAP", exporter=2),
    )
    assert [end_of(row) for row in rows] == [f"{A}:41000"] * 2


@pytest.mark.parametrize(
    ("src_port", "dst_port", "proto", "flags", "packets", "size"),
    [
        pytest.param(443, 50000, TCP, "SA", 3, 60, id="SYN+ACK"),
        pytest.param(40000, 80, TCP, "SA", 1, 60, id="SYN+ACK to a scan from 80"),
        pytest.param(31337, 50000, TCP, "RA", 1, 40, id="a closed port"),
        pytest.param(443, 50000, TCP, "SAPF", 9, 900, id="a whole answer"),
        pytest.param(443, 50000, TCP, "A", 1, 52, id="a keep-alive"),
        pytest.param(443, 50000, TCP, None, 9, 900, id="no flags"),
        pytest.param(53, 7660, UDP, None, 1, 120, id="DNS"),
    ],
)
def test_a_lone_reply_is_turned_round(src_port, dst_port, proto, flags, packets, size):
    rows = paired(half(f"{B}:{src_port}", f"{A}:{dst_port}", flags, 0, proto, packets, size))
    assert end_of(rows[0]) == f"{A}:{dst_port}"
    assert rows[["orig_packets", "resp_packets"]].tolist() == [(0, packets)]
    assert has(rows, REPLY_HALF) == has(rows, NO_REVERSE) == [True]


@pytest.mark.parametrize(
    ("src_port", "dst_port", "proto", "flags", "size"),
    [
        pytest.param(53, 40000, TCP, "S", 44, id="SYN from 53"),
        pytest.param(80, 40000, TCP, "F", 40, id="FIN from 80"),
        pytest.param(80, 3389, TCP, "A", 40, id="ACK from 80"),
        pytest.param(50000, 443, TCP, "R", 40, id="a client's reset"),
        pytest.param(53, 161, UDP, None, 85, id="from 53 to a service"),
        pytest.param(53, 40000, UDP, None, 28, id="an empty datagram from 53"),
        pytest.param(-1, -1, UDP, None, 100, id="no ports"),
    ],
)
def test_a_lone_probe_stays_its_senders(src_port, dst_port, proto, flags, size):
    rows = paired(half(f"{B}:{src_port}", f"{A}:{dst_port}", flags, proto=proto, size=size))
    assert end_of(rows[0]) == f"{B}:{src_port}"
    assert (has(rows, REQUEST_HALF), has(rows, NO_REVERSE)) == ([True], [False])


def from_port_53(sizes):
    return [
        half(f"{B}:53", f"{A}:{30000 + n}", at=n, proto=UDP, size=size)
        for n, size in enumerate(sizes)
    ]


def test_a_run_of_like_datagrams_from_53_is_a_scan_where_requests_would_be_seen():
    answered = [half(f"{A}:5000", f"{B}:80", "SA"), half(f"{B}:80", f"{A}:5000", "SA")]
    assert sum(has(paired(*answered, *from_port_53([70] * 50))[2:], REQUEST_HALF)) == 46
    assert all(has(paired(*answered, *from_port_53(range(70, 120)))[2:], REPLY_HALF))
    assert all(has(paired(*from_port_53([70] * 50)), REPLY_HALF))


@pytest.mark.parametrize(
    ("src_port", "dst_port", "flags", "resp_flags", "turned"),
    [
        (443, 50000, "SAPF", "SAPF", True),
        (50000, 443, "SAPF", "SAPF", False),
        (40000, 53, "RA", "S", True),
        (53, 40000, "S", "RA", False),
        (40000, 50000, "SAP", "SAP", False),
    ],
)
def test_a_two_way_record_may_list_the_server_first(src_port, dst_port, flags, resp_flags, turned):
    ends = f"{B}:{src_port}", f"{A}:{dst_port}"
    reverse = {"resp_packets": 7, "resp_ip_bytes": 700, "resp_flags": bits(resp_flags)}
    (row,) = paired(half(*ends, flags, kind=UNORIENTED, src_local=0, dst_local=1, **reverse))
    assert (end_of(row), end_of(row, "dst")) == (ends[::-1] if turned else ends)
    assert (row["orig_ip_bytes"], row["src_local"]) == ((700, 1) if turned else (60, 0))
    assert not row["traits"] & (UNORIENTED | REQUEST_HALF | REPLY_HALF | NO_REVERSE)


def test_a_two_way_record_in_which_only_the_second_end_spoke():
    reverse = {"packets": 0, "resp_packets": 1, "resp_ip_bytes": 60}
    (row,) = paired(half(f"{B}:443", f"{A}:50000", "S", kind=UNORIENTED, **reverse))
    assert end_of(row) == f"{A}:50000"
    assert (row["orig_packets"], row["orig_flags"], row["resp_flags"]) == (1, bits("S"), 0)


@pytest.mark.parametrize("reply_first", [False, True])
@pytest.mark.parametrize(
    ("proto", "asker", "target", "request_type", "reply_type"),
    [(ICMP, B, A, 8, 0), (ICMP, A, B, 13, 14), (ICMP6, "2001:db8::9", "2001:db8::1", 128, 129)],
)
def test_icmp_pairs_by_type(proto, asker, target, request_type, reply_type, reply_first):
    halves = [
        half(f"{asker}:{request_type}", f"{target}:0", proto=proto),
        half(f"{target}:{reply_type}", f"{asker}:0", proto=proto),
    ]
    rows = paired(*(halves[::-1] if reply_first else halves))
    assert [end_of(row) for row in rows] == [f"{asker}:{request_type}"] * 2
    assert rows["resp_packets"].tolist() == [1, 1]


@pytest.mark.parametrize(("kind", "code"), [(8, 0), (3, 3)], ids=["pings", "errors"])
def test_like_icmp_messages_in_both_directions_are_not_a_pair(kind, code):
    rows = paired(*[half(f"{a}:{kind}", f"{b}:{code}", proto=ICMP) for a, b in ((A, B), (B, A))])
    assert [end_of(row) for row in rows] == [f"{A}:{kind}", f"{B}:{kind}"]
    assert rows["resp_packets"].tolist() == [0, 0]


@pytest.mark.parametrize("kind", [0, -1])
@pytest.mark.parametrize(
    ("size", "asks"), [(28, True), (60, True), (84, True), (56, False), (120, False)]
)
def test_icmp_with_a_lost_type_is_a_question_only_at_a_pings_size(size, asks, kind):
    rows = paired(half(f"{B}:{kind}", f"{A}:{kind}", proto=ICMP, size=size))
    assert (rows["src_port"].tolist(), has(rows, NO_REVERSE)) == ([-1], [not asks])


def test_type_0_is_an_echo_reply_from_an_exporter_that_gives_types():
    rows = paired(half(f"{A}:3", f"{B}:3", proto=ICMP), half(f"{B}:0", f"{A}:0", proto=ICMP))
    assert rows["src_port"].tolist() == [3, 0]


@pytest.mark.parametrize("request_type", [8, 0], ids=["typed", "type lost by the exporter"])
def test_a_ping_sweep_belongs_to_the_sweeper(request_type):
    asked = [half(f"{B}:{request_type}", f"10.0.0.{n}:0", at=n, proto=ICMP) for n in range(40)]
    replies = [half(f"10.0.0.{n}:0", f"{B}:0", at=n + 0.01, proto=ICMP) for n in range(0, 40, 4)]
    rows = paired(*replies[:5], *asked, *replies[5:])
    assert {end_of(row) for row in rows} == {f"{B}:{request_type or -1}"}
    assert (rows["resp_packets"] == 0).sum() == 30
    assert not any(has(rows, NO_REVERSE))
