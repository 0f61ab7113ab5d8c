from ipaddress import ip_network

import pytest
from support.sightings import CONTROLLER, INSIDE, OUTSIDE, SERVER, flows, incidents

from stream_ids.alerts import families
from stream_ids.alerts.blocklist import block_list
from stream_ids.alerts.samples import community_id
from stream_ids.flows.record import UDP


@pytest.mark.parametrize(
    ("made", "severity", "technique", "block"),
    [
        (lambda: flows(50), "info", "T1595", ()),
        (lambda: flows(50, "c2"), "info", "T1595", ()),
        (lambda: flows(500, ports=500), "low", "T1595", (OUTSIDE,)),
        (lambda: flows(500, ports=500, proto=UDP), "low", "T1595", ()),
        (lambda: flows(5000), "low", "T1595", ()),
        (lambda: flows(50, ports=50, answered=True), "medium", "T1595", (OUTSIDE,)),
        (lambda: flows(50, "brute_force", answered=True), "medium", "T1110", (OUTSIDE,)),
        (lambda: flows(9, src=INSIDE), "low", "T1046", ()),
        (lambda: flows(50, src=INSIDE), "medium", "T1046", ()),
        (lambda: flows(50, "unknown_attack", INSIDE, confidence=0.6), "low", None, ()),
        (lambda: flows(9, "c2", INSIDE, CONTROLLER), "low", "T1071", ()),
        (lambda: flows(50, "c2", INSIDE, CONTROLLER), "high", "T1071", (CONTROLLER,)),
        (
            lambda: flows(50, "c2", INSIDE, CONTROLLER, answered=True),
            *("critical", "T1071", (CONTROLLER,)),
        ),
        # Neither end is at home, so nobody knows whose the addresses are.
        (lambda: flows(50, "c2", OUTSIDE, CONTROLLER), "medium", "T1071", ()),
        # One source can be forged too.
        (lambda: flows(500, "dos"), "medium", "T1498", ()),
        (lambda: flows(500, "dos", answered=True, proto=UDP), "high", "T1499", ()),
        (lambda: flows(500, "dos", answered=True), "high", "T1499", (OUTSIDE,)),
        (lambda: flows(2, "dos", proto=UDP, orig_packets=1e6), "high", "T1498", ()),
    ],
)
def test_severity_technique_and_advice(made, severity, technique, block):
    (incident,) = incidents(made())
    found = (incident.severity, incident.technique and incident.technique.id, incident.block)
    assert found == (severity, technique, block), incident.severity_reason


def test_a_title_names_the_ends():
    (incident,) = incidents(flows(50, "brute_force", answered=True))
    assert incident.title == f"Password guessing from {OUTSIDE} to {SERVER} on 22/tcp"


def test_the_title_of_a_few_flows_claims_little():
    (incident,) = incidents(flows(1, src=INSIDE))
    assert incident.title == f"Possible scan from {INSIDE} to {SERVER} on 22/tcp"


def test_the_block_list_spares_home_never_block_and_special_addresses():
    advised = ["203.0.113.9", "2001:db8::1", "198.51.100.7", "203.0.113.9", "9.0.0.1", "10.1.1.1"]
    advised += ["127.0.0.1", "224.0.0.251", "255.255.255.255", "0.0.0.0", "2001:db8:5::1"]
    never = [ip_network("198.51.100.0/24"), ip_network("2001:db8:5::/48")]
    listed = block_list(advised, [ip_network("10.0.0.0/8")], never)
    assert listed == "9.0.0.1\n203.0.113.9\n2001:db8::1\n"


def test_community_ids():
    # The example in the specification.
    ends = ("128.232.110.120", "66.35.250.204")
    assert community_id(6, *ends, 34855, 80) == "1:LQU9qZlK+B5F3KDmev6m5PMibrg="
    assert community_id(1, *ends, 8, 0) == community_id(1, *ends[::-1], 0, 0) is not None
    assert community_id(47, *ends, 0, 0) == community_id(47, *ends, None, None) is not None
    assert community_id(6, *ends, None, 80) is None
    assert community_id(6, ends[0], "2001:db8::1", 1, 80) is None
    assert community_id(1, *ends, 8, 70_000) is None


@pytest.mark.parametrize(
    ("family", "labels"),
    [
        (families.PROBE, ["scan", "Reconnaissance", "probe", "PortScan", "scanning"]),
        (families.DENIAL, ["dos", "DDoS", "DoS Hulk", "syn_flood", "neptune"]),
        (families.CONTROL, ["c2", "C&C", "Backdoors", "Bot"]),
        (families.GUESSING, ["brute_force", "password", "SSH-Patator"]),
        (families.OTHER, ["Generic", "windows", "feedback", "malicious"]),
    ],
)
def test_families_of_published_class_names(family, labels):
    assert {families.family_of(label) for label in labels} == {family}
