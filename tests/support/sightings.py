"""Flows with the verdict that a test chooses, and the incidents that they make."""

from functools import cache
from ipaddress import ip_address

import numpy as np

from stream_ids.alerts.direction import Home
from stream_ids.alerts.rules import RuleSet
from stream_ids.features.flow_features import FLOW_FEATURES
from stream_ids.flows.record import ACK, HAS_ADDRESSES, HAS_FLAGS, PSH, SYN, TCP, Flows, blank_rows
from stream_ids.models.bundle import load_model
from stream_ids.models.model import Decision
from stream_ids.pipeline.ranking import Ranking
from stream_ids.pipeline.score import Judged
from stream_ids.pipeline.triage import Triage
from stream_ids.runtime.settings import PRIVATE_RANGES, Settings

HOUR, DAY = 3600, 86_400
NOON = 20_000 * DAY + 12 * HOUR
INSIDE, SERVER, OUTSIDE, CONTROLLER = "10.0.0.5", "10.200.0.1", "198.18.0.1", "203.0.113.9"
HOME = Home(Settings(home_nets=PRIVATE_RANGES).home_nets)
NO_RULES = RuleSet()


@cache
def starter():
    return load_model(None)


def flows(
    count, label="scan", src=OUTSIDE, dst=SERVER, *, sources=1, targets=1, ports=1,
    at=NOON, over=60, answered=False, confidence=0.99, **fields,
):  # fmt: skip
    """Bare SYNs, or whole sessions if `answered`. Addresses and ports count up from the first."""
    rows, number = blank_rows(count), np.arange(count)
    for end, first, spread in (("src", src, sources), ("dst", dst, targets)):
        hi, lo = divmod(int(ip_address(first if ":" in first else f"::ffff:{first}")), 2**64)
        rows[f"{end}_hi"], rows[f"{end}_lo"] = hi, lo + (number % spread).astype(np.uint64)
    packets, flags = (9, SYN | ACK | PSH) if answered else (1, SYN)
    values = {
        "offset": number + 1,
        "start_s": at + number * over / count,
        "duration_s": 0,
        "proto": TCP,
        "src_port": 40_000 + number % 20_000,
        "dst_port": 22 + number % ports,
        "traits": HAS_ADDRESSES | HAS_FLAGS,
        "orig_packets": packets,
        "orig_ip_bytes": 40 * packets**2,
        "orig_flags": flags,
        "resp_packets": 9 * answered,
        "resp_ip_bytes": 4000 * answered,
        "resp_flags": flags * answered,
    }
    for name, value in (values | fields).items():
        rows[name] = value
    verdict = {"class": starter().labels.index(label), "confidence": confidence}
    columns = {name: np.full(count, value, np.float32) for name, value in verdict.items()}
    return Flows(rows, np.zeros(count, "S1"), columns)


def in_time_order(*parts):
    joined = Flows.concat(parts)
    return joined[np.argsort(joined.rows["start_s"], kind="stable")]


def judged(block):
    model, ones = starter(), np.ones(len(block), np.float32)
    columns = {**dict.fromkeys(FLOW_FEATURES, ones), **block.columns}
    labels = columns["class"].astype(np.int32)
    probabilities = np.tile(ones / len(model.classes), (len(model.classes), 1))
    decision = Decision(labels, columns["confidence"], probabilities)
    return Judged(Flows(block.rows, block.ids, columns), decision, ())


def evidence(*parts, block_rows=4096):
    joined, triage = Flows.concat(parts), Triage(starter(), HOME, lambda: NO_RULES)
    for start in range(0, len(joined), block_rows):
        if found := triage(judged(joined[start : start + block_rows])).evidence:
            yield found


def ranked(*parts, keep=50, spool=None, block_rows=4096):
    ranking = Ranking(starter(), keep, spool)
    for block in evidence(*parts, block_rows=block_rows):
        ranking.add(block)
    return ranking


def incidents(*parts, **options):
    return ranked(*parts, **options).finish()
