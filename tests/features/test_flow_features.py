from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.conversations import EPOCH, answered, features, syn

from stream_ids.features.catalogue import FEATURES
from stream_ids.features.flow_features import FLOW_FEATURES, flow_features
from stream_ids.features.windows import HostWindows
from stream_ids.flows.record import (
    ACK,
    FLOW,
    HAS_ADDRESSES,
    ICMP,
    IPV4_MAPPED,
    NO_REVERSE,
    RST,
    SYN,
    UDP,
    blank_rows,
)

SILENT_UDP = {"proto": UDP, "traits": HAS_ADDRESSES, "orig_flags": 0}


def last(rows):
    return {name: float(values[-1]) for name, values in features(rows).items()}


def test_a_web_connection_is_described_by_name():
    seen = last(answered([0], duration_s=4, orig_packets=20, orig_ip_bytes=3000))
    assert {name: value for name, value in seen.items() if value} == {
        "flow.duration_s": 4,
        "flow.orig_packets": 20,
        "flow.resp_packets": 8,
        "flow.orig_packet_bytes": 150,
        "flow.resp_packet_bytes": 500,
        "flow.orig_packets_per_s": 5,
        "flow.tcp": 1,
        "flow.web_port": 1,
        "host.flows_5m": 1,
        "host.peers_5m": 1,
        "host.ports_5m": 1,
        "host.worked_1d": 1,
        "host.worked_peers_1d": 1,
        "host.service_flows_5m": 1,
        "host.service_share_5m": 1,
        "host.service_visits": 1,
        "host.service_worked_share": 1,
    }


@pytest.mark.parametrize(
    ("port", "kinds"),
    [
        (22, {"login"}),
        (587, {"mail"}),
        (5432, {"backend"}),
        (53, {"housekeeping"}),
        (8883, set()),
        (4444, {"uncommon"}),
        (50_000, {"uncommon", "ephemeral"}),
    ],
)
def test_ports_become_kinds(port, kinds):
    seen = last(syn([0], dst_port=port))
    assert {name[5:-5] for name in seen if name.endswith("_port") and seen[name]} == kinds


REFUSAL = {"resp_packets": 1, "resp_ip_bytes": 40, "resp_flags": RST | ACK}


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({}, {"unanswered", "failed", "syn_only"}),
        (REFUSAL, {"failed", "syn_only"}),
        (REFUSAL | {"traits": HAS_ADDRESSES}, {"failed"}),
        (REFUSAL | {"resp_flags": SYN | ACK, "orig_flags": SYN | RST}, {"failed", "syn_only"}),
        ({"orig_flags": ACK}, {"unanswered", "failed", "no_syn"}),
        ({"traits": 3 | NO_REVERSE}, {"blind", "failed", "syn_only"}),
        ({"traits": 3 | NO_REVERSE, "orig_flags": SYN | ACK}, {"blind"}),
        ({"sampling_rate": 1000}, {"blind", "sampled", "syn_only"}),
        ({"orig_packets": 0, "orig_ip_bytes": 0}, set()),
        (SILENT_UDP, {"unanswered", "failed"}),
        (SILENT_UDP | {"traits": HAS_ADDRESSES | NO_REVERSE}, {"blind"}),
        (SILENT_UDP | {"resp_packets": np.nan, "resp_ip_bytes": np.nan}, {"blind"}),
        (SILENT_UDP | {"resp_packets": np.nan, "resp_ip_bytes": 90}, set()),
        (SILENT_UDP | {"dst_lo": IPV4_MAPPED | 0xE000_00FB}, {"notice"}),
        (SILENT_UDP | {"dst_lo": IPV4_MAPPED | 0xC0A8_01FF}, {"notice"}),
        (SILENT_UDP | {"dst_hi": 0xFF02 << 48, "dst_lo": 1}, {"notice"}),
        (SILENT_UDP | {"proto": ICMP, "src_port": 3}, {"notice"}),
        (SILENT_UDP | {"proto": ICMP, "src_port": 8}, {"unanswered", "failed"}),
    ],
)
def test_how_a_flow_ended(fields, flags):
    seen = last(syn([0], **fields))
    names = ("unanswered", "failed", "syn_only", "no_syn", "blind", "sampled", "notice")
    assert {name for name in names if seen[f"flow.{name}"]} == flags
    assert seen["host.failed_share_5m"] == ("failed" in flags)


def test_ipv6_packets_measure_as_ipv4_ones():
    assert last(syn([0], dst_hi=0xFD << 56, orig_ip_bytes=80))["flow.orig_packet_bytes"] == 60


def test_whole_second_times_give_the_same_features():
    rng = np.random.default_rng(0)
    exact = answered(np.cumsum(rng.exponential(4, 300)), duration_s=rng.exponential(2, 300))
    coarse = exact.copy()
    coarse["start_s"] = np.floor(exact["start_s"])
    coarse["duration_s"] = np.floor(exact["start_s"] + exact["duration_s"]) - coarse["start_s"]
    np.testing.assert_equal(features(exact), features(coarse))


def test_own_address_source_port_and_direction_are_no_inputs():
    rows = syn(range(50), dst_port=np.arange(50))
    other = rows.copy()
    other["src_lo"], other["src_port"], other["src_local"], other["dst_local"] = 77, 53, 0, 1
    np.testing.assert_equal(features(rows), features(other))


def test_rows_without_addresses_skip_the_windows():
    windows = HostWindows(4)
    seen = features(syn([0, 1], traits=0), windows)
    assert len(windows) == 0
    assert all(np.isnan(v).all() == name.startswith("host.") for name, v in seen.items())


def test_blank_and_empty_input():
    assert last(blank_rows(1))["flow.failed"] == 0
    assert flow_features(blank_rows(0), HostWindows(1)).shape == (len(FLOW_FEATURES), 0)


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_any_values_give_features_in_range(seed):
    rng = np.random.default_rng(seed)
    rows = np.frombuffer(rng.bytes(200 * FLOW.itemsize), FLOW).copy()
    odd = [np.nan, np.inf, -np.inf, -1, 0, 1e-300, 1, 60, EPOCH, 4.29e9, 1e19, 1e300]
    for name in FLOW.names:
        if FLOW[name].kind == "f":
            rows[name] = rng.choice(odd, len(rows))
    for name in ("src_hi", "src_lo", "dst_hi", "dst_lo", "sampling_rate"):
        rows[name] %= 2
    rows["proto"], rows["dst_port"] = (
        rng.choice([-1, 1, 6, 17], 200),
        rng.choice([-9, 1 << 20], 200),
    )
    for name, values in features(rows, HostWindows(3)).items():
        values = values[~np.isnan(values)]
        most = 1 if FEATURES[name].unit in ("flag", "share") else 1e13
        assert ((values >= 0) & (values <= most)).all(), name


def test_the_manual_lists_every_feature():
    manual = (Path(__file__).parents[2] / "docs/features.md").read_text()
    for name, feature in FEATURES.items():
        assert f"| `{name}` | {feature.unit} | {feature.description} |" in manual
