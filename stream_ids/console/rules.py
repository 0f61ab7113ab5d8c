"""Listing, making and deleting suppression rules."""

from collections.abc import Sequence

from aiohttp import web

from stream_ids.alerts.messages import Incident, Peer
from stream_ids.alerts.reports.words import when
from stream_ids.alerts.rules import MAX_NAME, RuleError, parse_rule
from stream_ids.console.incidents import address_of, look_up
from stream_ids.console.site import PAGE_ROWS, Fields, Site, offset, redirect
from stream_ids.runtime.store.incidents import DAY_S

FIELDS = ("name", "reason", "src", "dst", "ports", "labels", "expires")
DEFAULT_DAYS = 30


def listing(site: Site, fields: Fields) -> web.Response:
    listed, refused = site.rules.listing()
    start = offset(fields)
    return site.page(
        "rules.html",
        status=site.activity.status(),
        listed=listed[start : start + PAGE_ROWS],
        total=len(listed),
        offset=start,
        refused=refused,
    )


def draft(site: Site, fields: Fields) -> web.Response:
    incident = _incident(site, fields)
    values = {"expires": when(site.rules.begin() + DEFAULT_DAYS * DAY_S, "%Y-%m-%d")}
    return _form(site, values | (narrow_rule(incident) if incident else {}), incident)


def add(site: Site, fields: Fields) -> web.Response:
    incident = _incident(site, fields)
    try:
        rule = parse_rule({name: fields.get(name, "") for name in FIELDS})
        if rule.expired(site.rules.begin()):
            raise RuleError(f"rule {rule.name!r}: its expiry has passed already")
        site.rules.add(rule)
    except RuleError as error:
        return _form(site, fields, incident, str(error))
    if incident is None:
        return redirect("/rules")
    if site.incidents.find(incident.incident_id)[1] is None:
        site.incidents.mark(incident, "suppressed", rule=rule.name)
    return redirect(address_of(incident.incident_id) + "?saved=rule")


def delete(site: Site, fields: Fields) -> web.Response:
    name = fields.get("name", "")
    # Else the flows that the rule silenced would return to an incident that nobody is shown.
    for incident_id, mark in site.incidents.marks().items():
        if mark.judgement == "suppressed" and mark.rule == name:
            site.incidents.mark(look_up(site, incident_id)[0], None)
    site.rules.delete(name)
    return redirect("/rules")


def narrow_rule(incident: Incident) -> dict[str, str]:
    """Names each side and the ports wherever the incident lists them all."""
    src = _all_of(incident.top_sources, incident.sources)
    dst = _all_of(incident.top_targets, incident.targets)
    if not src and not (dst and incident.kind == "flood"):  # else it would silence everybody
        src = [peer.ip for peer in incident.top_sources[:1]]
    ports = [service.port for service in incident.top_ports]
    known = len(ports) >= incident.ports and None not in ports
    where = f" from {src[0]}" if len(src) == 1 else f" to {dst[0]}" if dst else ""
    name = "".join(filter(str.isprintable, incident.label + where))
    return {
        "name": f"{name[: MAX_NAME - 10]} ({incident.incident_id[:6]})",
        "src": ", ".join(src),
        "dst": ", ".join(dst),
        "ports": ", ".join(map(str, dict.fromkeys(ports))) if known else "",
        "labels": ", ".join(incident.labels),
    }


def _all_of(top: Sequence[Peer], distinct: int) -> list[str]:
    return [peer.ip for peer in top] if len(top) >= distinct else []


def _incident(site: Site, fields: Fields) -> Incident | None:
    return look_up(site, fields["incident"])[0] if fields.get("incident") else None


def _form(site: Site, values: Fields, incident: Incident | None, problem: str = "") -> web.Response:
    code = 400 if problem else 200
    return site.page("rule_form.html", code, values=values, incident=incident, problem=problem)
