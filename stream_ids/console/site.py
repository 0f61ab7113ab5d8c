"""What every page has to hand: the stores, the templates, and ways to read a request's fields."""

from collections.abc import Collection, Mapping
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from jinja2 import ChoiceLoader, PackageLoader

from stream_ids.alerts import reports
from stream_ids.alerts.reports.pages import environment
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.store.activity import ActivityStore
from stream_ids.runtime.store.incidents import IncidentStore
from stream_ids.runtime.store.models import ModelRegistry
from stream_ids.runtime.store.rules import RuleStore
from stream_ids.runtime.store.search import IncidentIndex

# The query of a GET or the form of a POST, with the variable parts of the path.
Fields = Mapping[str, str]

PAGE_ROWS = 50
SPANS = {"15m": 900, "1h": 3600, "6h": 21_600, "24h": 86_400, "7d": 604_800}


class Site:
    def __init__(self, settings: Settings, signs_in: bool) -> None:
        self.settings = settings
        self.incidents, self.rules = IncidentStore(settings), RuleStore(settings)
        self.activity, self.index = ActivityStore(settings), IncidentIndex(self.incidents)
        self.models = ModelRegistry(settings)
        self._templates = environment()
        self._templates.loader = ChoiceLoader(
            [PackageLoader(__package__), PackageLoader(reports.__name__)]
        )
        self._templates.globals.update(
            app_id=settings.app_id, signs_in=signs_in, link=link, page_rows=PAGE_ROWS
        )
        own, shared = files(__package__) / "static", files(reports) / "templates"
        styles = (shared / "base.css", shared / "incidents.css", own / "console.css")
        self._static = {
            "console.css": ("text/css", b"".join(style.read_bytes() for style in styles)),
            "console.js": ("text/javascript", (own / "console.js").read_bytes()),
            "icon.svg": ("image/svg+xml", (own / "icon.svg").read_bytes()),
        }

    def page(self, template: str, code: int = 200, /, **values: Any) -> web.Response:
        html = self._templates.get_template(template).render(values, code=code)
        return web.Response(body=html.encode(errors="replace"), status=code, headers=_HTML)

    def static(self, name: str) -> web.Response:
        if name not in self._static:
            raise web.HTTPNotFound(text="There is no such file.")
        kind, content = self._static[name]
        return web.Response(body=content, content_type=kind, charset="utf-8")


_HTML = {"Content-Type": "text/html; charset=utf-8"}


def link(path: str, fields: Fields | None = None, **changes: object) -> str:
    query = {name: value for name, value in {**(fields or {}), **changes}.items() if value}
    return f"{path}?{urlencode(query, errors='replace')}" if query else path


def redirect(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def choice(fields: Fields, name: str, allowed: Collection[str], default: str = "") -> str:
    value = fields.get(name) or default
    if value != default and value not in allowed:
        raise web.HTTPBadRequest(text=f"`{name}` must be one of: {', '.join(allowed)}.")
    return value


def number(fields: Fields, name: str, default: int) -> int:
    text = fields.get(name) or str(default)
    if not (text.isascii() and text.isdigit() and len(text) <= 6 and int(text)):
        raise web.HTTPBadRequest(text=f"`{name}` must be a whole number from 1 to 999,999.")
    return int(text)


def offset(fields: Fields) -> int:
    return (number(fields, "page", 1) - 1) * PAGE_ROWS
