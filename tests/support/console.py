"""A console on loopback, and a plain HTTP client for it."""

from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

from stream_ids.console.server import serving
from stream_ids.runtime.store.activity import ActivityStore
from stream_ids.runtime.store.incidents import IncidentStore
from stream_ids.runtime.store.rules import RuleStore


class Console:
    def __init__(self, settings, url):
        self.settings, self.url = settings, url
        self.incidents, self.rules = IncidentStore(settings), RuleStore(settings)
        self.activity = ActivityStore(settings)

    def request(self, path, form=None, headers=()):
        """A POST if there is a form. Redirects are not followed."""
        connection = HTTPConnection(self.url.removeprefix("http://"), timeout=30)
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        body = urlencode(form) if isinstance(form, dict) else form
        connection.request("GET" if form is None else "POST", path, body, kind | dict(headers))
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response


@contextmanager
def running(settings):
    with serving(settings, port=0) as url:
        yield Console(settings, url)
