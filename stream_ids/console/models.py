"""The models that there are, and the marks that the next one can learn from."""

from collections import Counter

from aiohttp import web

from stream_ids.console.site import PAGE_ROWS, Fields, Site, offset

NEWEST = 20


def show(site: Site, fields: Fields) -> web.Response:
    marks = sorted(site.incidents.marks().items(), key=lambda pair: -pair[1].marked_s)
    marks = [(key, mark) for key, mark in marks if mark.judgement != "suppressed"]
    start, status = offset(fields), site.activity.status()
    running = Counter(worker.model for worker in status.workers)
    roles = {site.models.candidate(): "candidate", site.models.active(): "active"}
    entries = site.models.entries()
    return site.page(
        "models.html",
        status=status,
        entries=[
            entry
            for age, entry in enumerate(entries)
            if age < NEWEST or entry.version in roles or entry.version in running
        ],
        stored=len(entries),
        roles=roles,
        running=running,
        unlisted=sorted(running.keys() - {entry.version for entry in entries}),
        marks=marks[start : start + PAGE_ROWS],
        counts=Counter(mark.judgement for _, mark in marks),
        offset=start,
    )
