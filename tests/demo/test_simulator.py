from ipaddress import IPv6Address, ip_network

import numpy as np
import pytest

from stream_ids.demo.simulator import SCENARIOS, exporters, scenario, simulate
from stream_ids.flows.record import NO_REVERSE

RESERVED = [
    ip_network(text)
    for text in (
        "10.0.0.0/8",
        "198.18.0.0/15",
        "239.0.0.0/8",
        "255.255.255.255/32",
        "fd00::/8",
        "2001:db8::/32",
        "ff02::/16",
    )
]


def check_plausible(flows):
    rows = flows.rows
    assert len(set(flows.ids)) == len(flows)
    assert (np.diff(rows["start_s"] + rows["duration_s"]) >= 0).all()
    assert (rows["duration_s"] >= 0).all()
    assert ((rows["dst_port"] >= 0) & (rows["dst_port"] < 65_536)).all()
    for side in ("orig", "resp"):
        packets, size = rows[f"{side}_packets"], rows[f"{side}_ip_bytes"]
        assert ((size >= 28 * packets) & (size <= 1520 * packets)).all()
    for end in ("src", "dst"):
        for hi, lo in set(rows[[f"{end}_hi", f"{end}_lo"]][::7].tolist()):
            address = IPv6Address(hi << 64 | lo)
            assert any((address.ipv4_mapped or address) in network for network in RESERVED)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_has_the_size_and_class_asked_for(name):
    for seed, size in enumerate([1, 2, 50, 400, 400, 400]):
        flows = scenario(name, size, seed)
        assert len(flows) == size
        assert set(flows.columns["label"]) == {SCENARIOS[name].encode()}
        check_plausible(flows)


def test_large_attacks_have_one_attacker_or_one_victim():
    scan, flood = scenario("port_scan", 100_000).rows, scenario("spoofed_flood", 100_000).rows
    assert len(set(scan["src_lo"])) == len(set(flood["dst_lo"])) == 1
    assert len(set(flood["src_lo"])) == 100_000


def test_an_unknown_scenario_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="port_scan"):
        scenario("portscan")


@pytest.mark.parametrize("seed", range(3))
def test_the_office_has_every_class_and_early_attacks(seed):
    flows = simulate(seed, seconds=120, start_s=1000)
    check_plausible(flows)
    ends, labels = flows.rows["start_s"] + flows.rows["duration_s"], flows.columns["label"]
    assert flows.rows["start_s"].min() >= 1000
    assert ends.max() <= 1120
    assert {label.decode() for label in labels} == set(SCENARIOS.values())
    assert ends[labels == b"scan"].min() < 1010
    assert set(simulate(seed, 60, attacks=False).columns["label"]) == {b"normal"}


def test_a_seed_decides_everything():
    first, again, other = (simulate(seed, 60, 10) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.rows, again.rows)
    assert not set(first.ids) & set(other.ids)


@pytest.mark.parametrize(
    "exporter", [exporters.one_direction, exporters.sampled, exporters.packet_samples]
)
def test_exporters_that_miss_packets_say_so_and_leave_their_input_alone(exporter):
    flows = scenario("workstation", 2000)
    before = flows.rows.copy()
    rows = exporter(flows, np.random.default_rng(0)).rows
    np.testing.assert_array_equal(flows.rows, before)
    assert len(rows) > 100
    assert rows["resp_packets"].sum() < before["resp_packets"].sum()
    assert (rows["traits"][rows["resp_packets"] == 0] & NO_REVERSE).all()
