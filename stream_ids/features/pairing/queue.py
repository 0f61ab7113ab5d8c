"""The compiled queue in which halves wait for their mates.

Rows are numbered from 1 as they join, and row `n` lies in slot `n % capacity` of a ring. The
conversation at the head leaves once it is complete, has waited long enough, or is pushed out.
"""

from typing import NamedTuple

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.features.pairing.conversations import (
    MATE_GAP_S,
    as_half,
    gap_s,
    is_copy,
    merge,
    settle,
    tuple_keys,
)
from stream_ids.features.pairing.originator import (
    UNKNOWN,
    Record,
    by_handshake,
    icmp_query,
    is_icmp,
    is_unprompted_icmp,
)
from stream_ids.flows.record import (
    COUNTED,
    HAS_ADDRESSES,
    IPV4_MAPPED,
    ONE_WAY,
    REPLY_HALF,
    REQUEST_HALF,
    SYN,
    UNORIENTED,
)

TICKET = np.dtype(
    [
        ("key", "u8"),
        ("older", "i8"),  # the next lone half in this bucket
        ("received_s", "f8"),
        ("mate", "i4"),  # how many places later its mate joined, or one of the values below
        ("batch_index", "i4"),
    ]
)
LONE, WHOLE, TAKEN = 0, -1, -2  # waiting for a mate; needs none; is the mate of an earlier row

# Entries of `Queue.cursors`.
HEAD, TAIL, WAITING = range(3)

# Bounds the work for one record, however many halves share its 5-tuple or bucket.
_MAX_CANDIDATES = 64


class Queue(NamedTuple):
    cursors: np.ndarray
    rows: np.ndarray  # FLOW
    tickets: np.ndarray  # TICKET, one for each of `rows`
    buckets: np.ndarray  # the newest lone half of each hash bucket
    recent: np.ndarray  # RECENT
    strays: np.ndarray  # STRAY
    exporters: np.ndarray  # EXPORTER


@kernel
def _can_be_answered(row: Record) -> bool:
    if not row.traits & HAS_ADDRESSES or (is_icmp(row) and icmp_query(row) < 0):
        return False
    if row.dst_hi == 0 and row.dst_lo >> 32 == IPV4_MAPPED >> 32:
        return row.dst_lo >> 24 & 0xFF < 224  # below multicast and broadcast
    return row.dst_hi >> 56 != 0xFF


@kernel
def _mismatch(half: Record, other: Record) -> float:
    """How badly two halves on one 5-tuple fit, roughly in seconds; infinite if they cannot."""
    if half.src_lo != other.dst_lo or half.dst_lo != other.src_lo:
        return np.inf
    both_opened = by_handshake(half) != UNKNOWN and by_handshake(other) != UNKNOWN
    if both_opened or gap_s(half, other) > MATE_GAP_S:
        return np.inf
    apart_s = abs(half.start_s - other.start_s)
    return (
        (0.0 if np.isnan(apart_s) else apart_s)
        + 0.5 * ((half.orig_flags ^ other.orig_flags) & SYN != 0)
        + 0.25 * (half.exporter != other.exporter)
    )


@kernel
def _take_mate(
    rows: np.ndarray, tickets: np.ndarray, buckets: np.ndarray, head: int, half: Record, key: int
) -> int:
    """Unlink the lone half with `key` that fits best, the oldest among equals. 0 if none does."""
    capacity, bucket = len(rows), key % np.uint64(len(buckets))
    best, before_best, least = 0, 0, np.inf
    number, before = buckets[bucket], 0
    for _ in range(_MAX_CANDIDATES):
        if number < head:
            break
        ticket = tickets[number % capacity]
        if ticket.key == key:
            other = rows[number % capacity]
            mismatch = _mismatch(half, other)
            # Of two copies the older stands for the conversation, so it should get the answer.
            older_copy = best != 0 and is_copy(other, rows[best % capacity])
            if mismatch < np.inf and (mismatch <= least or older_copy):
                best, before_best, least = number, before, mismatch
        number, before = ticket.older, number
    if before_best:
        tickets[before_best % capacity].older = tickets[best % capacity].older
    elif best:
        buckets[bucket] = tickets[best % capacity].older
    return best


@kernel
def _copy_values(row: Record, pair: Record) -> None:
    """Make the second half's own record say what the first one's does."""
    row.src_hi, row.src_lo, row.src_port = pair.src_hi, pair.src_lo, pair.src_port
    row.dst_hi, row.dst_lo, row.dst_port = pair.dst_hi, pair.dst_lo, pair.dst_port
    row.start_s, row.duration_s = pair.start_s, pair.duration_s
    row.orig_packets, row.orig_ip_bytes = pair.orig_packets, pair.orig_ip_bytes
    row.resp_packets, row.resp_ip_bytes = pair.resp_packets, pair.resp_ip_bytes
    row.orig_flags, row.resp_flags = pair.orig_flags, pair.resp_flags
    row.src_local, row.dst_local = pair.src_local, pair.dst_local
    row.sampling_rate = pair.sampling_rate
    row.traits = pair.traits ^ (REQUEST_HALF | REPLY_HALF) | COUNTED


@kernel
def advance(
    queue: Queue,
    batch: np.ndarray,
    received_s: float,
    received_by_s: float,
    max_waiting: int,
    out: np.ndarray,
    origins: np.ndarray,
) -> int:
    """Add a batch, and write the rows that leave to `out`. Returns their number.

    `origins` gets each one's index in the batch or, if it was already waiting, the complement of
    its slot.
    """
    cursors, rows, tickets, buckets, recent, strays, exporters = queue
    capacity = len(rows)
    head, tail, waiting = cursors[HEAD], cursors[TAIL], cursors[WAITING]
    first_new, count = tail, 0
    for index in range(len(batch) + 1):
        while head < tail:
            ticket = tickets[head % capacity]
            due = ticket.received_s <= received_by_s or tail - head > max_waiting
            if ticket.mate == LONE and not due:
                break
            if ticket.mate != TAKEN:
                out[count] = rows[head % capacity]
                row = out[count]
                origins[count] = ticket.batch_index if head >= first_new else ~(head % capacity)
                halves, proven = row.traits & ONE_WAY != 0, int(is_unprompted_icmp(row))
                first_to_speak, slot = UNKNOWN, (head + ticket.mate) % capacity
                if ticket.mate > 0:
                    proven -= int(is_unprompted_icmp(rows[slot]))
                    first_to_speak = merge(row, rows[slot])
                settle(row, proven, first_to_speak, halves, recent, strays, exporters)
                count, waiting = count + 1, waiting - 1
                if ticket.mate > 0:
                    out[count] = rows[slot]
                    _copy_values(out[count], row)
                    is_new = head + ticket.mate >= first_new
                    origins[count] = tickets[slot].batch_index if is_new else ~slot
                    count, waiting = count + 1, waiting - 1
            head += 1
        if index == len(batch):
            break

        if not batch[index].traits & (ONE_WAY | UNORIENTED):
            out[count], origins[count] = batch[index], index
            count += 1
            continue
        rows[tail % capacity] = batch[index]
        row, ticket = rows[tail % capacity], tickets[tail % capacity]
        ticket.received_s, ticket.batch_index, ticket.mate = received_s, index, WHOLE
        as_half(row)
        if row.traits & ONE_WAY and _can_be_answered(row):
            ticket.key, reverse_key = tuple_keys(row)
            mate = _take_mate(rows, tickets, buckets, head, row, reverse_key)
            if mate:
                tickets[mate % capacity].mate, ticket.mate = tail - mate, TAKEN
            else:
                bucket = ticket.key % np.uint64(len(buckets))
                ticket.mate, ticket.older, buckets[bucket] = LONE, buckets[bucket], tail
        tail, waiting = tail + 1, waiting + 1
    cursors[HEAD], cursors[TAIL], cursors[WAITING] = head, tail, waiting
    return count


@kernel
def relink(tickets: np.ndarray, buckets: np.ndarray, count: int) -> None:
    """Rebuild the buckets for rows 1 to `count`."""
    for number in range(1, count + 1):
        ticket = tickets[number]
        if ticket.mate == LONE:
            bucket = ticket.key % np.uint64(len(buckets))
            ticket.older, buckets[bucket] = buckets[bucket], number
