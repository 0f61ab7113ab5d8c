from datetime import UTC, datetime

import pytest
from support.sightings import flows, judged, starter

from stream_ids.alerts.rules import Rule, RuleError, RuleSet, load_rules, parse_rule
from stream_ids.flows.record import ICMP, Flows

SEEN = {
    "v4": flows(1, "scan", "192.0.2.7", "10.0.0.1", dst_port=443),
    "v6": flows(1, "c2", "fd00::7", "2001:db8::1", dst_port=8080),
    "ping": flows(1, "scan", "192.0.3.7", "10.0.0.2", proto=ICMP, dst_port=0),
    "bare": flows(1, "dos", "::", "::", traits=0, dst_port=-1),
    "normal": flows(1, "normal", "192.0.2.7", "10.0.0.1", dst_port=443),
}


def rule(**fields):
    return parse_rule({"name": "known", "reason": "ours"} | fields)


def matches(*rules, now_s=0):
    block = judged(Flows.concat(list(SEEN.values())))
    found = RuleSet(rules).match(block.flows.rows, block.decision.labels, starter().labels, now_s)
    return {name: place for name, place in zip(SEEN, found.tolist(), strict=True) if place >= 0}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"src": "192.0.2.0/24"}, ["v4"]),
        ({"src": "192.0.2.7, fd00::/8"}, ["v4", "v6"]),
        ({"src": "10.0.0.0/8"}, []),
        ({"dst": ["10.0.0.0/8"]}, ["v4", "ping"]),
        ({"dst": "::/1", "labels": "dos"}, []),
        ({"dst": "::/0", "ports": "443, 8080"}, ["v6"]),
        ({"ports": [0, 443]}, ["v4"]),
        ({"ports": "8000-8100"}, ["v6"]),
        ({"labels": ["dos", "c2"]}, ["v6", "bare"]),
        ({"src": "192.0.2.7", "ports": 443, "labels": "c2"}, []),
    ],
)
def test_every_condition_must_hold(fields, expected):
    assert list(matches(rule(**fields))) == expected


def test_the_first_rule_in_force_takes_the_hit():
    first, second = rule(ports=443, expires="2030-01-01"), rule(labels="scan")
    end_s = datetime(2030, 1, 1, tzinfo=UTC).timestamp()
    assert matches(first, second, now_s=end_s - 1) == {"v4": 0, "ping": 1}
    assert matches(first, second, now_s=end_s) == {"v4": 1, "ping": 1}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "match everything"),
        ({"src": ["0.0.0.0/0", "::/0"], "ports": "1-65535"}, "match everything"),
        ({"dst": ["0.0.0.0/1", "128.0.0.0/1"]}, "match everything"),
        ({"src": "10.1.2.3/8"}, "host bits"),
        ({"src": "::ffff:0:0/96"}, "IPv4"),
        ({"src": "intranet"}, "intranet"),
        ({"ports": "70000"}, "70000"),
        ({"ports": "90-80"}, "90-80"),
        ({"ports": 22, "source": "10.0.0.1"}, "source"),
        ({"ports": 22, "expires": "soon"}, "soon"),
        ({"ports": 22, "expires": "0001-01-01T00:00+05:00"}, "range"),
        ({"ports": 22, "reason": " "}, "needs a reason"),
        ({"labels": "normal"}, "only attacks"),
        ({"ports": list(range(1001))}, "1,000 entries"),
    ],
)
def test_a_bad_rule_is_refused_by_name(fields, words):
    with pytest.raises(RuleError, match=f"rule 'known': .*{words}"):
        rule(**fields)


def test_a_stored_rule_comes_back_whole_and_a_later_version_is_refused():
    stored = rule(src="fd00::/8", ports="1-5", labels="scan", expires="2030-01-01T12:00+02:00")
    assert Rule.from_json(stored.to_json()) == stored
    with pytest.raises(RuleError, match="version 2"):
        Rule.from_json(stored.to_json().replace(b'"version":1', b'"version":2'))


def test_a_file(tmp_path):
    path = tmp_path / "rules.toml"
    good = '[[rule]]\nname = "a"\nreason = "r"\nports = [22, "80-90"]\nexpires = 2030-01-31\n'
    path.write_text(f"\ufeffversion = 1\n{good}")
    assert load_rules(path) == [
        Rule("a", "r", ports=("22", "80-90"), expires=datetime(2030, 1, 31, tzinfo=UTC))
    ]
    for text, words in {
        good + '[[rule]]\nname = "b"\nreason = "r"\n[[rule]]\nports = 1': "'b'.*without a name.*3",
        good + good: "'a': two rules",
        good.replace("[[rule]]", "[[rules]]"): "'rules'",
        good.replace("[[rule]]", "[rule]"): "must start with",
        "version = 2": "version 2",
        "[[rule": "cannot read",
    }.items():
        path.write_text(text)
        with pytest.raises(RuleError, match=words):
            load_rules(path)
