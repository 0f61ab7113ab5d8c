import pytest
from support.console import running
from support.service import RedisServer
from support.stored import fake_redis, made_up_incident, own_settings

from stream_ids.alerts.messages import Peer
from stream_ids.console.rules import narrow_rule


def test_empty_pages_say_what_to_do_also_on_fakeredis():
    advice = {
        "/": "No worker is reporting",
        "/incidents": "No incidents yet",
        "/incidents?q=10.0.0.7": "No incident matches",
        "/rules": "No rules",
        "/models": "No marks yet",
    }
    with fake_redis() as url, running(own_settings(url)) as console:
        for path, text in advice.items():
            assert text in console.request(path).text


def test_the_overview_shows_activity_and_wrong_home_networks(console):
    counts = {"labels": {"normal": 4000, "scan": 321}, "directions": {"external": 4321}}
    console.activity.report("worker-1", "m1", 98_765, records=4321, rejects=0, **counts)
    page = console.request("/").text
    for text in ("98,765", "321 flows from", "of 4,321", "worker-1", "HOME_NETS"):
        assert text in page
    assert "No worker" not in page


@pytest.mark.parametrize(
    ("path", "status", "text"),
    [
        ("/incidents?q=10.0.0.300", 400, "no address or range"),
        ("/incidents?q=%00%ff(%5c", 200, "No incident matches"),
        ("/incidents?page=-1", 400, "whole number"),
        ("/incidents?page=999999", 200, "Previous"),
        ("/incidents?order=size", 400, "must be one of"),
        ("/incidents/absent", 404, "no such incident"),
        ("/incidents/%ff", 404, "no such incident"),
        ("/absent", 404, "no such page"),
    ],
)
def test_a_bad_request_is_explained(console, path, status, text):
    console.incidents.save([made_up_incident("a")])
    response = console.request(path)
    assert response.status == status
    assert text in response.text


def test_an_incident_with_no_addresses_or_sane_times_shows(console):
    bare = {"technique": None, "direction": None, "first_seen": None, "last_seen": 1e300}
    console.incidents.save([made_up_incident("a", None, None, None, reasons=(), **bare)])
    for path in ("/", "/incidents", "/incidents/a", "/rules/new?incident=a"):
        response = console.request(path)
        assert response.status == 200
        assert ">None" not in response.text


def test_the_block_list_spares_what_must_not_be_blocked(console):
    addresses = ("203.0.113.1", "203.0.113.2", "203.0.113.3", "198.51.100.1", "10.0.0.1")
    console.incidents.save(made_up_incident(f"i{n}", block=(ip,)) for n, ip in enumerate(addresses))
    console.request("/incidents/i1/mark", {"judgement": "false"})
    console.request("/rules/new", {"incident": "i2", "name": "r", "reason": "ours", "ports": 22})
    response = console.request("/blocklist.txt")
    assert response.text == "203.0.113.1\n"
    assert response.headers.get_content_type() == "text/plain"


def test_deleting_a_rule_brings_its_incident_back(console):
    console.incidents.save(made_up_incident(f"i{n}", block=(f"203.0.113.{n}",)) for n in (1, 2))
    for name in ("i1", "i2"):
        console.request("/rules/new", {"incident": name, "name": name, "reason": "r", "ports": 22})
    assert "Nothing to review" in console.request("/").text
    console.request("/rules/delete", {"name": "i1"})
    assert "/incidents/i1" in console.request("/").text
    assert console.request("/blocklist.txt").text == "203.0.113.1\n"


def test_next_walks_through_what_needs_review(console):
    console.incidents.save(made_up_incident(name, flows=9 - n) for n, name in enumerate("abc"))
    console.request("/incidents/b/mark", {"judgement": "true"})
    following = {n: console.request(f"/next?after={n}").headers["Location"] for n in "abc"}
    assert following == {"a": "/incidents/c", "b": "/incidents/a", "c": "/incidents/a"}


def test_a_bad_rule_comes_back_with_what_was_typed(console):
    for fields, text in (
        ({"src": "10.0.0.300"}, "10.0.0.300"),
        ({"expires": "2001-01-01"}, "pass"),
    ):
        response = console.request(
            "/rules/new", {"name": "r", "reason": "why", "ports": 1} | fields
        )
        assert response.status == 400
        assert text in response.text.partition("Not saved")[2].partition("</p>")[0]
        assert 'value="why"' in response.text
    assert console.rules.rules() == ([], [])


def test_a_suggested_rule_is_as_narrow_as_the_incident_allows():
    def conditions(**changes):
        rule = narrow_rule(made_up_incident("a", **changes))
        return rule["src"], rule["dst"], rule["ports"], rule["labels"]

    assert conditions() == ("10.0.0.7", "203.0.113.9", "22", "scan")
    assert conditions(ports=400) == ("10.0.0.7", "203.0.113.9", "", "scan")
    assert conditions(kind="flood", sources=9000) == ("", "203.0.113.9", "22", "scan")
    many = {"kind": "background", "sources": 90, "top_sources": (Peer("::9", 5), Peer("::8", 1))}
    assert conditions(**many) == ("::9", "203.0.113.9", "22", "scan")


def test_an_outage_is_explained_without_the_password(tmp_path):
    redis = RedisServer(tmp_path, "--requirepass", "hush-hush")
    with running(own_settings(redis.url.replace("//", "//:hush-hush@"))) as console:
        response = console.request("/")
        assert response.status == 503
        assert "Redis is unavailable" in response.text
        assert "hush" not in response.text
        assert "may not have been saved" in console.request("/rules/delete", {"name": "r"}).text
        with redis:
            assert console.request("/").status == 200
