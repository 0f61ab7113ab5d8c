import pytest

from stream_ids.alerts.rules import RuleError, parse_rule
from stream_ids.runtime.store.rules import RuleStore


def rule(name):
    return parse_rule({"name": name, "reason": "known", "src": "10.0.0.7"})


def test_workers_get_the_consoles_rules_and_report_their_own(settings):
    console, worker = RuleStore(settings), RuleStore(settings)
    console.add(rule("made"))
    assert worker.rules() == ([rule("made")], [])
    for name in ("one", "two"):
        worker.report(name, [rule("filed")], ["rule 'bad': no reason"])
        worker.add_hits({"made": 2, "filed": 5})
    listed, refused = console.listing()
    assert [(each.rule.name, each.from_file, each.hits) for each in listed] == [
        ("made", False, 4),
        ("filed", True, 10),
    ]
    assert refused == ["rule 'bad': no reason"]
    for name in ("made", "filed"):
        with pytest.raises(RuleError, match="another rule has this name"):
            console.add(rule(name))
    console.delete("made")
    assert worker.rules() == ([], [])


def test_a_damaged_rule_costs_only_itself(settings):
    store = RuleStore(settings)
    store.add(rule("good"))
    store.redis.hset(store.key("rules"), "bad", "{")
    rules, problems = store.rules()
    assert rules == [rule("good")]
    assert "damaged" in problems[0]
