"""Which end of a record began the conversation, judged from its flags, times and ports.

The functions are compiled and take single `FLOW` records. Those that judge return `SOURCE`,
`DESTINATION` or `UNKNOWN`.
"""

from typing import Any

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.features import services
from stream_ids.flows.protocols import ICMP_REPLIES
from stream_ids.flows.record import ACK, FIN, HAS_FLAGS, ICMP, ICMP6, PSH, RST, SYN, TCP, UDP

Record = Any  # one element of a structured array, as compiled code sees it

SOURCE, UNKNOWN, DESTINATION = 1, 0, -1

# How much a port looks like a client's.
SYSTEM, SERVICE, REGISTERED, EPHEMERAL = range(4)
_PORT_RANKS = np.full(1 << 16, REGISTERED, np.int8)
_PORT_RANKS[32_768:] = EPHEMERAL
_PORT_RANKS[services.PORT_KIND != services.OTHER] = SERVICE
_PORT_RANKS[:1024] = SYSTEM

# By ICMP version and type. Exporters that lose the type write 0 or nothing, so those go with echo.
_ICMP_QUERIES = np.full((2, 256), -1, np.int16)
for _queries, _proto, _echo in zip(_ICMP_QUERIES, (ICMP, ICMP6), (8, 128), strict=True):
    for _request, _reply in ICMP_REPLIES[_proto].items():
        _queries[[_request, _reply]] = _request
    _queries[0] = _echo

# IPv4 and UDP headers and a DNS header. Anything smaller is a probe, not a service's answer.
_SMALLEST_UDP_REPLY_BYTES = 40


@kernel
def is_icmp(row: Record) -> bool:
    return row.proto == ICMP or row.proto == ICMP6


@kernel
def icmp_query(row: Record) -> int:
    """The type of the request in an ICMP exchange; -1 for messages that get no answer."""
    return _ICMP_QUERIES[int(row.proto == ICMP6), min(max(row.src_port, 0), 255)]


@kernel
def is_unprompted_icmp(row: Record) -> bool:
    """Whether the type is known and is no reply's."""
    if not is_icmp(row) or row.src_port <= 0:
        return False
    return icmp_query(row) < 0 or icmp_query(row) == row.src_port


@kernel
def is_ping_sized(row: Record) -> bool:
    """Whether ICMP packets are too small to quote another, as errors do, or a usual ping's size."""
    header_bytes = 20 if row.proto == ICMP else 40
    if not row.orig_packets > 0:
        return False
    data_bytes = row.orig_ip_bytes / row.orig_packets - header_bytes - 8
    return data_bytes < header_bytes + 8 or data_bytes == 32 or data_bytes == 56


@kernel
def has_flags(row: Record) -> bool:
    """Some exporters write 0 for flags that they did not record."""
    flags = row.orig_flags | row.resp_flags
    return row.proto == TCP and row.traits & HAS_FLAGS != 0 and flags != 0


@kernel
def source_spoke(row: Record) -> bool:
    return row.orig_packets > 0 or row.orig_ip_bytes > 0


@kernel
def destination_spoke(row: Record) -> bool:
    return row.resp_packets > 0 or row.resp_ip_bytes > 0


@kernel
def turn(row: Record) -> None:
    """Swap the ends of a record in place."""
    row.src_hi, row.dst_hi = row.dst_hi, row.src_hi
    row.src_lo, row.dst_lo = row.dst_lo, row.src_lo
    row.src_local, row.dst_local = row.dst_local, row.src_local
    row.orig_packets, row.resp_packets = row.resp_packets, row.orig_packets
    row.orig_ip_bytes, row.resp_ip_bytes = row.resp_ip_bytes, row.orig_ip_bytes
    row.orig_flags, row.resp_flags = row.resp_flags, row.orig_flags
    if not is_icmp(row):
        row.src_port, row.dst_port = row.dst_port, row.src_port


@kernel
def by_handshake(row: Record) -> int:
    """What a record proves whatever its ports: only an originator sends SYN and never ACK."""
    if is_unprompted_icmp(row):
        return SOURCE
    if not has_flags(row):
        return UNKNOWN
    return int(row.orig_flags & (SYN | ACK) == SYN) - int(row.resp_flags & (SYN | ACK) == SYN)


@kernel
def _ranks(row: Record) -> tuple[int, int]:
    if is_icmp(row) or not (0 <= row.src_port <= 0xFFFF and 0 <= row.dst_port <= 0xFFFF):
        return SYSTEM, SYSTEM
    return _PORT_RANKS[row.src_port], _PORT_RANKS[row.dst_port]


@kernel
def guess_for_both(row: Record, first_to_speak: int) -> int:
    """The likely originator of a record that holds both directions."""
    flagged = has_flags(row)
    if first_to_speak != UNKNOWN and flagged and row.orig_flags & row.resp_flags & SYN:
        return first_to_speak
    # Without a handshake this may be the middle of a conversation, where either end speaks first.
    src_rank, dst_rank = _ranks(row)
    if (src_rank <= SERVICE) != (dst_rank <= SERVICE):
        return SOURCE if src_rank > dst_rank else DESTINATION
    if flagged:
        refused = int(row.resp_flags & ~ACK == RST) - int(row.orig_flags & ~ACK == RST)
        if refused != UNKNOWN:
            return refused
    if first_to_speak != UNKNOWN:
        return first_to_speak
    return int(src_rank > dst_rank) - int(src_rank < dst_rank)


@kernel
def flags_say_reply(row: Record) -> bool:
    """Whether the flags of a lone half make it a reply, unless it runs from client to service."""
    flags = row.orig_flags & (FIN | SYN | RST | PSH | ACK)
    if not has_flags(row) or not flags & (ACK | RST):
        return False
    src_rank, dst_rank = _ranks(row)
    if flags == SYN | ACK and row.orig_packets == 1:
        return True  # a client would have sent them in two packets
    if flags == SYN | ACK or flags & ~ACK == RST:
        return src_rank <= dst_rank or dst_rank > SERVICE
    if flags & (SYN | PSH):
        return src_rank < dst_rank or (src_rank == dst_rank and row.src_port < row.dst_port)
    return False


@kernel
def ports_say_reply(row: Record) -> bool:
    """Whether a lone half runs from a service to a client's port and could be an answer."""
    if has_flags(row) and not row.orig_flags & (ACK | RST):
        return False
    if row.proto == UDP and 0 < row.orig_ip_bytes < _SMALLEST_UDP_REPLY_BYTES * row.orig_packets:
        return False
    src_rank, dst_rank = _ranks(row)
    return src_rank <= SERVICE < dst_rank
