import numpy as np
import pytest
from support.sightings import (
    CONTROLLER,
    DAY,
    HOUR,
    INSIDE,
    NOON,
    OUTSIDE,
    SERVER,
    evidence,
    flows,
    in_time_order,
    incidents,
)

from stream_ids.alerts.grouping.grouper import Grouper
from stream_ids.alerts.grouping.tables import MAX_CASES
from stream_ids.flows.record import COUNTED, HAS_ADDRESSES, HAS_FLAGS, Flows


def outline(found):
    return [(each.kind, each.label, each.flows) for each in found]


def identities(found):
    return [(i.incident_id, i.flows, i.severity, i.sources, i.ports, i.last_seen) for i in found]


def noise(count=3000, **options):
    return flows(count, src="198.19.0.0", sources=1500, ports=40, over=6 * HOUR, **options)


@pytest.mark.parametrize("src", [INSIDE, OUTSIDE, "2001:db8::1"])
def test_a_long_scan_is_one_incident(src):
    (scan,) = incidents(flows(100_000, src=src, targets=500, ports=997, over=3 * DAY))
    assert (scan.kind, scan.src_ip, scan.flows, scan.targets, scan.ports) == (
        *("host", src, 100_000, 500, 997),
    )
    assert scan.first_seen == NOON and scan.last_seen > NOON + 2.9 * DAY
    assert len(scan.samples) == 5 and len(scan.top_ports) == len(scan.top_targets) == 10


def test_a_flood_is_one_incident_even_with_forged_home_addresses():
    forged = flows(300, src="10.9.0.0", sources=300, at=NOON - 1, over=200)
    spoofed = flows(99_700, src="198.18.0.0", sources=99_700, at=NOON - 0.01, over=200)
    (flood,) = incidents(in_time_order(forged, spoofed))
    assert outline([flood]) == [("flood", "dos", 100_000)]
    assert (flood.dst_ip, flood.src_ip, flood.block) == (SERVER, None, ())
    assert flood.labels == {"scan": 100_000} and flood.technique.id == "T1498"
    assert flood.sources == pytest.approx(100_000, rel=0.1)


def test_twenty_bots_are_one_flood_though_they_arrive_one_after_another():
    bots = [flows(500, "dos", f"198.18.0.{n}", answered=True) for n in range(1, 21)]
    assert outline(incidents(*bots)) == [("flood", "dos", 10_000)]


def test_a_flood_hides_no_login_and_takes_no_probes_from_other_hours():
    flood = flows(5000, src="198.18.4.0", sources=5000)
    guessing = flows(40, "brute_force", answered=True)
    found = incidents(in_time_order(flood, guessing, noise(at=NOON + HOUR)))
    assert sorted(outline(found)) == [
        ("background", "scan", 3000),
        ("flood", "dos", 5000),
        ("host", "brute_force", 40),
    ]


def test_probes_are_one_incident_a_day_and_a_slow_scanner_takes_all_its_flows():
    slow = flows(816, ports=816, at=NOON + 8 * HOUR, over=9 * HOUR)
    found = incidents(in_time_order(noise(), slow, noise(2000, at=NOON + DAY)))
    assert [(i.kind, i.severity, i.flows) for i in found] == [
        ("host", "low", 816),
        ("background", "info", 3000),
        ("background", "info", 2000),
    ]


def test_classes_of_one_host_stay_apart_but_for_strays():
    found = incidents(
        flows(3, "dos", INSIDE),
        flows(5000, "scan", INSIDE, ports=5000),
        flows(12, "c2", INSIDE, CONTROLLER),
        flows(12, "brute_force", INSIDE, answered=True),
    )
    assert sorted(outline(found)) == [
        ("host", "brute_force", 12),
        ("host", "c2", 12),
        ("host", "scan", 5003),
    ]


def test_a_flow_dated_far_ahead_and_late_flows_split_nothing():
    beacon = [flows(50, "c2", INSIDE, CONTROLLER, at=at) for at in (NOON, NOON - 20 * HOUR, NOON)]
    ahead = flows(1, "c2", INSIDE, CONTROLLER, at=NOON + 49 * DAY)
    whole, lone = incidents(beacon[0], ahead, *beacon[1:])
    assert (whole.flows, lone.flows) == (150, 1)
    assert whole.incident_id == incidents(*beacon)[0].incident_id != lone.incident_id


def test_neither_blocks_nor_drift_between_partitions_change_the_incidents():
    log = in_time_order(
        noise(),
        flows(20_000, src="198.18.8.0", dst="10.200.0.2", sources=20_000, over=300),
        flows(900, ports=900, over=5 * HOUR),
        flows(200, "c2", INSIDE, CONTROLLER, over=5 * HOUR),
    )
    by_partition = log[np.argsort(log.rows["src_lo"] % 8, kind="stable")]
    expected = identities(incidents(log))
    assert len(expected) == 4
    assert identities(incidents(log, block_rows=77)) == expected
    assert identities(incidents(by_partition)) == expected


def test_two_halves_are_two_flows_and_one_conversation():
    second = flows(30, src=INSIDE, traits=HAS_ADDRESSES | HAS_FLAGS | COUNTED)
    (scan,) = incidents(flows(30, src=INSIDE), second)
    assert (scan.flows, scan.conversations) == (60, 30)


def test_records_without_addresses_or_times_are_grouped_by_class():
    bare = {"traits": 0, "start_s": np.nan, "proto": -1, "dst_port": -1}
    found = incidents(flows(40, "dos", **bare), flows(20, "scan", **bare))
    assert outline(found) == [("unaddressed", "dos", 40), ("unaddressed", "scan", 20)]
    assert {(i.src_ip, i.first_seen, i.direction, i.sources, i.ports) for i in found} == {
        (None, None, None, 0, 0)
    }
    assert found[0].samples[0].community_id is None


def every_group(blocks, grouper=None):
    grouper = grouper or Grouper()
    groups = [group for block in blocks for group in grouper.add(block)]
    return [*groups, *grouper.groups(np.flatnonzero(grouper.flows()))]


def crowd(count, **options):
    return flows(count, "c2", "10.0.0.0", "198.18.0.0", sources=count, targets=count, **options)


def test_past_the_bound_sources_are_rolled_up_and_a_flood_still_finds_room():
    groups = every_group(evidence(crowd(100_000), flows(500, sources=500)))
    assert len(groups) < MAX_CASES
    assert sum(group.digest["flows"] for group in groups) == 100_500
    assert sorted(group.kind for group in groups if group.kind != "host") == ["flood", "overflow"]


def test_quiet_incidents_make_room_and_their_ids_are_never_used_again():
    waves = [crowd(3000, at=NOON + hours * HOUR) for hours in (0, 2)]
    others = flows(3000, "c2", "10.1.0.0", CONTROLLER, sources=3000, at=NOON + 1.5 * HOUR)
    groups = every_group(evidence(waves[0], others, waves[1], block_rows=200))
    assert len({group.incident_id for group in groups}) == len(groups) > 6000
    assert sum(group.digest["flows"] for group in groups) == 9000


def test_flows_on_more_days_than_there_are_places_are_all_counted():
    groups = every_group(evidence(flows(9000, at=DAY, over=9000 * 2 * DAY), block_rows=9000))
    assert sum(group.digest["flows"] for group in groups) == 9000


def test_a_restored_grouper_goes_on_alike_and_its_state_is_bounded():
    log = Flows.concat([noise(), flows(150_000, sources=150_000, targets=9000), crowd(50)])
    blocks, first, second = list(evidence(log)), Grouper(), Grouper()
    for block in blocks[:25]:
        first.add(block)
    second.restore(state := first.state())
    assert sum(array.nbytes for array in state.values()) < 25e6

    def summary(grouper):
        groups = every_group(blocks[25:], grouper)
        return [(g.incident_id, g.digest.tobytes(), g.samples) for g in groups]

    assert summary(second) == summary(first)


def test_the_commonest_ports_are_found_among_many():
    popular = flows(2000, src=INSIDE, dst_port=445)
    (scan,) = incidents(in_time_order(flows(18_000, src=INSIDE, ports=18_000), popular))
    assert scan.top_ports[0].port == 445 and 1950 <= scan.top_ports[0].flows <= 2001


def test_a_source_that_returns_every_week_gets_an_incident_each_time():
    weeks = [flows(20, "brute_force", answered=True, at=NOON + 7 * n * DAY) for n in range(12)]
    assert outline(incidents(*weeks)) == [("host", "brute_force", 20)] * 12


def test_samples_show_both_the_answered_flows_and_the_others():
    parts = (flows(n, "c2", INSIDE, CONTROLLER, answered=n < 9) for n in (3, 5000))
    (beacon,) = incidents(in_time_order(*parts))
    assert [bool(sample.resp_packets) for sample in beacon.samples] == [True] * 3 + [False] * 5
