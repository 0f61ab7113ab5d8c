"""What incidents need to know about a block's attack verdicts. It is far smaller than the block."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from stream_ids.alerts.direction import INTERNAL, OUTBOUND
from stream_ids.alerts.verdicts import flow_ids
from stream_ids.compiled import kernel
from stream_ids.features.conversation import LAST_SECOND, read_conversation
from stream_ids.features.sketch import mix
from stream_ids.flows.place import PLACE
from stream_ids.flows.record import COUNTED, FLOW, HAS_ADDRESSES, ICMP, ICMP6, Flows
from stream_ids.models.model import Decision, Model

# Of the answered flows, and as many of the others: `update` learns only from samples.
SAMPLES = 5
MAX_SAMPLES_A_BLOCK = 128
MAX_CATEGORY_BYTES = 256

SIGHTING = np.dtype(
    [
        ("src_hi", "i8"),
        ("src_lo", "i8"),
        ("dst_hi", "i8"),
        ("dst_lo", "i8"),
        ("start_s", "f8"),
        ("place", "i8"),  # see flows.place; 0 outside the worker
        ("sample", "i8"),  # its place in `Evidence.samples`, or -1
        ("lot", "u4"),  # from the flow's content; the lowest lots become samples
        ("confidence", "f4"),
        ("packets", "f4"),  # sent by the originator
        ("port", "i4"),
        ("proto", "i2"),
        ("label", "u2"),
        ("direction", "u1"),
        ("marks", "u1"),
    ],
    align=True,
)
# Bits of `marks`. Only a conversation's FIRST verdict counts towards thresholds and severity.
ADDRESSED, FIRST, ANSWERED, FAILED = 1, 2, 4, 8


class Kept(msgspec.Struct, array_like=True):
    """A flow that may become a sample."""

    flow_id: bytes
    row: bytes  # FLOW
    label: str
    confidence: float
    model: str
    numbers: bytes  # float32
    categories: tuple[bytes, ...]


class Evidence(msgspec.Struct):
    model: str
    labels: tuple[str, ...]
    inputs: tuple[str, ...]  # the names of `Kept.numbers`, then of `Kept.categories`
    packed: bytearray
    samples: list[Kept]

    @property
    def sightings(self) -> np.ndarray:
        return np.frombuffer(self.packed, SIGHTING)

    def halves(self) -> Iterator["Evidence"]:
        for part in np.array_split(self.sightings.copy(), 2):
            sampled = part["sample"] >= 0
            samples = [self.samples[place] for place in part["sample"][sampled]]
            part["sample"][sampled] = range(len(samples))
            yield msgspec.structs.replace(self, packed=bytearray(part.data), samples=samples)


@kernel
def _sight(row: Any, seen: Any) -> None:
    flow = read_conversation(row)
    seen.src_hi, seen.src_lo = np.int64(row.src_hi), np.int64(row.src_lo)
    seen.dst_hi, seen.dst_lo = np.int64(row.dst_hi), np.int64(row.dst_lo)
    seen.start_s = row.start_s if 0 <= row.start_s < LAST_SECOND else np.nan
    seen.proto, seen.packets, seen.sample = row.proto, flow.orig_packets, -1
    seen.port = -1 if row.proto == ICMP or row.proto == ICMP6 else row.dst_port
    answered = flow.worked and flow.resp_packets > 0
    seen.marks = ADDRESSED * (row.traits & HAS_ADDRESSES != 0) + FAILED * flow.failed
    seen.marks += FIRST * (row.traits & COUNTED == 0) + ANSWERED * answered
    when = row.offset if np.isnan(seen.start_s) else np.int64(seen.start_s * 1000)
    lot = mix(mix(flow.peer ^ flow.port ^ when) + seen.src_lo + row.src_port) & 0x7FFF_FFFF
    # Second halves tell nothing new.
    seen.lot = lot | (row.traits & COUNTED != 0) << 31


@kernel
def _gather(rows: np.ndarray, which: np.ndarray, sightings: np.ndarray) -> np.ndarray:
    """Fill the sightings, and return each one's claim to be a sample; 0 is none.

    The lowest lots by source, class and answer have a claim, the more so if busy or inside.
    """
    size = 2
    while size < 2 * len(which):
        size *= 2
    table, keys = np.zeros(size, np.int32), np.empty(len(which) + 1, np.int64)
    best, counts = np.empty((len(keys), SAMPLES), np.int64), np.zeros(len(keys), np.int64)
    groups = 0
    for i in range(len(which)):
        seen = sightings[i]
        _sight(rows[which[i]], seen)
        key = mix(mix(seen.src_hi + seen.label) ^ seen.src_lo) + (seen.marks & ANSWERED)
        at = key & (size - 1)
        while table[at] and keys[table[at]] != key:
            at = (at + 1) & (size - 1)
        if not table[at]:
            groups += 1
            table[at], keys[groups] = groups, key
        group, entry = table[at], np.int64(seen.lot) << 24 | i
        for rank in range(min(counts[group], SAMPLES)):
            if entry < best[group, rank]:
                entry, best[group, rank] = best[group, rank], entry
        if counts[group] < SAMPLES:
            best[group, counts[group]] = entry
        counts[group] += 1
    claims = np.zeros(len(which), np.int64)
    for group in range(1, groups + 1):
        for rank in range(min(counts[group], SAMPLES)):
            i = best[group, rank] & 0xFF_FFFF
            seen = sightings[i]
            inside = seen.direction == OUTBOUND or seen.direction == INTERNAL
            standing = 1 + (counts[group] + 100 * inside) // (1 + rank)
            claims[i] = standing << 32 | 0xFFFF_FFFF - np.int64(seen.lot)
    return claims


def gather(
    model: Model, flows: Flows, decision: Decision, directions: np.ndarray, which: np.ndarray
) -> Evidence:
    """The evidence of the rows at the places `which`."""
    packed = bytearray(len(which) * SIGHTING.itemsize)
    sightings = np.frombuffer(packed, SIGHTING)
    sightings["label"], sightings["direction"] = decision.labels[which], directions[which]
    sightings["confidence"] = decision.confidence[which]
    if PLACE in flows.columns:
        sightings["place"] = flows.columns[PLACE][which]
    claims = _gather(flows.rows, which, sightings)
    chosen = np.flatnonzero(claims)
    if len(chosen) > MAX_SAMPLES_A_BLOCK:
        chosen = chosen[np.argpartition(-claims[chosen], MAX_SAMPLES_A_BLOCK)[:MAX_SAMPLES_A_BLOCK]]
    sightings["sample"][chosen] = np.arange(len(chosen))
    samples = _keep(model, flows[which[chosen]], sightings[chosen])
    return Evidence(model.version, model.labels, tuple(model.inputs), packed, samples)


def _keep(model: Model, flows: Flows, sightings: np.ndarray) -> list[Kept]:
    inputs = [(flows.columns[name], kind) for name, kind in model.inputs.items()]
    with np.errstate(over="ignore"):
        numbers = np.array([values for values, kind in inputs if kind == "number"], np.float32)
    numbers = numbers.reshape(-1, len(flows))
    categories = [
        values.astype(f"S{MAX_CATEGORY_BYTES}").tolist()
        for values, kind in inputs
        if kind != "number"
    ]
    labels = model.labels
    return [
        Kept(flow_id, row, labels[label], confidence, model.version, values.tobytes(), tuple(texts))
        for flow_id, row, label, confidence, values, *texts in zip(
            flow_ids(flows).tolist(),
            flows.rows.view(f"V{FLOW.itemsize}").tolist(),
            sightings["label"].tolist(),
            sightings["confidence"].tolist(),
            numbers.T,
            *categories,
            strict=True,
        )
    ]
