"""When silence proves nothing, seen through `Pairing`."""

import numpy as np
import pytest
from support.halves import batch, half, has

from stream_ids.features.pairing import Pairing
from stream_ids.features.pairing.exporters import MAX_EXPORTERS
from stream_ids.flows.record import NO_REVERSE, ONE_WAY, UDP, Flows

CLIENT, SERVER = "10.0.0.9:50000", "198.51.100.7:443"
either_kind = pytest.mark.parametrize("kind", [ONE_WAY, 0], ids=["one-way", "Zeek"])


def paired(*rows):
    pairing = Pairing(10_000)
    return Flows.concat([pairing.push(batch(*rows)), pairing.finish()]).rows


def browsing(count, flags="SAPF", **fields):
    return [
        half(
            f"10.0.0.9:{40000 + n}",
            f"203.0.113.{n % 200}:443",
            flags,
            n,
            packets=9,
            size=300,
            **fields,
        )
        for n in range(count)
    ]


def answered(count, **fields):
    replies = [
        half(
            f"203.0.113.{n % 200}:443",
            f"10.0.0.9:{40000 + n}",
            "SAPF",
            n,
            packets=9,
            size=900,
            **fields,
        )
        for n in range(count)
    ]
    return [row for pair in zip(browsing(count, **fields), replies, strict=True) for row in pair]


def query(**fields):
    return half("10.0.0.9:51000", "192.0.2.53:53", proto=UDP, **fields)


@either_kind
@pytest.mark.parametrize(
    ("flags", "unseen"), [("S", False), ("A", False), ("FA", False), ("SAF", True), ("AP", True)]
)
def test_flags_can_show_that_there_was_an_answer(flags, unseen, kind):
    assert has(paired(half(CLIENT, SERVER, flags, packets=3, kind=kind)), NO_REVERSE) == [unseen]


@either_kind
def test_a_sampled_flow_may_have_had_an_answer(kind):
    assert has(paired(half(CLIENT, SERVER, "S", sampling_rate=100, kind=kind)), NO_REVERSE) == [
        True
    ]


def test_a_sampled_pair_lacks_nothing():
    assert not any(has(paired(*answered(2, sampling_rate=100)), NO_REVERSE))


@either_kind
@pytest.mark.parametrize("flags", ["SAPF", None])
def test_an_exporter_that_sees_one_direction_is_learnt(flags, kind):
    rows = paired(
        query(exporter=1, kind=kind),
        *browsing(4, flags, exporter=1, kind=kind),
        query(exporter=1, at=100, kind=kind),
        query(exporter=1 + MAX_EXPORTERS, at=200, kind=kind),
    )
    assert has(rows[[0, -2, -1]], NO_REVERSE) == [False, True, False]


def test_an_exporter_that_samples_without_saying_so_is_learnt():
    packets = [half(f"203.0.113.{n}:443", CLIENT, "A", n, size=500 + n) for n in range(8)]
    assert has(paired(*packets, query()), NO_REVERSE)[-1]


@pytest.mark.parametrize(("lone", "unseen"), [(5, False), (20, True)])
def test_an_exporter_may_see_one_direction_of_part_of_the_traffic(lone, unseen):
    assert has(paired(*answered(40), *browsing(lone, start_s=0), query()), NO_REVERSE)[-1] == unseen


def test_an_exporter_of_nothing_but_requests_for_names_is_learnt():
    queries = [query(at=100 * n, size=60 + n) for n in range(20)]
    assert has(paired(*queries), NO_REVERSE) == [False] * 8 + [True] * 12
    assert not any(has(paired(*answered(1), *queries), NO_REVERSE)), "a resolver that is down"
    sweep = [half("192.0.2.66:40000", f"10.1.0.{n}:53", proto=UDP) for n in range(200)]
    assert not any(has(paired(*sweep), NO_REVERSE))
    strangers = [
        half(f"192.0.2.{n}:40000", "10.1.0.1:53", proto=UDP, size=60 + n) for n in range(99)
    ]
    assert not any(has(paired(*strangers), NO_REVERSE))


def test_an_exporter_is_trusted_again_once_it_sees_both_directions():
    rows = paired(*browsing(100, start_s=0), query(), *answered(100), query(at=500))
    assert has(rows[rows["proto"] == UDP], NO_REVERSE) == [True, False]


@pytest.mark.parametrize(
    ("flags", "packets", "size", "targets"),
    [
        pytest.param("S", 1, 44, 250, id="SYN scan"),
        pytest.param("S", 4, 200, 250, id="SYN scan with data"),
        pytest.param(None, 3, 60, 250, id="scan without flags"),
        pytest.param("A", 1, 40, 250, id="ACK scan"),
        pytest.param("A", 1, 200, 250, id="ACK scan with data"),
        pytest.param("SA", 5, 60, 250, id="backscatter"),
        pytest.param("AP", 20, 552, 1, id="ACK flood"),
    ],
)
def test_an_attack_does_not_make_an_exporter_look_one_sided(flags, packets, size, targets):
    attack = [
        half(
            f"192.0.2.66:{2000 + n}", f"10.1.0.{n % targets}:23", flags, packets=packets, size=size
        )
        for n in range(1000)
    ]
    assert not has(paired(*answered(2), *attack, query()), NO_REVERSE)[-1]


def test_more_exporters_than_the_table_holds():
    crowd = np.repeat(query(), 2 * MAX_EXPORTERS)
    crowd["exporter"] = np.arange(len(crowd))
    rows = paired(crowd, *browsing(4, exporter=2**32 - 1), query(exporter=2**32 - 1))
    assert not any(has(rows[: len(crowd)], NO_REVERSE))
    assert has(rows, NO_REVERSE)[-1]


def test_the_callers_rows_are_left_alone():
    flows = batch(half(CLIENT, SERVER, "SAP", kind=0))
    assert has(Pairing(10).push(flows).rows, NO_REVERSE) == [True]
    assert has(flows.rows, NO_REVERSE) == [False]
