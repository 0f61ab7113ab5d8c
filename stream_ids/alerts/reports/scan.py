"""The page that `scan --report` writes."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

from stream_ids.alerts.messages import Incident
from stream_ids.alerts.reports.notices import NO_HOME_TRAFFIC, all_external, blind_spots
from stream_ids.alerts.reports.pages import render
from stream_ids.alerts.reports.timeline import Timeline

REPORTED = 200


def scan_page(
    timeline: Timeline,
    incidents: Sequence[Incident],
    *,
    total_incidents: int,
    model: str,
    files: Sequence[str],
    rejects: Mapping[str, int],
    skips: Mapping[str, int],
    directions: Mapping[str, int],
    rule_hits: Mapping[str, int],
    errors: Sequence[str],
    missing: Mapping[str, int],
) -> str:
    """`incidents` are the most urgent first; the first `REPORTED` are shown."""
    flows = dict(zip(timeline.labels, timeline.totals.tolist(), strict=True))
    return render(
        "scan.html",
        series=timeline.series(),
        flows={label: count for label, count in flows.items() if count},
        incidents=incidents[:REPORTED],
        total_incidents=total_incidents,
        model=model,
        # A report gets passed on, so it names files but not the folders that they were in.
        files=[PurePath(path).name for path in files],
        rejects=rejects,
        skips=skips,
        notices=[NO_HOME_TRAFFIC] * all_external(directions)
        + blind_spots(missing, sum(flows.values())),
        rule_hits=rule_hits,
        errors=errors,
    )
