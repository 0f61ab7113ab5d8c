"""Finding incidents, looking into one, and marking it."""

from typing import cast, get_args
from urllib.parse import quote

from aiohttp import web

from stream_ids.alerts.messages import SEVERITIES, Incident, Severity
from stream_ids.console.site import PAGE_ROWS, SPANS, Fields, Site, choice, number, offset, redirect
from stream_ids.models.decision import UNKNOWN_ATTACK
from stream_ids.runtime.store.incidents import DAY_S, Judgement, Mark
from stream_ids.runtime.store.labels import taught_class
from stream_ids.runtime.store.search import ORDERS, Query
from stream_ids.runtime.store.terms import SearchError

BLOCK_DAYS = 7
MAX_CLASS_NAME = 64


def address_of(incident_id: str) -> str:
    return f"/incidents/{quote(incident_id, safe='')}"


def look_up(site: Site, incident_id: str) -> tuple[Incident, Mark | None]:
    incident, given = site.incidents.find(incident_id)
    if incident is None:
        raise web.HTTPNotFound(text="There is no such incident. Retention may have removed it.")
    return incident, given


def search(site: Site, fields: Fields) -> web.Response:
    status = site.activity.status()
    updated = choice(fields, "updated", SPANS)
    query = Query(
        search=fields.get("q", ""),
        label=fields.get("class", ""),
        severity=cast(Severity | None, choice(fields, "severity", SEVERITIES) or None),
        status=choice(fields, "status", ("open", "closed")),
        mark=choice(fields, "mark", ("none", *get_args(Judgement))),
        since_s=status.now_s - SPANS[updated] if updated else 0,
        order=choice(fields, "order", ORDERS, "severity"),
    )
    site.index.refresh()
    found, problem = None, ""
    try:
        found = site.index.find(query, offset(fields), PAGE_ROWS)
    except SearchError as error:
        problem = str(error)
    return site.page(
        "incidents.html",
        400 if problem else 200,
        status=status,
        fields=fields,
        offset=offset(fields),
        found=found,
        problem=problem,
        labels=sorted({*site.index.labels(), query.label} - {""}),
        severities=SEVERITIES,
        spans=SPANS,
    )


def show(site: Site, fields: Fields) -> web.Response:
    incident, given = look_up(site, fields["id"])
    return site.page(
        "incident.html",
        status=site.activity.status(),
        incident=incident,
        mark=given,
        saved_rule=fields.get("saved") == "rule",
        worse=given is not None and given.severity < SEVERITIES.index(incident.severity),
        taught=sorted({taught_class(s, given) or "" for s in incident.samples if given} - {""}),
        unnamed=incident.label == UNKNOWN_ATTACK,
        max_class_name=MAX_CLASS_NAME,
    )


def mark(site: Site, fields: Fields) -> web.Response:
    incident, _ = look_up(site, fields["id"])
    judgement = choice(fields, "judgement", ("true", "false", "none"), "none")
    label = fields.get("class", "").strip() if judgement == "true" else ""
    if len(label) > MAX_CLASS_NAME or not label.isprintable() or label.lower() == "normal":
        raise web.HTTPBadRequest(
            text=f"An attack class has up to {MAX_CLASS_NAME} printable characters, "
            "and cannot be `normal`."
        )
    site.incidents.mark(
        incident, None if judgement == "none" else cast(Judgement, judgement), label
    )
    return redirect(address_of(incident.incident_id))


def next_to_review(site: Site, fields: Fields) -> web.Response:
    site.index.refresh()
    following = site.index.following(Query(mark="none"), fields.get("after", ""))
    return redirect(address_of(following) if following else "/incidents?mark=none")


def blocks(site: Site, fields: Fields) -> web.Response:
    since_s = site.incidents.begin() - number(fields, "days", BLOCK_DAYS) * DAY_S
    site.index.refresh()
    return web.Response(text=site.index.block_list(since_s))
