"""Which attack rows show enough to be learnt from.

The first guess at a password looks like any login. Teaching it as an attack could only teach false
alarms, so attack rows are left out of training until their window sets them apart. Benign rows are
never left out, and measurements count every row.
"""

from collections.abc import Mapping

import numpy as np

Columns = Mapping[str, np.ndarray]


def evident(columns: Columns, labels: np.ndarray) -> np.ndarray:
    tests = {b"scan": _scan, b"dos": _dos, b"brute_force": _brute_force, b"c2": _c2}
    shown = labels == b"normal"
    for label, test in tests.items():
        # With no packets from the originator there is nothing to hold against it.
        shown |= (labels == label) & test(columns) & (columns["flow.orig_packets"] > 0)
    return shown


def premature(columns: Columns, labels: np.ndarray) -> np.ndarray:
    """Attack rows so early that ordinary use looks the same. They are taught as normal."""
    flows, visits = columns["host.service_flows_5m"], columns["host.service_visits"]
    worked = columns["flow.failed"] == 0
    light = columns["flow.orig_packets_per_s"] < 100
    return (
        ((labels == b"brute_force") & worked & (flows <= 6) & (visits <= 6))
        | ((labels == b"c2") & (worked | (columns["host.worked_1d"] > 2)) & (visits <= 5))
        | ((labels == b"dos") & worked & light & (flows <= 50))
    )


def _scan(c: Columns) -> np.ndarray:
    failed, syn_only = c["flow.failed"] == 1, c["flow.syn_only"] == 1
    tried = np.maximum(c["host.failed_peers_5m"], c["host.failed_ports_5m"])
    tried_today = c["host.failed_services_1d"]
    stranger = (c["host.worked_1d"] <= 2) & (c["host.failed_share_1d"] > 0.6)
    # Smaller than what operating systems and applications send.
    crafted = np.where(c["flow.tcp"] == 1, syn_only * 44, 40) >= c["flow.orig_packet_bytes"]
    # A stranger who waits and retransmits to a service in common use may be any client of it.
    rarely_used = (c["flow.login_port"] == 1) | (c["flow.uncommon_port"] == 1)
    patient = (c["flow.duration_s"] > 0) & ~rarely_used & (c["host.retries_1d"] < 4)
    # The same attempt again and again, on a timer, is a client's retry loop.
    looping = (c["host.service_regularity"] >= 0.85) | (c["host.service_similarity"] >= 0.9)
    looping &= c["host.service_flows_5m"] >= 2
    excused = ~crafted & (patient | looping | (c["flow.no_syn"] == 1))
    fanned_out = np.maximum(c["host.peers_5m"], c["host.ports_5m"]) >= 12
    return (
        (failed & stranger & (~excused | (tried_today >= 5)))
        | (syn_only & crafted & np.isnan(c["host.flows_5m"]))
        | (failed & (c["host.failed_ports_1d"] >= 40))
        | (failed & (tried >= 15))
        | ((tried >= 15) & (c["host.failed_share_5m"] >= 0.6))
        | (syn_only & fanned_out & (c["host.syn_only_share_5m"] >= 0.7))
        | (crafted & fanned_out & (c["flow.blind"] == 1))
    )


def _dos(c: Columns) -> np.ndarray:
    flows = c["host.service_flows_5m"]
    many = (flows >= 150) & (c["host.service_flows_per_s"] >= 25)
    held = (flows >= 80) & (c["flow.duration_s"] >= 10) & (c["flow.tcp"] == 1)
    heavy = c["flow.orig_packets_per_s"] >= np.where(c["flow.icmp"] == 1, 400, 3000)
    seen = (c["flow.blind"] == 0) | (c["flow.syn_only"] == 1)
    sprayed = (c["host.failed_ports_5m"] >= 300) & (c["flow.orig_packet_bytes"] >= 400)
    return seen & (many | held | heavy | sprayed)


def _brute_force(c: Columns) -> np.ndarray:
    seen = (c["flow.sampled"] == 0) & (c["flow.untimed"] == 0)
    dogged = (c["host.service_visits"] >= 15) & (c["host.service_interval_s"] <= 40)
    return (
        seen
        & (dogged | (c["host.service_flows_5m"] >= 12))
        & (c["host.service_worked_share"] > 0.5)
    )


def _c2(c: Columns) -> np.ndarray:
    seen = (c["flow.sampled"] == 0) & (c["flow.uncommon_port"] == 1)
    return seen & (c["host.service_visits"] >= 8)
