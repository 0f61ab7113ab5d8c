"""What each exporter can see, and so whether a missing reply means that none was sent."""

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.features.pairing.originator import (
    Record,
    destination_spoke,
    has_flags,
    source_spoke,
)
from stream_ids.flows.record import (
    ACK,
    NO_REVERSE,
    ONE_WAY,
    PSH,
    REPLY_HALF,
    REQUEST_HALF,
    SYN,
    TCP,
    UDP,
    UNORIENTED,
)

MAX_EXPORTERS = 4096
EXPORTER = np.dtype(
    [
        ("key", "u8"),  # the exporter's hash plus one; 0 in a free slot
        # The host pair and size of the last one-sided connection that counted.
        ("last_hosts", "u8"),
        ("last_ip_bytes", "f8"),
        # A moving average over established TCP connections: 1 when seen from one side only.
        ("one_sided_share", "f8"),
        ("connections", "i4"),
        # Unanswered DNS and QUIC requests since anything was last answered, and the last of them.
        ("lone_queries", "i8"),
        ("last_query_src", "u8"),
        ("last_query_ip_bytes", "f8"),
        ("saw_both", "?"),
        ("gives_icmp_types", "?"),
    ],
    align=True,
)

_PROBED_SLOTS = 16
_AVERAGED_CONNECTIONS = 64
_MIN_ONE_SIDED = 4
# Well under a half: behind a NAT or with asymmetric routes, only part of the traffic pairs.
_ONE_DIRECTION_SHARE = 0.25
_BOTH_DIRECTIONS_SHARE = 0.1
_QUERY_PORTS = (53, 443)
_MIN_LONE_QUERIES, _MIN_LONE_QUERIES_AFTER_AN_ANSWER = 8, 1024
# More than IPv6 and TCP headers with the usual options, so the packets held data.
_DATA_PACKET_BYTES = 84


@kernel
def find_exporter(exporters: np.ndarray, row: Record) -> Record:
    """The entry of a row's exporter. In a crowded table a new one displaces a neighbour."""
    key = np.uint64(row.exporter + 1)
    for step in range(_PROBED_SLOTS):
        entry = exporters[(row.exporter + step) % MAX_EXPORTERS]
        if entry.key == key:
            return entry
        if entry.key == 0:
            break
    entry.key, entry.connections, entry.one_sided_share = key, 0, 0.0
    entry.lone_queries, entry.saw_both, entry.gives_icmp_types = 0, False, False
    return entry


@kernel
def sees_both_directions(exporter: Record) -> bool:
    return exporter.saw_both and exporter.one_sided_share < _BOTH_DIRECTIONS_SHARE


@kernel
def _sees_one_direction(exporter: Record) -> bool:
    share = exporter.one_sided_share
    if share >= _ONE_DIRECTION_SHARE and round(share * exporter.connections) >= _MIN_ONE_SIDED:
        return True
    needed = _MIN_LONE_QUERIES_AFTER_AN_ANSWER if exporter.saw_both else _MIN_LONE_QUERIES
    return exporter.lone_queries >= needed


@kernel
def learn(exporter: Record, row: Record) -> None:
    """Take one new conversation as evidence of what its exporter sees.

    TCP that carried data is proof, since that cannot happen without an answer. Scans carry none.
    A flood may, so a run between the same hosts, or of like single packets, counts once. Where
    there is only UDP, a real client keeps asking, in queries of differing sizes; probes do not.
    """
    forward, backward = source_spoke(row), destination_spoke(row)
    if forward and backward:
        exporter.saw_both, exporter.lone_queries = True, 0
    elif row.proto == UDP and row.dst_port in _QUERY_PORTS and forward:
        asks_again = row.src_lo == exporter.last_query_src
        exporter.lone_queries += asks_again and row.orig_ip_bytes != exporter.last_query_ip_bytes
        exporter.last_query_src, exporter.last_query_ip_bytes = row.src_lo, row.orig_ip_bytes
    packets = row.orig_packets + row.resp_packets
    ip_bytes = row.orig_ip_bytes + row.resp_ip_bytes
    if row.proto != TCP or not ip_bytes > _DATA_PACKET_BYTES * packets > 0:
        return
    if has_flags(row) and not (row.orig_flags | row.resp_flags) & ACK:
        return
    if forward != backward:
        hosts = row.src_lo ^ row.dst_lo
        if hosts == exporter.last_hosts or (packets < 3 and ip_bytes == exporter.last_ip_bytes):
            return
        exporter.last_hosts, exporter.last_ip_bytes = hosts, ip_bytes
    exporter.connections = min(exporter.connections + 1, _AVERAGED_CONNECTIONS)
    surprise = (forward != backward) - exporter.one_sided_share
    exporter.one_sided_share += surprise / exporter.connections


@kernel
def reverse_unseen(exporter: Record, row: Record) -> bool:
    """Whether one end of an oriented row is silent for a reason other than having sent nothing."""
    if destination_spoke(row):
        return not source_spoke(row)
    if not source_spoke(row):
        return False
    if has_flags(row) and row.orig_flags & ACK and row.orig_flags & (SYN | PSH):
        return True
    return row.sampling_rate > 1 or _sees_one_direction(exporter)


@kernel
def survey(exporters: np.ndarray, rows: np.ndarray, unseen: np.ndarray) -> tuple[int, int]:
    """Learn from the rows that a sensor paired itself, and flag in `unseen` the one-sided ones.

    Returns how many were flagged, and how many other rows have yet to be paired.
    """
    flagged = unpaired = 0
    for index in range(len(rows)):
        row = rows[index]
        if row.traits & (ONE_WAY | UNORIENTED):
            unpaired += 1
        elif not row.traits & (REQUEST_HALF | REPLY_HALF | NO_REVERSE):
            exporter = find_exporter(exporters, row)
            learn(exporter, row)
            if reverse_unseen(exporter, row):
                unseen[index] = True
                flagged += 1
    return flagged, unpaired
