"""How a host returns to one service (peer, protocol and port): how often, how evenly, how alike.

Each host tracks a dozen services, and keeps those that it is most likely to return to.
"""

from typing import Any

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.features.conversation import Conversation
from stream_ids.features.services import HOUSEKEEPING, WEB

SERVICES = 12
VISIT_S = 3  # flows that start closer together than this are one visit
MEMORY = 12  # running means follow about this many values
MOST = 65_535

FIELDS = [
    (name, kind, (SERVICES,))
    for name, kind in [
        ("tag", "u4"),  # 0 in a free place
        ("keep_until_s", "u4"),
        ("last_visit_s", "u4"),
        ("interval_s", "f4"),
        ("interval_error", "f4"),
        ("bytes", "f4"),
        ("bytes_error", "f4"),
        ("flows_current", "u2"),
        ("flows_before", "u2"),
        ("burst", "u2"),  # flows of this visit, and half of those just before
        ("flows", "u2"),
        ("worked", "u2"),
        ("visits", "u2"),
    ]
]


@kernel
def _tag(flow: Conversation) -> int:
    return (flow.peer ^ flow.port) >> 24 & 0xFFFF_FFFF | 1


@kernel
def _find(host: Any, tag: int) -> int:
    for place in range(SERVICES):
        if host.tag[place] == tag:
            return place
    return -1


@kernel
def _admit(host: Any, tag: int) -> int:
    place = 0
    for other in range(1, SERVICES):
        if host.keep_until_s[other] < host.keep_until_s[place]:
            place = other
    host.tag[place] = tag
    host.flows_current[place] = host.flows_before[place] = host.burst[place] = 0
    host.flows[place] = host.worked[place] = host.visits[place] = 0
    host.interval_s[place] = host.interval_error[place] = host.bytes_error[place] = 0
    return place


@kernel(error_model="numpy")
def _follow(mean: float, error: float, value: float, seen: int, slack: float) -> tuple[Any, Any]:
    """Update a running mean of `seen` values, and their mean relative distance from it."""
    if seen == 0:
        return np.float64(value), 0.0
    distance = max(abs(value - mean) - slack, 0.0) / max(value, mean, 1.0)
    step = min(value, 4 * mean + 1) - mean  # one long pause must not hide a rhythm
    return mean + step / min(seen + 1, MEMORY), error + (distance - error) / min(seen, MEMORY)


@kernel
def _count_visit(host: Any, place: int, start_s: int) -> None:
    visits = np.int64(host.visits[place])
    gap = start_s - np.int64(host.last_visit_s[place])
    if visits == 0 or not -3600 < gap < 86_400:
        host.last_visit_s[place], host.visits[place] = start_s, max(visits, 1)
        host.burst[place] = 0
    elif gap >= VISIT_S:
        host.interval_s[place], host.interval_error[place] = _follow(
            host.interval_s[place], host.interval_error[place], 1.0 * gap, visits - 1, 1.0
        )
        host.last_visit_s[place], host.visits[place] = start_s, min(visits + 1, MOST)
        host.burst[place] = host.burst[place] // 2 if gap < 2 * VISIT_S else 0
    host.burst[place] = min(host.burst[place] + 1, MOST)


@kernel
def count_flow(host: Any, flow: Conversation) -> None:
    tag = _tag(flow)
    place = _find(host, tag)
    if place < 0:
        place = _admit(host, tag)
    flows: Any = np.int64(host.flows[place])
    size = flow.orig_packets * flow.orig_packet_bytes + flow.resp_packets * flow.resp_packet_bytes
    host.bytes[place], host.bytes_error[place] = _follow(
        host.bytes[place], host.bytes_error[place], size if size > 0 else 0.0, flows, 0.0
    )
    if flows == MOST:
        flows, host.worked[place] = flows // 2, host.worked[place] // 2
    host.flows[place] = flows + 1
    host.worked[place] += flow.worked
    host.flows_current[place] = min(host.flows_current[place] + 1, MOST)
    if not np.isnan(flow.start_s):
        _count_visit(host, place, np.int64(flow.start_s))

    # Browsing touches hundreds of services once. It must not push out a slow beacon or a burst.
    hold_s = 1 if flow.port_kind in (WEB, HOUSEKEEPING) or flow.notice else 900
    hold_s += 10 * min(flows, 60)
    hold_s += min(host.visits[place], 3) * int(min(host.interval_s[place], 3600))
    host.keep_until_s[place] = host.clock_s + hold_s


@kernel
def slide(host: Any, keep: bool, forget: bool) -> None:
    """Start a new half of the short window. After a day's silence, `forget` every service."""
    for place in range(SERVICES):
        host.flows_before[place] = host.flows_current[place] * keep
        host.flows_current[place] = 0
        if forget:
            host.tag[place] = host.keep_until_s[place] = 0


@kernel
def release(host: Any) -> None:
    """Void the holds, which were set by a clock that turned out wrong."""
    for place in range(SERVICES):
        host.keep_until_s[place] = min(host.keep_until_s[place], 1)


@kernel(error_model="numpy")
def service_features(
    host: Any, flow: Conversation, alone: bool, host_flows: float
) -> tuple[float, ...]:
    """The `host.service_` features, in the order of `catalogue.FEATURES`."""
    place = _find(host, _tag(flow))
    if place < 0:
        return 1.0, 1.0 / host_flows, 0.0, 1.0, 1.0 * flow.worked, 0.0, 0.0, 0.0
    recent = 1.0 if alone else max(1.0 * host.flows_current[place] + host.flows_before[place], 1.0)
    visits, flows = max(1.0 * host.visits[place], 1.0), 1.0 * host.flows[place]
    return (
        recent,
        recent / host_flows,
        np.floor(host.burst[place] / (1.5 * VISIT_S)),
        visits,
        host.worked[place] / flows,
        np.float64(host.interval_s[place]),
        1.0 - host.interval_error[place] if visits >= 4 else 0.0,
        1.0 - host.bytes_error[place] if flows >= 4 else 0.0,
    )
