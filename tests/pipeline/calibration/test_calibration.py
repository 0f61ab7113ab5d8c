import numpy as np
import pytest
from support.conversations import answered, syn
from support.network import (
    SPAN_S,
    as_flows,
    browsing,
    calls,
    enriched,
    ip,
    jumpy_model,
    office,
    probes,
    sweep,
)

from stream_ids.alerts.direction import Home
from stream_ids.alerts.rules import parse_rule
from stream_ids.errors import InputError
from stream_ids.flows.record import HAS_ADDRESSES
from stream_ids.models.bundle import load_model
from stream_ids.pipeline.calibration import vetting
from stream_ids.pipeline.calibration.adapt import calibrate, within_budget
from stream_ids.pipeline.calibration.report import describe
from stream_ids.pipeline.calibration.sample import WEIGHT, draw_sample
from stream_ids.runtime.settings import Settings

OUTSIDE, SERVER = "203.0.113.9", "10.0.5.5"


def calibrated(*parts, benign=(), home=None, model=None):
    model, home = model or jumpy_model(), Home(Settings().home_nets if home is None else home)
    return calibrate(model, draw_sample([as_flows(*parts)], model), home, 0.001, benign)


def flagged(model, rows):
    return (model.predict(enriched(as_flows(rows)).columns).labels > 0).mean()


def listed(result):
    return {host["host"]: host for host in describe(result)["set_aside"]["hosts"]}


def test_it_unlearns_a_false_alarm_while_it_keeps_the_attacks_beside_it():
    polling = calls("10.0.0.1", SERVER)
    attacks = [calls("10.0.0.2", OUTSIDE, kind=syn), sweep("10.0.7.7"), probes("10.0.0.3")]
    result = calibrated(*office(), polling, *attacks)
    report = describe(result)
    assert flagged(result.parent, polling) > 0.9
    assert report["vetted"]["flagged_before"] > 150 and report["vetted"]["flagged_after"] <= 2
    assert report["unlearnt"][0].items() >= {"dst": SERVER, "why": vetting.STEADY}.items()
    assert report["check"]["budget_met"] and report["check"]["flagged_before"] > 20
    assert all(
        flagged(result.model, rows) >= flagged(result.parent, rows) - 0.02 for rows in attacks
    )
    assert {name for name, host in listed(result).items() if host["suspect"]} == {
        "10.0.0.2",
        "10.0.7.7",
    }
    crowd = report["set_aside"]["outsiders"]
    assert (crowd["hosts"], crowd["probes"]) == (400, 400)


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        (calls("10.0.0.1", OUTSIDE), vetting.LONE_CALLS),
        (calls("10.0.0.1", OUTSIDE, 443, syn), vetting.DEAD_END),
        (calls("10.0.0.1", OUTSIDE, 443), vetting.UNVOUCHED),
        (calls("10.0.0.1", SERVER, during=(0, 1000)), vetting.UNVOUCHED),
        (calls("10.0.0.1", SERVER, 80, count=900, during=(0, 9)), vetting.FLOOD),
        (calls("10.0.0.1", SERVER, 22, count=4000), vetting.GUESSING),
        (sweep("10.0.0.1"), vetting.SWEEP),
        (calls(OUTSIDE, SERVER, 22, count=300), vetting.STRANGER),
        (calls(OUTSIDE, SERVER, 23, syn, count=300), vetting.PROBING),
    ],
)
def test_what_attacks_need_is_set_aside(rows, why):
    result = calibrated(*office(), rows)
    (host,) = listed(result).values()
    assert host["groups"][0]["why"] == why
    assert result.aside[np.isin(result.sample.flows.rows["dst_lo"], rows["dst_lo"])].all()


def test_nothing_of_an_infected_host_is_learnt():
    result = calibrated(browsing("10.0.0.1"), calls("10.0.0.1", OUTSIDE))
    assert result.aside.all() and result.model.detectors == result.parent.detectors
    assert describe(result)["check"]["budget_met"] is None


@pytest.mark.parametrize(("callers", "learnt"), [(3, False), (7, True)])
def test_a_few_hosts_cannot_vouch_for_an_outside_service_but_most_can(callers, learnt):
    parts = [calls(f"10.0.0.{number + 1}", OUTSIDE) for number in range(callers)]
    result = calibrated(*office(), *parts)
    theirs = result.sample.flows.rows["dst_lo"] == ip(OUTSIDE)
    assert (result.aside[theirs] != learnt).all()
    assert ((result.verdicts[theirs] == 0).mean() > 0.95) == learnt


@pytest.mark.parametrize(("callers", "learnt"), [(1, False), (7, True)])
def test_a_web_beacon_that_the_model_passes_is_learnt_only_if_most_hosts_have_it(callers, learnt):
    beacons = [calls(f"10.0.0.{number + 1}", OUTSIDE, 443) for number in range(callers)]
    result = calibrated(*office(), *beacons, model=load_model())
    theirs = result.sample.flows.rows["dst_lo"] == ip(OUTSIDE)
    assert flagged(result.parent, beacons[0]) == 0
    assert (result.aside == (theirs & (not learnt))).all()
    found = [(host["suspect"], host["groups"][0]["why"]) for host in listed(result).values()]
    assert found == ([] if learnt else [(False, vetting.CLOCKWORK)])


def test_a_confirmed_group_is_learnt_and_clears_its_host():
    rule = parse_rule({"name": "vpn", "reason": "ours", "dst": OUTSIDE, "ports": "7777"})
    late = calls("10.0.0.1", OUTSIDE, during=(0.95 * SPAN_S, SPAN_S))
    result = calibrated(*office(), late, benign=[rule])
    report = describe(result)
    assert not result.aside.any() and report["unlearnt"][0]["why"] == vetting.CONFIRMED
    assert report["vetted"]["flagged_after"] < 0.05 * report["vetted"]["flagged_before"]
    with pytest.raises(InputError, match="no flow matches 'vpn'"):
        calibrated(*office(), benign=[rule])


def test_a_missed_budget_is_reported():
    hosts = [f"10.0.0.{number}" for number in (1, 2, 3, 4)]
    late = [calls(host, SERVER, during=(0.95 * SPAN_S, SPAN_S), count=50) for host in hosts]
    check = describe(calibrated(*office(), *late))["check"]
    assert check["budget_met"] is False and check["false_alarm_rate"] > 0.01


@pytest.mark.parametrize(("odd", "raised"), [(3, False), (100, True)])
def test_thresholds_rise_for_alarms_over_the_budget_but_not_for_a_chance_few(odd, raised):
    model = jumpy_model()
    usual = model.score(model.encode(enriched(as_flows(*office())).columns))
    usual[-1, :odd] += 50
    thresholds = within_budget(model, usual, np.ones(usual.shape[1]), 0.01)
    assert thresholds.attack == model.thresholds.attack
    assert (thresholds.novelty > model.thresholds.novelty + 10) == raised
    labels = model.with_thresholds(novelty=thresholds.novelty).decide(usual).labels
    assert (labels > 0).mean() <= 0.01


def test_a_public_servers_visitors_are_learnt_and_its_probers_are_not():
    visits = browsing(OUTSIDE)
    visits["src_lo"], visits["dst_lo"] = visits["dst_lo"].copy(), ip(SERVER)
    result = calibrated(*office(2), visits, probes(SERVER))
    rows = result.sample.flows.rows
    assert result.aside[rows["dst_port"] != 443].all()
    assert result.aside[(rows["dst_port"] == 443) & (rows["dst_lo"] == ip(SERVER))].mean() < 0.5


def test_without_home_networks_probing_is_still_set_aside():
    result = calibrated(*office(), probes("10.0.0.1"), home=[])
    assert not describe(result)["home_known"]
    assert (result.aside == (result.sample.flows.rows["dst_port"] != 443)).all()


def test_flows_without_addresses_or_times_do_no_harm():
    rows = np.concatenate([answered(np.zeros(200)), syn(np.zeros(50), dst_port=23)])
    rows["traits"] &= ~np.uint16(HAS_ADDRESSES)
    rows["start_s"], rows["src_lo"], rows["dst_lo"] = np.nan, 0, 0
    result = calibrated(rows)
    assert result.aside[result.sample.flows.rows["dst_port"] == 23].all()
    assert describe(result)["flows"] == 250


def test_a_flood_does_not_crowd_a_quiet_host_out_of_the_sample():
    flood = calls("10.0.0.9", SERVER, 80, syn, count=40_000, during=(0, 100))
    flows = as_flows(flood, calls("10.0.0.1", OUTSIDE, count=50))
    batches = (flows[start : start + 3000] for start in range(0, len(flows), 3000))
    sample = draw_sample(batches, jumpy_model(), most=2000)
    assert (len(sample.flows), sample.total) == (2000, 40_050)
    assert sample.flows.columns[WEIGHT].sum() == pytest.approx(40_050, rel=0.1)
    assert (sample.flows.rows["src_lo"] == ip("10.0.0.1")).sum() >= 45
