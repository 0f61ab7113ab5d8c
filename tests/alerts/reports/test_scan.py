import re

import numpy as np
from support.stored import made_up_incident

from stream_ids.alerts.reports.scan import REPORTED, scan_page
from stream_ids.alerts.reports.timeline import Timeline

HOSTILE = "<script>alert(1)</script>"


def report(timeline, incidents=(), **changes):
    counts = {name: {} for name in ("rejects", "skips", "directions", "rule_hits", "missing")}
    facts = {"total_incidents": len(incidents), "model": "m1", "files": [], "errors": []}
    return scan_page(timeline, incidents, **counts | facts | changes)


def test_the_report_is_self_contained_and_keeps_text_as_text():
    timeline = Timeline(["normal", HOSTILE])
    timeline.add(np.array([1e9, 1e9 + 60, np.nan]), np.array([0, 1, 1]))
    page = report(
        timeline,
        [made_up_incident(f"i{n}", label=HOSTILE) for n in range(REPORTED + 1)],
        files=["/secret/folder/conn.log"],
        skips={HOSTILE: 1},
        rule_hits={HOSTILE: 2},
        errors=[HOSTILE],
        directions={"external": 500},
    )
    assert "<script" not in page
    assert "secret" not in page
    assert not re.search(r"src=|<link|url\(|@import", page)
    assert page.count("<details") == REPORTED
    for text in ("412 ports within", "200 of 201", "Not drawn: 1 flow", "HOME_NETS", "T1046"):
        assert text in page


def test_a_scan_of_nothing_says_so():
    assert "No flow was scored" in report(Timeline(["normal"]))
