import logging
import socket
import time
from base64 import b64encode

import pytest
from support.console import running
from support.stored import made_up_incident, own_settings

from stream_ids.console.guard import SESSION_S, Guard
from stream_ids.console.server import ACTIONS, MAX_REQUEST_BYTES, PAGES, serving
from stream_ids.errors import SettingsError
from stream_ids.runtime.settings import Settings

TOKEN = "a-token-for-the-tests"
RULE = {"name": "r", "reason": "known", "src": "10.0.0.7"}


@pytest.fixture
def locked(redis_url):
    with running(own_settings(redis_url, console_token=TOKEN)) as console:
        console.incidents.save([made_up_incident("a")])
        yield console


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_other_address_needs_a_token(host):
    with pytest.raises(SettingsError, match="STREAM_IDS_CONSOLE_TOKEN"):
        Guard(Settings(), host)
    with pytest.raises(SettingsError, match="16 characters"):
        Guard(Settings(console_token=" " * 20), host)
    assert Guard(Settings(console_token=TOKEN), host).has_token


def test_a_port_in_use_is_named(console):
    port = int(console.url.rpartition(":")[2])
    with pytest.raises(SettingsError, match=f":{port}"), serving(console.settings, port=port):
        pass


def test_a_foreign_host_name_is_refused(console):
    hosts = {"rebound.example": 403, "localhost.example:80": 403, "localhost:1": 200, "[::1]": 200}
    assert {host: console.request("/", headers={"Host": host}).status for host in hosts} == hosts


def test_other_sites_cannot_change_anything(console):
    for headers in (
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert console.request("/rules/new", RULE, headers).status == 403
    assert console.rules.rules() == ([], [])
    assert console.request("/rules/new", RULE, {"Origin": console.url}).status == 303


def test_every_answer_has_a_strict_policy(console):
    for path in ("/", "/absent", "/static/console.js", "/blocklist.txt"):
        policy = console.request(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy


def test_odd_requests_are_refused(console):
    assert console.request("/rules/new", RULE | {"reason": "x" * MAX_REQUEST_BYTES}).status == 413
    assert console.request("/rules/new", b"name=\xff").status == 400
    assert console.request("/rules/new", "{}", {"Content-Type": "application/json"}).status == 415
    assert console.request("/static/..%2Fguard.py").status == 404


def test_with_a_token_every_route_needs_it(locked):
    basic = "Basic " + b64encode(f"firewall:{TOKEN}".encode()).decode()
    for paths, form in ((PAGES, None), (ACTIONS, RULE)):
        for path in (path.format(id="a") for path in paths):
            for wrong in ("", "Bearer ", f"Bearer {TOKEN}é", "Basic !"):
                assert locked.request(path, form, {"Authorization": wrong}).status == 401
            assert locked.request(f"{path}?token={TOKEN}", form).status == 401
            assert locked.request(path, form, {"Authorization": f"Bearer {TOKEN}"}).status < 400
    assert locked.request("/blocklist.txt", headers={"Authorization": basic}).status == 200


def test_a_session_hides_the_token_and_ends(locked, monkeypatch):
    assert locked.request("/sign-in", {"token": "wrong"}).status == 401
    for then, location in {"/rules?a=1": "/rules?a=1", "//a.example": "/", "/\\a": "/"}.items():
        response = locked.request("/sign-in", {"token": TOKEN, "then": then})
        assert response.headers["Location"] == location
    cookie, attributes = response.headers["Set-Cookie"].split(";", 1)
    assert TOKEN not in cookie
    assert "HttpOnly" in attributes
    assert locked.request("/", headers={"Cookie": cookie}).status == 200
    assert locked.request("/", headers={"Cookie": cookie.replace("=", "=9")}).status == 401
    later_s = time.time() + SESSION_S + 1
    monkeypatch.setattr(time, "time", lambda: later_s)
    assert locked.request("/", headers={"Cookie": cookie}).status == 401


def test_the_token_stays_out_of_logs(locked, caplog):
    caplog.set_level(logging.DEBUG)
    locked.request("/sign-in", {"token": TOKEN + "x"})
    with socket.create_connection(("127.0.0.1", int(locked.url.rpartition(":")[2]))) as client:
        client.sendall(f"GET / HTTP/1.1\r\nAuthorization : Bearer {TOKEN}\r\n\r\n".encode())
        assert b" 400 " in client.recv(100)
    assert "A wrong token" in caplog.text
    assert TOKEN not in caplog.text
