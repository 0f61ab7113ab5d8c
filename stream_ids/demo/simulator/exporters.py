"""The same traffic as poorer sensors would report it. Each takes two-way rows in order."""

from collections.abc import Callable

import numpy as np

from stream_ids.flows.record import ACK, HAS_ADDRESSES, HAS_FLAGS, NO_REVERSE, SYN, Flows

Exporter = Callable[[Flows, np.random.Generator], Flows]
_COUNTERS = ("orig_packets", "orig_ip_bytes", "resp_packets", "resp_ip_bytes")


def _copy(flows: Flows) -> Flows:
    return flows[np.arange(len(flows))]


def _blank(rows: np.ndarray, side: str, where: np.ndarray | slice = slice(None)) -> None:
    for name in ("packets", "ip_bytes", "flags"):
        rows[f"{side}_{name}"][where] = 0


def faithful(flows: Flows, rng: np.random.Generator) -> Flows:
    return flows


def mirrored(flows: Flows, rng: np.random.Generator) -> Flows:
    """A mirror port that copies every packet twice."""
    flows = _copy(flows)
    for name in _COUNTERS:
        flows.rows[name] *= 2
    return flows


def flagless(flows: Flows, rng: np.random.Generator) -> Flows:
    flows = _copy(flows)
    flows.rows["traits"] &= ~np.uint16(HAS_FLAGS)
    flows.rows["orig_flags"] = flows.rows["resp_flags"] = 0
    return flows


def packetless(flows: Flows, rng: np.random.Generator) -> Flows:
    """A firewall that counts only bytes."""
    flows = _copy(flows)
    flows.rows["orig_packets"] = flows.rows["resp_packets"] = np.nan
    return flows


def untimed(flows: Flows, rng: np.random.Generator) -> Flows:
    flows = _copy(flows)
    flows.rows["start_s"] = np.nan
    if rng.random() < 0.7:
        flows.rows["duration_s"] = np.nan
    return flows


def anonymous(flows: Flows, rng: np.random.Generator) -> Flows:
    flows = _copy(flows)
    flows.rows["traits"] &= ~np.uint16(HAS_ADDRESSES)
    return flows


def one_direction(flows: Flows, rng: np.random.Generator) -> Flows:
    """A router that sees the requests, the replies, or some of each."""
    flows = _copy(flows)
    rows = flows.rows
    replies = rng.random(len(rows)) < rng.choice([0, 0, 0, 0.3, 1])
    _blank(rows, "orig", replies)
    _blank(rows, "resp", ~replies)
    rows["traits"] |= NO_REVERSE
    return flows[rows["orig_packets"] + rows["resp_packets"] > 0]


def sampled(flows: Flows, rng: np.random.Generator) -> Flows:
    """Flows made from one packet in a few, or in a few dozen."""
    flows, rate = _copy(flows), int(rng.choice([4, 16, 64]))
    rows = flows.rows
    for side in ("orig", "resp"):
        packets = np.nan_to_num(rows[f"{side}_packets"]).astype(np.int64)
        first = (rng.random(len(rows)) < 1 / rate) & (packets > 0)
        _keep_packets(rows, side, first, rng.binomial(np.maximum(packets - 1, 0), 1 / rate))
    return _as_sampled(flows, rate)


def packet_samples(flows: Flows, rng: np.random.Generator) -> Flows:
    """sFlow: each sampled packet is a record of its own."""
    packets = np.nan_to_num(flows.rows["orig_packets"] + flows.rows["resp_packets"])
    copies = rng.poisson(packets * min(0.25, len(flows) / max(packets.sum(), 1)))
    flows = flows[np.repeat(np.arange(len(flows)), copies)]
    rows, total = flows.rows, np.repeat(packets, copies)
    sent = rng.random(len(rows)) * total < rows["orig_packets"]
    rows["start_s"] += rng.random(len(rows)) * rows["duration_s"]
    for side, seen in (("orig", sent), ("resp", ~sent)):
        first = seen & (rng.random(len(rows)) * rows[f"{side}_packets"] < 1)
        _keep_packets(rows, side, first, 1 * (seen & ~first))
    return _as_sampled(flows[np.argsort(rows["start_s"], kind="stable")], 1024)


def _keep_packets(rows: np.ndarray, side: str, first: np.ndarray, later: np.ndarray) -> None:
    """Keep one direction's first packet where `first`, and `later` of its other packets."""
    flags = rows[f"{side}_flags"]
    size = rows[f"{side}_ip_bytes"] / np.maximum(rows[f"{side}_packets"], 1)
    opened = flags & (SYN | ACK) == SYN | ACK
    opening = np.where(opened, SYN if side == "orig" else SYN | ACK, flags)
    rest = np.where(opened, flags & ~np.uint8(SYN), flags)
    rows[f"{side}_packets"] = first + later
    rows[f"{side}_ip_bytes"] = first * np.where(opened, np.minimum(size, 60), size) + later * size
    rows[f"{side}_flags"] = opening * first | rest * (later > 0)


def _as_sampled(flows: Flows, rate: int) -> Flows:
    rows = flows.rows
    packets = rows["orig_packets"] + rows["resp_packets"]
    rows["sampling_rate"] = rate
    rows["duration_s"] *= np.maximum(packets - 1, 0) / (packets + 1)
    rows["traits"][(rows["orig_packets"] == 0) | (rows["resp_packets"] == 0)] |= NO_REVERSE
    return flows[packets > 0]
