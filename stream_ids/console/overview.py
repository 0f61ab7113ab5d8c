"""The first page: is it working, what is it seeing, and what needs a look."""

from collections import defaultdict
from collections.abc import Sequence

from aiohttp import web

from stream_ids.alerts.reports.timeline import Series
from stream_ids.console.site import SPANS, Fields, Site, choice
from stream_ids.runtime.store.activity import Bucket
from stream_ids.runtime.store.search import Query

SHOWN = 10
REVIEW_SPAN = "24h"


def show(site: Site, fields: Fields) -> web.Response:
    span = choice(fields, "span", SPANS, "15m")
    status = site.activity.status()
    step_s, buckets = site.activity.timeline(SPANS[span])
    site.index.refresh()
    waiting = Query(mark="none", since_s=status.now_s - SPANS[REVIEW_SPAN])
    return site.page(
        "overview.html",
        status=status,
        span=span,
        spans=SPANS,
        series=_series(step_s, buckets),
        rejects=sum(bucket.rejects for bucket in buckets),
        found=site.index.find(waiting, limit=SHOWN),
        review={"mark": "none", "updated": REVIEW_SPAN},
        settings=site.settings,
    )


def _series(step_s: int, buckets: Sequence[Bucket]) -> Series:
    counts: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for place, bucket in enumerate(buckets):
        for label, count in bucket.labels.items():
            counts[label][place] = count
    return Series(buckets[0].start_s, step_s, len(buckets), dict(counts))
