"""One originator's window: a record of fixed size that only its own flows change.

A window is two halves on the host's own clock: the current one and the one before.
"""

from typing import Any

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.features import repeats, sketch
from stream_ids.features.conversation import Conversation

SHORT_HALF_S = 150
LONG_HALF_S = 43_200
LATE_ROWS = 8  # this many late rows in a row mean that the clock really went back

# Sketches and counters. Those before FIRST_LONG_* cover five minutes, the rest a day.
PEERS, PORTS, FAILED_PEERS, FAILED_PORTS = range(4)
DAY_FAILED_SERVICES, DAY_FAILED_PORTS, DAY_PEERS = range(4, 7)
FLOWS, FAILED, SYN_ONLY, DAY_FAILED, DAY_WORKED = range(5)
FIRST_LONG_SKETCH, SKETCHES = DAY_FAILED_SERVICES, 7
FIRST_LONG_COUNTER, COUNTERS = DAY_FAILED, 5

HOST = np.dtype(
    [
        ("clock_s", "i8"),
        ("last_end_s", "i8"),
        ("current", "u4", (COUNTERS,)),
        ("before", "u4", (COUNTERS,)),
        *repeats.FIELDS,
        *sketch.sketch_fields(SKETCHES),
        ("timed", "u1"),
        ("late_rows", "u1"),
    ],
    align=True,
)


@kernel
def _advance(host: Any, clock_s: int) -> None:
    short = clock_s // SHORT_HALF_S - host.clock_s // SHORT_HALF_S
    long = clock_s // LONG_HALF_S - host.clock_s // LONG_HALF_S
    host.clock_s = clock_s
    if short == 0:
        return
    for counter in range(COUNTERS if long else FIRST_LONG_COUNTER):
        steps = short if counter < FIRST_LONG_COUNTER else long
        host.before[counter] = host.current[counter] * (steps == 1)
        host.current[counter] = 0
    for index in range(SKETCHES if long else FIRST_LONG_SKETCH):
        sketch.slide(host, index, (short if index < FIRST_LONG_SKETCH else long) == 1)
    repeats.slide(host, short == 1, long > 1)


@kernel
def _follow_clock(host: Any, end_s: float) -> None:
    if np.isnan(end_s):
        # With no times the windows still have to slide: a flow counts as a second.
        if not host.timed:
            _advance(host, host.clock_s + 1)
        return
    end = np.int64(end_s)
    host.late_rows = host.late_rows + 1 if end < host.clock_s - 2 * SHORT_HALF_S else 0
    if not host.timed or host.late_rows >= LATE_ROWS:
        host.clock_s, host.timed, host.late_rows = end, 1, 0
        repeats.release(host)
    elif end > host.clock_s:
        # A long step forward counts once the next row bears it out.
        clock = max(host.clock_s, min(end, host.last_end_s))
        _advance(host, end if end - clock <= SHORT_HALF_S else clock)
    host.last_end_s = end


@kernel
def count_flow(host: Any, flow: Conversation) -> None:
    _follow_clock(host, flow.end_s)
    repeats.count_flow(host, flow)
    host.current[FLOWS] += 1
    host.current[SYN_ONLY] += flow.syn_only
    if not flow.notice:
        sketch.add(host, PEERS, flow.peer)
        sketch.add(host, PORTS, flow.port)
    if flow.failed:
        host.current[FAILED] += 1
        host.current[DAY_FAILED] += 1
        sketch.add(host, FAILED_PEERS, flow.peer)
        sketch.add(host, FAILED_PORTS, flow.port)
        sketch.add(host, DAY_FAILED_SERVICES, flow.peer ^ flow.port)
        sketch.add(host, DAY_FAILED_PORTS, flow.port)
    elif flow.worked:
        host.current[DAY_WORKED] += 1
        sketch.add(host, DAY_PEERS, flow.peer)


@kernel
def _total(host: Any, counter: int) -> float:
    return np.float64(host.current[counter] + host.before[counter])


@kernel(error_model="numpy")
def host_features(host: Any, flow: Conversation) -> tuple[float, ...]:
    """The `host.` features, in the order of `catalogue.FEATURES`. Changes nothing."""
    flows = _total(host, FLOWS)
    # A row far ahead of the clock has no company in its own five minutes.
    alone = flows == 0 or flow.end_s > host.clock_s + 2 * SHORT_HALF_S
    if alone:
        asked, failed = 1.0 * (not flow.notice), 1.0 * flow.failed
        recent = (1.0, asked, asked, failed, 1.0 * flow.syn_only, failed, failed)
    else:
        failed = _total(host, FAILED)
        recent = (
            flows,
            min(sketch.count(host, PEERS), flows),
            min(sketch.count(host, PORTS), flows),
            failed / flows,
            _total(host, SYN_ONLY) / flows,
            min(sketch.count(host, FAILED_PEERS), failed),
            min(sketch.count(host, FAILED_PORTS), failed),
        )
    failed, worked = _total(host, DAY_FAILED), _total(host, DAY_WORKED)
    failed_services = min(sketch.count(host, DAY_FAILED_SERVICES), failed)
    failed_ports = min(sketch.count(host, DAY_FAILED_PORTS), failed)
    day = (
        worked,
        min(sketch.count(host, DAY_PEERS), worked),
        failed / max(failed + worked, 1.0),
        failed_services,
        failed_ports,
        failed / max(failed_services, 1.0),
    )
    return recent + day + repeats.service_features(host, flow, alone, recent[0])
