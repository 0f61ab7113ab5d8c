from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.halves import T0, batch, bits, conversations, end_of, half, has

from stream_ids.features.pairing import Pairing
from stream_ids.flows.record import (
    COUNTED,
    FLOW,
    HAS_FLAGS,
    ICMP,
    NO_REVERSE,
    ONE_WAY,
    REPLY_HALF,
    REQUEST_HALF,
    TCP,
    UDP,
    UNORIENTED,
    Flows,
    blank_rows,
    join_rows,
)

CLIENT, SERVER = "10.0.0.9:50000", "198.51.100.7:443"
PROBE = half("192.0.2.66:40000", "10.0.0.1:23", "S")


def request(flags="SAPF", at=0.0, **fields):
    return half(CLIENT, SERVER, flags, at, **{"packets": 5, "size": 100} | fields)


def reply(flags="SAPF", at=0.0, **fields):
    return half(SERVER, CLIENT, flags, at, **{"packets": 7, "size": 1000} | fields)


def paired(*rows):
    pairing = Pairing(1000)
    return Flows.concat([pairing.push(batch(*rows)), pairing.finish()]).rows


def one_by_one(*rows):
    """Each record arrives after the one before has given up waiting."""
    pairing = Pairing(1000)
    parts = [part for row in rows for part in (pairing.push(batch(row)), pairing.finish())]
    return Flows.concat(parts).rows


def test_both_halves_come_out_at_once_with_the_pairs_values():
    flows = batch(reply("SAP", at=0.25, duration_s=2.0), request("SAF", duration_s=1.0))
    flows = Flows(flows.rows, flows.ids, {"label": np.array([b"a", b"b"])})
    out = Pairing(10).push(flows, 100.0)
    assert out.rows["offset"].tolist() == [0, 1]
    assert (out.ids.tolist(), out.columns["label"].tolist()) == ([b"id0", b"id1"], [b"a", b"b"])
    for row in out.rows:
        assert (end_of(row), end_of(row, "dst")) == (CLIENT, SERVER)
        assert (row["start_s"], row["duration_s"]) == (T0, 2.25)
        assert (row["orig_packets"], row["orig_ip_bytes"]) == (5, 500)
        assert (row["resp_packets"], row["resp_ip_bytes"]) == (7, 7000)
        assert (row["orig_flags"], row["resp_flags"]) == (bits("SAF"), bits("SAP"))
    assert (out.rows["traits"] >> 2 << 2).tolist() == [REPLY_HALF, REQUEST_HALF | COUNTED]


def test_oriented_rows_are_returned_as_they_are():
    pairing = Pairing(10)
    pairing.push(batch(PROBE), 0.0)
    flows = batch(request(kind=0, resp_packets=3), half(CLIENT, SERVER, "S", kind=0), blank_rows(1))
    assert pairing.push(flows, 1.0) is flows


def test_a_lone_half_waits_for_a_tick_and_holds_back_later_conversations():
    pairing = Pairing(10)
    assert not len(pairing.push(batch(PROBE), 100.1))
    assert not len(pairing.push(batch(request(), reply()), 500.0))
    assert (pairing.waiting, pairing.oldest_received_s) == (3, 100.1)
    assert not len(pairing.tick(100.0))
    assert pairing.tick(100.1).rows["resp_packets"].tolist() == [0, 7, 7]
    assert (pairing.waiting, pairing.oldest_received_s) == (0, None)


def test_rows_with_no_received_time_never_expire():
    pairing = Pairing(10)
    pairing.push(batch(PROBE), None)
    assert not len(pairing.tick(1e18))
    assert len(pairing.finish()) == 1


@pytest.mark.parametrize(
    "row",
    [
        half("10.0.0.9:5353", "224.0.0.251:5353", proto=UDP),
        half("0.0.0.0:68", "255.255.255.255:67", proto=UDP),
        half("fe80::1:546", "ff02::2:547", proto=UDP),
        half("10.0.0.1:3", "10.0.0.9:3", proto=ICMP),
        half(CLIENT, SERVER, traits=ONE_WAY),
    ],
    ids=["multicast", "broadcast", "IPv6 multicast", "ICMP error", "no addresses"],
)
def test_what_can_have_no_mate_does_not_wait(row):
    assert len(Pairing(10).push(batch(row), 0.0)) == 1


def test_the_bound_pushes_out_the_oldest():
    pairing = Pairing(4)
    out = pairing.push(batch(*[half(f"10.0.0.9:{n}", SERVER, "S") for n in range(11)]), 0.0)
    assert (out.rows["src_port"].tolist(), pairing.waiting) == (list(range(7)), 4)


def test_a_reused_tuple_pairs_by_time():
    requests = [request(at=at, packets=at + 1) for at in (0, 3, 6, 100)]
    replies = [reply(at=at + 0.1, packets=at + 1) for at in (6, 0, 300, 3)]
    rows = conversations(paired(*requests, *replies))
    expected = [(1, 1), (4, 4), (7, 7), (101, 0), (0, 301)]
    assert rows[["orig_packets", "resp_packets"]].tolist() == expected


def test_halves_with_no_times_pair_in_order():
    halves = [make(at=np.nan, packets=n) for make in (request, reply) for n in (1, 2)]
    rows = conversations(paired(*halves))
    assert rows[["orig_packets", "resp_packets"]].tolist() == [(1, 1), (2, 2)]


def test_a_pair_has_flags_only_if_both_halves_do():
    assert has(paired(request(), reply(None)), HAS_FLAGS) == [False, False]


def test_two_way_records_that_each_hold_one_direction_pair():
    rows = paired(request(kind=UNORIENTED), reply(kind=UNORIENTED))
    assert rows[["orig_packets", "resp_packets"]].tolist() == [(5, 7)] * 2


@pytest.mark.parametrize("proto", [TCP, UDP])
def test_a_long_connection_counts_once_and_keeps_its_originator(proto):
    client, server = "10.0.0.9:20", "198.51.100.7:50000"
    if proto == UDP:
        client = "10.0.0.9:40000"
    part = {"proto": proto, "duration_s": 59}
    rows = paired(
        half(client, server, "SAP", 0, **part),
        half(server, client, "SAP", 0.1, **part),
        half(server, client, "AP", 60, **part),
        half(client, server, "A", 60.5, **part),
        half(server, client, "A", 120, **part),
    )
    assert {end_of(row) for row in rows} == {client}
    assert has(rows, COUNTED) == [False, True, True, True, True]


def test_retries_on_one_tuple_each_count():
    rows = paired(*[request("S", at=20 * n, packets=1) for n in range(3)])
    assert has(rows, COUNTED) == has(rows, NO_REVERSE) == [False] * 3


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3), (0, 3, 2, 1), (2, 0, 1), (0, 1, 2)])
def test_a_flow_seen_by_two_exporters_counts_once(order):
    copies = [make(at=n / 2, exporter=n) for n in (1, 2) for make in (request, reply)]
    rows = paired(*[copies[index] for index in order])
    assert {end_of(row) for row in rows} == {CLIENT}
    assert conversations(rows)[["orig_packets", "resp_packets"]].tolist() == [(5, 7)]


def test_a_late_reply_is_scored_on_the_pair():
    client, server = "10.0.0.9:7000", "198.51.100.7:40000"
    rows = one_by_one(
        half(client, server, proto=UDP), half(server, client, at=1, proto=UDP, size=90)
    )
    assert [end_of(row) for row in rows] == [client] * 2
    assert rows[["orig_ip_bytes", "resp_ip_bytes", "duration_s"]].tolist() == [
        (60, 0, 0),
        (60, 90, 1),
    ]
    assert (rows["traits"] >> 2 << 2).tolist() == [REQUEST_HALF, REPLY_HALF | COUNTED]


def test_a_late_request_is_scored_on_the_pair():
    rows = one_by_one(reply(), request())
    assert rows[["orig_packets", "resp_packets"]].tolist() == [(0, 7), (5, 7)]
    assert has(rows, COUNTED) == [False, True]


def test_a_late_echo_reply_is_the_askers():
    ping = half("10.0.0.9:8", "10.0.0.1:0", proto=ICMP)
    rows = one_by_one(ping, half("10.0.0.1:0", "10.0.0.9:0", proto=ICMP))
    assert [end_of(row) for row in rows] == ["10.0.0.9:8"] * 2


def test_restore_under_a_smaller_bound_loses_nothing():
    before, after = Pairing(100), Pairing(2)
    before.push(batch(*[PROBE] * 9, request()), 0.0)
    after.restore(before.state())
    out = Flows.concat([after.push(batch(reply()), 1.0), after.finish()])
    assert out.rows["resp_packets"].tolist() == [0] * 9 + [7, 7]


def test_a_newer_state_is_refused():
    with pytest.raises(ValueError, match="version 99"):
        Pairing(10).restore(Pairing(10).state() | {"version": np.array([99])})


ends = st.sampled_from(["10.0.0.1:53", "10.0.0.1:0", "10.0.0.2:8", "10.0.0.2:50000", "::1:-1"])
records = st.builds(
    half,
    ends,
    ends,
    flags=st.sampled_from([None, "S", "SA", "AP", "RA"]),
    at=st.sampled_from([0, 0.5, 40, 1e7, np.nan]),
    proto=st.sampled_from([TCP, TCP, UDP, ICMP, -1]),
    packets=st.sampled_from([0, 1, 4, np.nan]),
    size=st.sampled_from([40, 500]),
    kind=st.sampled_from([ONE_WAY, ONE_WAY, ONE_WAY, UNORIENTED, 0]),
    duration_s=st.sampled_from([0, 60, np.nan]),
    exporter=st.integers(0, 1),
    resp_packets=st.sampled_from([0, 0, 0, 2]),
)


def run(flows, max_waiting, cuts, restoring):
    """Ten rows arrive each second; `cuts` are further places where a batch ends."""
    pairing, parts = Pairing(max_waiting), []
    edges = sorted({*range(0, len(flows), 10), *(cut % len(flows) for cut in cuts), len(flows)})
    for start, stop in pairwise(edges):
        if start % 10 == 0:
            parts.append(pairing.tick(start // 10 - 2))
        parts.append(pairing.push(flows[start:stop], start // 10))
        assert pairing.waiting == stop - sum(map(len, parts)) <= max_waiting
        if restoring:
            state, pairing = pairing.state(), Pairing(max_waiting)
            pairing.restore(state)
    return Flows.concat([*parts, pairing.finish()])


@settings(max_examples=60)
@given(
    st.lists(records, min_size=1, max_size=12),
    st.randoms(use_true_random=True),
    st.sampled_from([1, 3, 100]),
    st.sets(st.integers(0, 59)),
)
def test_batch_ends_and_restores_change_nothing(kinds, random, max_waiting, cuts):
    rows = join_rows(random.choices(kinds, k=60))
    back = np.array([random.random() < 0.5 for _ in rows])
    for src, dst in (("src_hi", "dst_hi"), ("src_lo", "dst_lo"), ("src_port", "dst_port")):
        rows[src][back], rows[dst][back] = rows[dst][back], rows[src][back]
    flows = batch(rows)
    flows = Flows(flows.rows, flows.ids, {"place": np.arange(60.0), "ids": flows.ids})

    whole = run(flows, max_waiting, (), restoring=False)
    cut = run(flows, max_waiting, cuts, restoring=True)
    for name in FLOW.names:
        np.testing.assert_array_equal(cut.rows[name], whole.rows[name])
    offsets = cut.rows["offset"].tolist()
    assert sorted(offsets) == list(range(60))
    assert cut.columns["place"].tolist() == offsets
    assert cut.ids.tolist() == cut.columns["ids"].tolist() == [b"id%d" % n for n in offsets]
    assert not any(has(cut.rows, ONE_WAY | UNORIENTED))


def test_forwarded_rows_pass_straight_through():
    rows = paired(
        request(), reply(), PROBE, reply(at=500), request(kind=UNORIENTED, resp_packets=2)
    )
    forwarded = Flows(rows, np.zeros(len(rows), "S1"))
    assert Pairing(10).push(forwarded, 0.0) is forwarded


def test_ids_and_columns_of_differing_batches_stay_with_their_rows():
    pairing = Pairing(10)
    pairing.push(Flows(PROBE, np.array([b"a"]), {"score": np.array([1.5])}))
    pairing.push(Flows(request(), np.array([b"a longer id"]), {"label": np.array([b"scan"])}))
    out = pairing.finish()
    assert out.ids.tolist() == [b"a", b"a longer id"]
    assert out.columns["label"].tolist() == [b"", b"scan"]
    np.testing.assert_array_equal(out.columns["score"], [1.5, np.nan])
