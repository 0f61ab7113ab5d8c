"""Which case a sighting belongs to.

That a source is persistent, or a victim flooded, shows only after its first flows. So a sighting
stays unsettled for a while, holding on to its watches, and its case is worked out from them each
time that it is asked for. The thresholds are on sets and counts, which no order of arrival changes.
"""

from typing import Any

import numpy as np

from stream_ids.alerts.direction import EXTERNAL, INBOUND
from stream_ids.alerts.evidence import ADDRESSED, ANSWERED, FAILED, FIRST
from stream_ids.alerts.families import CONTROL, DENIAL, NOVEL, PROBE
from stream_ids.alerts.grouping.tables import (
    BACKGROUND,
    DAY_S,
    FLOOD,
    HOST,
    KEY,
    LABEL_BITS,
    MAX_CASES,
    MINUTE,
    OVERFLOW,
    UNADDRESSED,
    WAYS,
    find_watch,
    key_of,
    near,
    open_case,
    period,
    stretch,
)
from stream_ids.compiled import kernel
from stream_ids.features.sketch import mix

UNSETTLED = 32_768
# Watches, or -1; and the case to be in while neither has one.
LINKS = np.dtype([("source", "i4"), ("victim", "i4"), ("fallback", "i4")])

MANY_BITS = 83  # about 100 different values set this many of 256 bits
FLOOD_ATTACKERS = 10
SWEEP_CONVERSATIONS = 1000
ANSWERED_PROBES = 3
PERSISTENT = 20
HEAVY_PACKETS = 10_000
STRAY_RATIO = 100
# The cases in use beyond which no more are opened, so that the graver kinds always find room.
ROOM_FOR_PROBES, ROOM_FOR_HOSTS, ROOM_FOR_FLOODS = 3072, 3840, 4000


@kernel
def _set_bit(watch: Any, word: int, hashed: int) -> bool:
    bit = np.int64(1) << (hashed >> 8 & 63)
    new = watch.bits[word] & bit == 0
    watch.bits[word] |= bit
    return new


@kernel
def _victim_key(seen: Any, minute: int) -> int:
    return key_of(MINUTE + (minute << 3), seen.dst_hi, seen.dst_lo, np.int64(0))


@kernel
def _is_flooded(watch: Any, seen: Any, family: int) -> bool:
    """A lone forged SYN looks like any probe; only the number of sources gives a flood away."""
    source = mix(mix(seen.src_hi) ^ seen.src_lo)
    if family == DENIAL:
        watch.attackers += _set_bit(watch, 4, source)
    if not np.isnan(seen.start_s) and watch.spread < MANY_BITS:
        watch.spread += _set_bit(watch, source & 3, source)
    return watch.spread >= MANY_BITS or watch.attackers >= FLOOD_ATTACKERS


@kernel
def _room(watch: Any, seen: Any, family: int) -> int:
    """Count the sighting. Returns the ROOM_FOR_ that the source may use; 0 if it is just noise."""
    stretch(watch, seen.start_s)
    if seen.marks & FIRST:
        watch.conversations += 1
        watch.packets += seen.packets
        watch.answered += seen.marks & ANSWERED != 0 and watch.answered < 255
        watch.unfailed += seen.marks & FAILED == 0 and watch.unfailed < 255
        if watch.spread < MANY_BITS:
            port = mix(np.int64(seen.proto) << 32 ^ seen.port)
            watch.spread += _set_bit(watch, port & 3, port)
    # With neither end at home, a beacon more likely means that the home networks are not set.
    if seen.direction != INBOUND and (seen.direction != EXTERNAL or family == CONTROL):
        return ROOM_FOR_HOSTS
    if family in (PROBE, NOVEL):
        grave = watch.answered >= ANSWERED_PROBES
    else:
        grave = watch.answered > 0 or watch.unfailed >= PERSISTENT
    if family in (DENIAL, NOVEL):
        grave |= watch.packets >= HEAVY_PACKETS
    if grave or (family == DENIAL and watch.conversations >= PERSISTENT):
        return ROOM_FOR_HOSTS
    persistent = watch.spread >= MANY_BITS or watch.conversations >= SWEEP_CONVERSATIONS
    return ROOM_FOR_PROBES * persistent


@kernel
def observe(
    sightings: np.ndarray,
    links: np.ndarray,
    families: np.ndarray,
    index: np.ndarray,
    watches: np.ndarray,
    cases: np.ndarray,
    generations: np.ndarray,
    counters: np.ndarray,
    now_s: float,
) -> None:
    """Count each sighting in its watches, open the cases that stand out, and fill in `links`."""
    counts = counters[0]
    for i in range(len(sightings)):
        seen, link = sightings[i], links[i]
        label, time_s = np.int64(seen.label), seen.start_s
        family, case, roll_up = families[label], 0, UNADDRESSED
        link.source = link.victim = -1
        addressed = seen.marks & ADDRESSED != 0

        # A flood must not hide the logins and beacons that go on beside it.
        if addressed and (family == DENIAL or (family != CONTROL and not seen.marks & ANSWERED)):
            minute = period(time_s, 60.0)
            link.victim = find_watch(index, watches, counts, _victim_key(seen, minute), np.nan)
        if link.victim >= 0:
            watch = watches[link.victim]
            if not watch.hot and _is_flooded(watch, seen, family):
                if not watch.case and counts.cases < ROOM_FOR_FLOODS:
                    victim = (np.int64(FLOOD), seen.dst_hi, seen.dst_lo, np.int64(0))
                    watch.case = open_case(cases, generations, counts, victim, time_s)
                watch.hot = watch.case > 0
                # It began in the minute before, and ends in the one after.
                for beside in (minute - 1, minute + 1):
                    place = find_watch(index, watches, counts, _victim_key(seen, beside), np.nan)
                    if place >= 0 and watch.hot:
                        watches[place].case = watch.case
            case = watch.case

        if addressed and not case:
            source = (np.int64(HOST), seen.src_hi, seen.src_lo, label)
            link.source = find_watch(index, watches, counts, key_of(*source), time_s)
            room = ROOM_FOR_HOSTS * (seen.direction > INBOUND or seen.marks & ANSWERED != 0)
            if link.source >= 0:
                room = _room(watches[link.source], seen, family)
                case = watches[link.source].case
            if not case and counts.cases < room:
                case = open_case(cases, generations, counts, source, time_s)
                if link.source >= 0:
                    watches[link.source].case = case
            roll_up = OVERFLOW if room == ROOM_FOR_HOSTS else BACKGROUND

        if not case:
            daily = (roll_up, np.int64(0), period(time_s, DAY_S), label * (not addressed))
            place = find_watch(index, watches, counts, key_of(*daily), np.nan)
            case = watches[place].case if place >= 0 else 0
            if not case and counts.cases < MAX_CASES - 1:
                case = open_case(cases, generations, counts, daily, time_s)
                if place >= 0:
                    watches[place].case = case

        link.fallback = case
        stretch(cases[case], time_s)
        cases[case].touched_s = now_s
        counts.seen += 1


@kernel
def cases_of(
    links: np.ndarray, families: np.ndarray, index: np.ndarray, watches: np.ndarray
) -> np.ndarray:
    """The case of each unsettled sighting, as things stand."""
    found = np.empty(len(links), np.int64)
    for i in range(len(links)):
        link = links[i]
        case = watches[link.victim].case if link.victim >= 0 else 0
        if not case and link.source >= 0:
            bucket, own = link.source // WAYS, watches[link.source]
            key, case = index[bucket, KEY, link.source % WAYS], own.case
            # Among many flows the model puts a few in another class, most of all in a scan,
            # which touches every port. Those are strays, and no second attack.
            least = STRAY_RATIO * max(own.conversations, 1)
            may_stray = not own.answered and families[key & LABEL_BITS] != CONTROL
            for way in range(WAYS * may_stray):
                other_key = index[bucket, KEY, way]
                if other_key == key or (other_key ^ key) & ~LABEL_BITS:
                    continue
                other = watches[bucket * WAYS + way]
                few = own.conversations < PERSISTENT or families[other_key & LABEL_BITS] == PROBE
                if other.case and few and other.conversations >= least and near(other, own.last_s):
                    case, least = other.case, other.conversations
        found[i] = case or link.fallback
    return found
