import json

import numpy as np
from support.sightings import HOME, INSIDE, NO_RULES, evidence, flows, judged, starter

from stream_ids.alerts.rules import RuleSet, parse_rule
from stream_ids.flows.record import Flows
from stream_ids.pipeline.triage import Triage
from stream_ids.runtime import blocks
from stream_ids.runtime.evidence import EvidenceBlock, evidence_messages


def test_a_new_rule_applies_to_the_next_block_and_the_verdict_stays():
    block = judged(Flows.concat([flows(2, "normal"), flows(3), flows(4, "c2", INSIDE)]))
    in_force = [NO_RULES]
    triage = Triage(starter(), HOME, lambda: in_force[0])
    assert (len(triage(block).evidence.sightings), triage(block).hits) == (7, {})

    in_force[0] = RuleSet([parse_rule({"name": "audit", "reason": "ours", "labels": "scan"})])
    triaged = triage(block)
    verdicts = [json.loads(line) for line in triaged.lines()[1].splitlines()]
    assert [v.get("suppressed_by") for v in verdicts] == [None] * 2 + ["audit"] * 3 + [None] * 4
    assert verdicts[2]["attack"] and verdicts[2]["label"] == "scan"
    assert (len(triaged.evidence.sightings), triaged.hits) == (4, {"audit": 3})
    assert triage(judged(flows(3))).evidence is None


def test_normal_flows_leave_no_evidence():
    assert not list(evidence(flows(10, "normal")))


def test_a_quiet_host_inside_gets_its_sample_among_many_probes():
    (found,) = evidence(flows(3000, sources=1000), flows(1, "c2", INSIDE))
    assert "c2" in {kept.label for kept in found.samples}


def test_large_evidence_is_split_into_messages_with_its_samples():
    (whole,) = evidence(flows(65_536, sources=999), block_rows=65_536)
    messages = list(evidence_messages(whole, 2**63 + 5))
    assert len(messages) > 1 and max(map(len, messages)) <= blocks.MAX_BLOCK_BYTES
    parts = [blocks.decode(message, EvidenceBlock).evidence for message in messages]

    def sampled(part):
        return [part.samples[n] for n in part.sightings["sample"] if n >= 0]

    assert [kept for part in parts for kept in sampled(part)] == sampled(whole)
    lots = np.concatenate([part.sightings["lot"] for part in parts])
    assert np.array_equal(lots, whole.sightings["lot"])
