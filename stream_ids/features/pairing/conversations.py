"""Turning one or two records into an oriented conversation, with a memory of recent ones."""

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.features.pairing.exporters import (
    find_exporter,
    learn,
    reverse_unseen,
    sees_both_directions,
)
from stream_ids.features.pairing.originator import (
    DESTINATION,
    SOURCE,
    UNKNOWN,
    Record,
    by_handshake,
    destination_spoke,
    flags_say_reply,
    guess_for_both,
    has_flags,
    icmp_query,
    is_icmp,
    is_ping_sized,
    is_unprompted_icmp,
    ports_say_reply,
    source_spoke,
    turn,
)
from stream_ids.features.sketch import mix
from stream_ids.flows.record import (
    COUNTED,
    HAS_ADDRESSES,
    HAS_FLAGS,
    NO_REVERSE,
    ONE_WAY,
    REPLY_HALF,
    REQUEST_HALF,
    SYN,
    UNORIENTED,
)

# The last record of a conversation. A newer conversation with the same hash takes its slot.
RECENT = np.dtype(
    [
        ("key", "u8"),  # `tuple_key` from the originator; 0 in a free slot
        ("start_s", "f8"),
        ("duration_s", "f8"),
        # What a lone half held, so that a late mate can be scored on the pair.
        ("packets", "f8"),
        ("ip_bytes", "f8"),
        ("exporter", "u4"),
        ("flags", "u1"),
        ("lone_end", "i1"),  # who sent it: SOURCE is the originator; UNKNOWN when both did
        ("answered", "?"),
    ],
    align=True,
)
# A run of like records from one service port that answer nothing.
STRAY = np.dtype([("key", "u8"), ("ip_bytes", "f8"), ("run", "i8")])
MAX_STRAYS = 4096

# How far apart in flow time two halves may lie: a slow answer, or two exporters' clocks.
MATE_GAP_S = 10.0
_COPY_GAP_S = 2.0
# The silence that ends a conversation. These are Zeek's, so that both forms count alike.
_TCP_IDLE_S, _IDLE_S = 300.0, 60.0
_MAX_STRAY_RUN = 4


@kernel
def _mix(seed: np.uint64, value: np.uint64) -> np.uint64:
    return np.uint64(mix(np.uint64(seed) ^ np.uint64(value)))


@kernel
def _end_key(row: Record, hi: np.uint64, lo: np.uint64, port: int) -> np.uint64:
    port = icmp_query(row) if is_icmp(row) and icmp_query(row) > 0 else port
    return _mix(_mix(_mix(np.uint64(row.proto), hi), lo), np.uint64(port))


@kernel
def tuple_keys(row: Record) -> tuple[np.uint64, np.uint64]:
    """Hashes of a record's 5-tuple and of its reverse; never 0."""
    src = _end_key(row, row.src_hi, row.src_lo, row.src_port)
    dst = _end_key(row, row.dst_hi, row.dst_lo, row.dst_port)
    top = np.uint64(1 << 63)
    return _mix(src * np.uint64(3), dst) | top, _mix(dst * np.uint64(3), src) | top


@kernel
def _end_s(span: Record) -> float:
    return span.start_s + (span.duration_s if span.duration_s > 0 else 0.0)


@kernel
def gap_s(one: Record, other: Record) -> float:
    """The time between two records: negative if they overlap, NaN if either has no time."""
    return np.maximum(one.start_s - _end_s(other), other.start_s - _end_s(one))


@kernel
def _add_reverse(row: Record, packets: float, ip_bytes: float, flags: int, span: Record) -> int:
    """Give a half its other direction. Returns the end that spoke first."""
    row.resp_packets, row.resp_ip_bytes, row.resp_flags = packets, ip_bytes, flags
    lead_s = span.start_s - row.start_s
    if np.isnan(lead_s):
        row.start_s = np.fmin(row.start_s, span.start_s)
        row.duration_s = np.fmax(row.duration_s, span.duration_s)
        return UNKNOWN
    # Sums of offsets, not differences of epoch times, which would round a duration.
    row.duration_s = np.fmax(row.duration_s - min(lead_s, 0.0), span.duration_s + max(lead_s, 0.0))
    row.start_s = min(row.start_s, span.start_s)
    # Two exporters' clocks differ by more than a round trip.
    return int(lead_s > 0) - int(lead_s < 0) if row.exporter == span.exporter else UNKNOWN


@kernel
def merge(row: Record, mate: Record) -> int:
    """Add its mate to a half. Returns the end that spoke first."""
    first_to_speak = _add_reverse(row, mate.orig_packets, mate.orig_ip_bytes, mate.orig_flags, mate)
    row.traits &= ~ONE_WAY & (mate.traits | ~HAS_FLAGS)
    row.sampling_rate = max(row.sampling_rate, mate.sampling_rate)
    if is_unprompted_icmp(mate):
        row.src_port, row.dst_port = mate.src_port, mate.dst_port
    return first_to_speak


@kernel
def is_copy(one: Record, other: Record) -> bool:
    """Whether two records on one 5-tuple are two exporters' views of the same packets."""
    return one.exporter != other.exporter and abs(one.start_s - other.start_s) <= _COPY_GAP_S


@kernel
def _is_late_mate(half: Record, last: Record, originator: int) -> bool:
    """Whether the last record on the 5-tuple left alone, and this half is its other direction."""
    if originator == UNKNOWN or originator != -last.lone_end or gap_s(half, last) > MATE_GAP_S:
        return False
    return originator == SOURCE or by_handshake(half) != SOURCE


@kernel
def _continues(row: Record, last: Record) -> bool:
    """Whether a record is a copy or a later part of the conversation last seen on its 5-tuple."""
    if row.start_s == last.start_s or is_copy(row, last):
        return True
    if has_flags(row):
        return not ((row.orig_flags | row.resp_flags) & SYN or gap_s(row, last) > _TCP_IDLE_S)
    return gap_s(row, last) <= _IDLE_S


@kernel
def _is_lone_reply(row: Record, strays: np.ndarray, exporter: Record) -> bool:
    if flags_say_reply(row):
        return True
    if not ports_say_reply(row):
        return False
    if row.sampling_rate > 1 or not sees_both_directions(exporter):
        return True
    # Its request would have been seen, so a run of these, all of one size, is a scan.
    key = _end_key(row, row.src_hi, row.src_lo, row.src_port)
    stray = strays[key % np.uint64(MAX_STRAYS)]
    stray.run = stray.run + 1 if stray.key == key and stray.ip_bytes == row.orig_ip_bytes else 1
    stray.key, stray.ip_bytes = key, row.orig_ip_bytes
    return stray.run <= _MAX_STRAY_RUN


@kernel
def _settle_icmp_type(row: Record, exporter: Record, late: bool) -> bool:
    """Mend the type of an oriented row. Returns whether it has none and is probably no request."""
    if row.src_port > 0:
        exporter.gives_icmp_types = True
    if exporter.gives_icmp_types:
        if late:
            row.src_port = icmp_query(row)
        return row.src_port < 0
    # Such an exporter may call every message an echo reply, which would hide a sweep.
    row.src_port = row.dst_port = -1
    return not is_ping_sized(row)


@kernel
def _remember(last: Record, row: Record, key: np.uint64, lone_end: int, answered: bool) -> None:
    last.key, last.exporter, last.lone_end, last.answered = key, row.exporter, lone_end, answered
    last.start_s, last.duration_s = row.start_s, row.duration_s
    last.packets, last.ip_bytes, last.flags = row.orig_packets, row.orig_ip_bytes, row.orig_flags


@kernel
def settle(
    row: Record,
    proven: int,
    first_to_speak: int,
    halves: bool,
    recent: np.ndarray,
    strays: np.ndarray,
    exporters: np.ndarray,
) -> None:
    """Orient a record that has finished waiting, and set its traits.

    `proven` is the originator if an ICMP type has shown it. `halves` says that the record came as
    one direction; it is still `ONE_WAY` if no mate was found.
    """
    exporter = find_exporter(exporters, row)
    key, reverse_key = tuple_keys(row)
    last = recent[(key ^ reverse_key) % np.uint64(len(recent))]
    # Which end began the conversation last seen on this 5-tuple.
    before = int(last.key == key) - int(last.key == reverse_key)
    if not row.traits & HAS_ADDRESSES or (proven != UNKNOWN and proven != before):
        before = UNKNOWN

    lone = row.traits & ONE_WAY != 0
    late = lone and _is_late_mate(row, last, before)
    counted = late or (before != UNKNOWN and _continues(row, last))
    if late:
        _add_reverse(row, last.packets, last.ip_bytes, last.flags, last)
        lone = False

    originator = proven if proven != UNKNOWN else by_handshake(row)
    if originator == UNKNOWN and (counted or not (row.orig_flags | row.resp_flags) & SYN):
        originator = before
    if originator == UNKNOWN and lone:
        originator = DESTINATION if _is_lone_reply(row, strays, exporter) else SOURCE
    if originator == UNKNOWN:
        originator = guess_for_both(row, first_to_speak)
    if originator == UNKNOWN:
        # Halves arrive in any order, but a two-way record more often lists the client first.
        lower_port = halves and not is_icmp(row) and row.src_port < row.dst_port
        originator = DESTINATION if lower_port else SOURCE

    answered = not lone or (counted and last.answered)
    own_key = key if originator == SOURCE else reverse_key
    _remember(last, row, own_key, originator if lone else UNKNOWN, answered)
    if originator == DESTINATION:
        turn(row)
    no_question = is_icmp(row) and _settle_icmp_type(row, exporter, late)

    row.traits &= ~(ONE_WAY | UNORIENTED)
    if halves:
        row.traits |= REQUEST_HALF if originator == SOURCE else REPLY_HALF
    if counted:
        row.traits |= COUNTED
    if not counted or late:
        learn(exporter, row)
    unpairable = not row.traits & HAS_ADDRESSES
    if lone and (answered or unpairable or no_question or reverse_unseen(exporter, row)):
        row.traits |= NO_REVERSE


@kernel
def as_half(row: Record) -> None:
    """Make a two-way record in which one end is silent `ONE_WAY`: its mate may be a record too."""
    if source_spoke(row) and destination_spoke(row):
        row.traits &= ~ONE_WAY
        return
    if destination_spoke(row):
        turn(row)
    row.traits |= ONE_WAY
    row.orig_flags, row.resp_flags = row.orig_flags | row.resp_flags, 0
    row.resp_packets = row.resp_ip_bytes = 0.0
