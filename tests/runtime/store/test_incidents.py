import numpy as np
import pytest
from support.stored import made_up_incident, made_up_sample, own_settings

from stream_ids.errors import SettingsError
from stream_ids.runtime.store.incidents import IncidentStore
from stream_ids.runtime.store.labels import labelled_flows
from stream_ids.runtime.store.search import IncidentIndex, Query
from stream_ids.runtime.store.terms import SearchError

INPUTS = {"size": "number", "app": "category"}


def ids(index, offset=0, limit=50, **query):
    index.refresh()
    return [each.incident_id for each in index.find(Query(**query), offset, limit).incidents]


def test_an_older_state_never_replaces_a_newer(settings):
    store = IncidentStore(settings)
    newer, older = made_up_incident("a", revision=5, flows=3), made_up_incident("a", revision=4)
    store.save([newer, older])
    store.save([older])
    assert store.find("a") == (newer, None)
    store.save([closed := made_up_incident("a", revision=5, status="closed")])
    assert store.get(["a", "absent"]) == [closed]


def test_a_merged_incident_leaves_the_list_for_good(settings):
    store = IncidentStore(settings)
    index = IncidentIndex(store)
    store.save([made_up_incident("a")])
    assert ids(index) == ["a"]
    store.save([made_up_incident("a", revision=2, status="merged", flows=0)])
    store.save([made_up_incident("a")])
    assert ids(index) == []


def test_a_mark_survives_updates_but_a_worse_incident_needs_review_again(settings):
    store = IncidentStore(settings)
    index = IncidentIndex(store)
    store.save([incident := made_up_incident("a", block=("203.0.113.9",))])
    assert ids(index, mark="none") == ["a"]
    assert index.block_list(0) == "203.0.113.9\n"
    store.mark(incident, "false")
    store.save([made_up_incident("a", revision=2, flows=99, block=("203.0.113.9",))])
    assert ids(index, mark="false") == ["a"]
    assert index.block_list(0) == ""
    store.save([made_up_incident("a", revision=3, severity="critical", block=("203.0.113.9",))])
    assert ids(index, mark="none") == ["a"]
    assert index.block_list(0) == ""
    assert store.find("a")[1].judgement == "false"


def test_retention_goes_by_count_and_by_when_an_incident_was_saved(url, monkeypatch):
    store = IncidentStore(own_settings(url, max_stored_incidents=2))
    index = IncidentIndex(store)
    for name in "abac":
        store.save([made_up_incident(name, first_seen=1.0, last_seen=2.0)])
        index.refresh()
    assert ids(index) == ["c", "a"]
    assert store.find("b") == (None, None)
    now_s = store.begin()
    for days, left in ((29, ["c", "a"]), (31, [])):
        monkeypatch.setattr(store, "begin", lambda days=days: now_s + days * 86_400)
        store.save([])
        assert ids(index) == left
    assert store.redis.keys(store.key("*")) == [store.key("format").encode()]


def test_the_index_follows_a_redis_that_lost_its_latest_writes(settings):
    store = IncidentStore(settings)
    index = IncidentIndex(store)
    store.save([made_up_incident("a"), made_up_incident("b")])
    index.refresh()
    store.redis.zrem(store.key("changes"), "b")
    assert ids(index) == ["a"]


def test_searches_filters_orders_and_pages(settings):
    store = IncidentStore(settings)
    index = IncidentIndex(store)
    store.save(
        [
            made_up_incident("aa11", "10.0.0.7", port=22, severity="high", last_seen=None),
            made_up_incident("bb22", "10.0.0.70", port=2222, flows=500, status="closed"),
            made_up_incident("cc33", "2001:db8::5", "2001:db9::1", 443, "c2 (x)", severity="low"),
        ]
    )
    expected = {
        "10.0.0.7": ["aa11"],
        "10.0.0.64/27": ["bb22"],
        "10.0.0.0/25": ["aa11", "bb22"],
        "10.0.": ["aa11", "bb22"],
        "0.0.0.0/0": ["aa11", "bb22"],
        "2001:DB8::/32": ["cc33"],
        "2001:db8:0::5": ["cc33"],
        "2001:dba::/31": [],
        "22": ["aa11"],
        "tcp/2222 203.0.113.9": ["bb22"],
        "443 10.0.0.7": [],
        "BB22": ["bb22"],
        "(x)": ["cc33"],
        ".*": [],
        "t1046 scan": ["aa11", "bb22"],
    }
    assert {search: ids(index, search=search) for search in expected} == expected
    assert ids(index, severity="medium", status="open", label="scan") == ["aa11"]
    assert ids(index, since_s=store.begin() + 1) == []
    assert ids(index, order="flows") == ["bb22", "cc33", "aa11"]
    assert ids(index, order="seen")[-1] == "aa11"
    assert ids(index, 1, 1) == ["bb22"]
    for bad in ("10.0.0.300", "10.0.0.0/33", "a " * 9):
        with pytest.raises(SearchError):
            ids(index, search=bad)


def test_labels_can_change_and_outlive_their_incident(url):
    settings = own_settings(url, max_stored_incidents=1)
    store = IncidentStore(settings)
    samples = (
        made_up_sample("1", size=0.1, app="é"),
        made_up_sample("2", label="unknown_attack", size=None, app=None),
        made_up_sample("3", input_of_another_model=1.0),
    )
    store.save([incident := made_up_incident("a", samples=samples)])
    store.mark(incident, "false")
    store.save([made_up_incident("b")])
    assert store.get(["a"]) == []
    columns, labels = labelled_flows(settings, INPUTS)
    np.testing.assert_array_equal(columns["size"], [0.1, np.nan])
    assert columns["app"].tolist() == ["é".encode(), b""]
    assert labels.tolist() == ["normal", "normal"]
    for mark, taught in [
        (("true",), ["scan"]),
        (("true", "worm"), ["worm", "worm"]),
        (("suppressed",), []),
        ((None,), []),
    ]:
        store.mark(store.find("a")[0], *mark)
        assert labelled_flows(settings, INPUTS)[1].tolist() == taught


def test_a_mark_from_a_model_that_read_an_input_as_text_is_left_out(settings):
    store = IncidentStore(settings)
    store.mark(made_up_incident("a"), "false")
    texts = (made_up_sample("other", size="large", app="ssh"),)
    store.mark(made_up_incident("b", samples=texts), "false")
    assert labelled_flows(settings, INPUTS)[0]["size"].tolist() == [1.5]


def test_a_later_format_is_refused(settings):
    store = IncidentStore(settings)
    store.redis.set(store.key("format"), "2")
    with pytest.raises(SettingsError, match="format 2"):
        store.save([made_up_incident("a")])


def test_pages_that_split_ties_lose_and_repeat_nothing(settings):
    store = IncidentStore(settings)
    index = IncidentIndex(store)
    stored = [made_up_incident(f"i{n:02}", flows=n * 7 % 4) for n in range(23)]
    store.save(stored)
    expected = sorted(stored, key=lambda each: (each.rank, each.incident_id), reverse=True)
    paged = [name for offset in range(0, 30, 5) for name in ids(index, offset, 5)]
    assert paged == [each.incident_id for each in expected]
