"""The models that there are, and the marks that the next one can learn from."""

from collections import Counter

from aiohttp import web

from stream_ids.console.site import PAGE_ROWS, Fields, Site, offset


def show(site: Site, fields: Fields) -> web.Response:
    marks = sorted(site.incidents.marks().items(), key=lambda pair: -pair[1].marked_s)
    marks = [(key, mark) for key, mark in marks if mark.judgement != "suppressed"]
    start = offset(fields)
    return site.page(
        "models.html",
        status=site.activity.status(),
        marks=marks[start : start + PAGE_ROWS],
        counts=Counter(mark.judgement for _, mark in marks),
        offset=start,
    )
