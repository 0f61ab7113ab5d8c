"""The two tables behind grouping, both of fixed size: cases, and the watches that open them.

A case is an incident's identity. A watch counts what one source does in one class, or what one
victim receives in one minute, until that stands out.
"""

from typing import Any, get_args

import numpy as np

from stream_ids.alerts.messages import Kind
from stream_ids.compiled import kernel
from stream_ids.features.sketch import mix

KINDS: tuple[Kind, ...] = get_args(Kind)
HOST, FLOOD, BACKGROUND, OVERFLOW, UNADDRESSED = range(5)
MINUTE = 5  # a kind of watch only

DAY_S = 86_400.0
# Activity that resumes within this goes on in the same incident. An id names the day on which its
# incident opened, so this must not be less than a day.
GAP_S = DAY_S

MAX_CASES = 4096
LAST_RESORT = 0  # the case for what fits nowhere else; as a link, none
BUCKETS, WAYS = 16_384, 8
LABEL_BITS = 0xFF
# How many sightings longer a watch is kept once it has a case.
SENIORITY = 1 << 20
GENERATIONS = 65_536

CASE = np.dtype(
    [
        ("key", "i8"),  # 0 for a free place
        ("hi", "i8"),
        ("lo", "i8"),
        ("first_s", "f8"),  # flow time
        ("last_s", "f8"),
        ("touched_s", "f8"),  # when its latest evidence was written
        ("opened_at", "i8"),  # the count of sightings then
        ("generation", "i4"),  # tells it from retired cases with the same key and day
        ("day", "i4"),
        ("label", "i4"),
        ("kind", "i4"),
    ]
)
WATCH = np.dtype(
    [
        ("first_s", "f8"),
        ("last_s", "f8"),
        ("conversations", "i8"),
        ("packets", "f4"),
        ("answered", "u1"),  # these two stop at 255
        ("unfailed", "u1"),
        ("spread", "u1"),  # bits set in the first four words of `bits`
        ("attackers", "u1"),  # and in the last
        ("bits", "i8", (5,)),
        ("case", "i4"),
        ("hot", "i4"),
    ]
)
COUNTS = np.dtype([("seen", "i8"), ("settled", "i8"), ("cases", "i8")])
# The two rows of a bucket of the index. A stamp is twice the count of sightings after the watch's
# last, and one more if it has a case.
KEY, STAMP = range(2)


@kernel
def key_of(kind: int, hi: int, lo: int, label: int) -> int:
    """Keys that differ by label alone share a bucket."""
    return mix(mix(mix(kind) + hi) ^ lo) & ~LABEL_BITS | 1 << 8 | label


@kernel
def generation_place(key: int, day: int) -> int:
    return mix(key + day) & GENERATIONS - 1


@kernel
def near(span: Any, time_s: float) -> bool:
    """Also where either has no time."""
    return not (time_s < span.first_s - GAP_S or time_s > span.last_s + GAP_S)


@kernel
def stretch(span: Any, time_s: float) -> None:
    span.first_s, span.last_s = np.fmin(span.first_s, time_s), np.fmax(span.last_s, time_s)


@kernel
def find_watch(index: np.ndarray, watches: np.ndarray, counts: Any, key: int, time_s: float) -> int:
    """Its place, taken from the stalest if it is new; -1 if unsettled sightings need them all."""
    bucket, found, stalest, least = key >> 32 & BUCKETS - 1, -1, -1, 1 << 62
    for way in range(WAYS):
        if index[bucket, KEY, way] == key and near(watches[bucket * WAYS + way], time_s):
            found = way
            break
        used_at, senior = index[bucket, STAMP, way] >> 1, index[bucket, STAMP, way] & 1
        if used_at <= counts.settled and used_at + SENIORITY * senior < least:
            stalest, least = way, used_at + SENIORITY * senior
    if found < 0 and stalest >= 0:
        found, watch = stalest, watches[bucket * WAYS + stalest]
        index[bucket, KEY, found] = key
        watch.first_s = watch.last_s = time_s
        watch.conversations = watch.packets = watch.answered = watch.unfailed = 0
        watch.spread = watch.attackers = watch.case = watch.hot = 0
        for word in range(5):
            watch.bits[word] = 0
    if found >= 0:
        place = bucket * WAYS + found
        index[bucket, STAMP, found] = 2 * (counts.seen + 1) + (watches[place].case > 0)
        found = place
    return found


@kernel
def open_case(
    cases: np.ndarray,
    generations: np.ndarray,
    counts: Any,
    identity: tuple[int, int, int, int],
    time_s: float,
) -> int:
    """Join or open the case of (kind, hi, lo, label). There must be a free place."""
    key, free = key_of(*identity), 0
    for place in range(MAX_CASES - 1, LAST_RESORT, -1):
        if cases[place].key == key and near(cases[place], time_s):
            return place
        if cases[place].key == 0:
            free = place
    case = cases[free]
    case.kind, case.hi, case.lo, case.label = identity
    case.key, case.opened_at, case.day = key, counts.seen, period(time_s, DAY_S)
    case.generation = generations[generation_place(key, np.int64(case.day))]
    case.first_s = case.last_s = time_s
    counts.cases += 1
    return free


@kernel
def period(time_s: float, length_s: float) -> int:
    """The number of the day or minute since 1970; -1 without a time."""
    return -1 if np.isnan(time_s) else int(time_s / length_s)
