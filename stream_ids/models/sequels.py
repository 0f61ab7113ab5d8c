"""Flows as they will look once their host has gone on for longer, and done a little else.

A host's counters keep rising, so a correction that taught only the marked flows would soon lapse.
"""

from collections.abc import Iterator

import numpy as np

from stream_ids.features.scaling import Columns

LONGER = (1, 1.5, 2, 3, 5, 10, 30)
# A five-minute window soon fills, and more than that would be another pace.
MAX_WINDOW_GROWTH = 5
_TOTALS = (
    "host.service_visits",
    "host.retries_1d",
    "host.worked_1d",
    "host.failed_services_1d",
    "host.failed_ports_1d",
)
_OTHER_WORK = ("host.peers_5m", "host.ports_5m", "host.worked_1d", "host.worked_peers_1d")


def sequels(columns: Columns, rows: int) -> Iterator[Columns]:
    """Nothing, for a table's own columns."""
    rng = np.random.default_rng(0)
    totals = [name for name in _TOTALS if name in columns]
    windows = [name for name in columns if name.endswith(("flows_5m", "peers_5m", "ports_5m"))]
    for longer in LONGER if totals else ():
        fuller = min(longer, MAX_WINDOW_GROWTH) ** rng.uniform(0.5, 1, rows)
        later = dict(columns)
        for name, factor in (
            dict.fromkeys(totals, longer) | dict.fromkeys(windows, fuller)
        ).items():
            # One peer or port stays one.
            later[name] = later[name] + np.maximum(later[name] - 1, 0) * (factor - 1)
        other = rng.poisson(np.log(longer), rows)
        yield later | {name: later[name] + other for name in _OTHER_WORK if name in later}
