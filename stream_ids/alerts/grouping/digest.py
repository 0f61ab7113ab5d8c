"""A summary, of fixed size, of any number of sightings."""

from typing import Any

import numpy as np

from stream_ids.alerts.direction import UNKNOWN
from stream_ids.alerts.evidence import ADDRESSED, ANSWERED, FIRST, SAMPLES
from stream_ids.compiled import kernel
from stream_ids.features.sketch import mix
from stream_ids.flows.record import TCP

MAX_LABELS = 256
SOURCES, TARGETS, PORTS = range(3)
TOP = 32
SMALLEST = 1024

DIGEST = np.dtype(
    [
        ("flows", "i8"),
        ("conversations", "i8"),
        ("answered", "i8"),
        ("handshakes", "i8"),  # answered over TCP, which a forged source cannot bring about
        ("packets", "f8"),
        ("confidence", "i8"),  # the sum in millionths, which no order of adding changes
        ("first_s", "f8"),
        ("last_s", "f8"),
        ("directions", "i8", (UNKNOWN + 1,)),
        # These have a row for the answered flows, and one for the others.
        ("lots", "i8", (2, SAMPLES)),
        ("samples", "i8", (2, SAMPLES)),
        ("sampled", "i8", (2,)),
        # The rest but `labels` has a row for each of SOURCES, TARGETS and PORTS.
        ("hand", "i8", (3,)),
        ("distinct", "i8", (3,)),
        ("top_hash", "i8", (3, TOP)),
        ("top_hi", "i8", (3, TOP)),
        ("top_lo", "i8", (3, TOP)),
        ("top_flows", "i8", (3, TOP)),
        ("top_credit", "i8", (3, TOP)),
        ("labels", "i8", (MAX_LABELS,)),
        # The smallest hashes, in order. How closely they lie tells how many values there were.
        ("smallest", "u4", (3, SMALLEST)),
    ],
    align=True,
)


@kernel
def _count_distinct(digest: Any, what: int, hashed: int) -> None:
    held = digest.distinct[what]
    if held == SMALLEST and hashed >= digest.smallest[what, SMALLEST - 1]:
        return
    low, high = 0, held
    while low < high:
        middle = (low + high) // 2
        if digest.smallest[what, middle] < hashed:
            low = middle + 1
        else:
            high = middle
    if low == held or digest.smallest[what, low] != hashed:
        for place in range(min(held, SMALLEST - 1), low, -1):
            digest.smallest[what, place] = digest.smallest[what, place - 1]
        digest.smallest[what, low] = hashed
        digest.distinct[what] = min(held + 1, SMALLEST)


@kernel
def _tally(digest: Any, what: int, hi: int, lo: int) -> None:
    """Each stranger costs the next entry in turn one credit, so the frequent values stay."""
    hashed = mix(mix(hi) ^ lo) | 1
    for place in range(TOP):
        if digest.top_hash[what, place] == hashed:
            digest.top_flows[what, place] += 1
            digest.top_credit[what, place] += 1
            return
    _count_distinct(digest, what, hashed >> 32 & 0xFFFF_FFFF)
    place = digest.hand[what]
    digest.hand[what] = (place + 1) % TOP
    if digest.top_credit[what, place]:
        digest.top_credit[what, place] -= 1
    else:
        digest.top_hash[what, place], digest.top_flows[what, place] = hashed, 1
        digest.top_hi[what, place], digest.top_lo[what, place] = hi, lo


@kernel
def _offer_sample(digest: Any, row: int, lot: int, sample: int) -> None:
    held = digest.sampled[row]
    for place in range(held):
        if lot < digest.lots[row, place]:
            lot, digest.lots[row, place] = digest.lots[row, place], lot
            sample, digest.samples[row, place] = digest.samples[row, place], sample
    if held < SAMPLES:
        digest.lots[row, held], digest.samples[row, held] = lot, sample
        digest.sampled[row] += 1


@kernel
def absorb(digests: np.ndarray, places: np.ndarray, sightings: np.ndarray) -> None:
    """Add each sighting to the digest at its place, or to none for -1."""
    for i in range(len(sightings)):
        if places[i] < 0:
            continue
        digest, seen = digests[places[i]], sightings[i]
        if digest.flows == 0:
            digest.first_s = digest.last_s = np.nan
        digest.flows += 1
        digest.first_s = np.fmin(digest.first_s, seen.start_s)
        digest.last_s = np.fmax(digest.last_s, seen.start_s)
        digest.confidence += np.int64(seen.confidence * 1e6)
        digest.labels[seen.label] += 1
        digest.directions[seen.direction] += 1
        if seen.marks & FIRST:
            digest.conversations += 1
            digest.packets += seen.packets
            if seen.marks & ANSWERED:
                digest.answered += 1
                digest.handshakes += seen.proto == TCP
        if seen.marks & ADDRESSED:
            _tally(digest, SOURCES, seen.src_hi, seen.src_lo)
            _tally(digest, TARGETS, seen.dst_hi, seen.dst_lo)
        if seen.proto >= 0 or seen.port >= 0:
            _tally(digest, PORTS, np.int64(seen.proto), np.int64(seen.port))
        if seen.sample >= 0:
            _offer_sample(digest, int(seen.marks & ANSWERED == 0), np.int64(seen.lot), seen.sample)


def sample_numbers(digests: np.ndarray) -> np.ndarray:
    """A row for each digest, with -1 in the empty places."""
    held = np.arange(SAMPLES) < digests["sampled"][..., None]
    return np.where(held, digests["samples"], -1).reshape(-1, 2 * SAMPLES)


def distinct(digest: np.void, what: int) -> int:
    if (held := int(digest["distinct"][what])) < SMALLEST:
        return held
    estimate = round((SMALLEST - 1) * 2**32 / int(digest["smallest"][what, -1]))
    return min(max(estimate, SMALLEST), int(digest["flows"]))


def commonest(digest: np.void, what: int, count: int) -> list[tuple[int, int, int]]:
    """The two halves of each value, and the flows that it is known to have."""
    columns = (digest[name][what].tolist() for name in ("top_hi", "top_lo", "top_flows"))
    entries = [entry for entry in zip(*columns, strict=True) if entry[2]]
    return sorted(entries, key=lambda entry: (-entry[2], entry))[:count]
