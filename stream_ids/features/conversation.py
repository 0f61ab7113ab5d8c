"""What one flow says by itself: who it was with, how it ended, and its own features."""

from typing import Any, NamedTuple

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.features import services
from stream_ids.features.sketch import mix
from stream_ids.flows.record import (
    ACK,
    HAS_FLAGS,
    ICMP,
    ICMP6,
    NO_REVERSE,
    ONE_WAY,
    RST,
    SYN,
    TCP,
    UDP,
)

LAST_SECOND = 2.0**32 - 2.0**20  # later times are no times
MAX_PACKETS = 1e12
MAX_PACKET_BYTES = 65_535.0
IPV6_EXTRA_BYTES = 20.0
BARE_PACKET_BYTES = 64.0  # the longest usual TCP packet that carries no data
BARE_RESET_BYTES = 46.0  # a reset, with Ethernet's padding


class Conversation(NamedTuple):
    """A row with its missing and absurd values settled. Times are whole seconds, NaN if unknown."""

    start_s: float
    end_s: float
    duration_s: float
    orig_packets: float
    resp_packets: float
    orig_packet_bytes: float
    resp_packet_bytes: float
    peer: int  # hashes
    port: int
    port_kind: np.int64
    notice: bool  # of a kind that is never answered
    blind: bool  # an answer could have been missed
    unanswered: bool
    syn_only: bool
    failed: bool
    worked: bool


@kernel(error_model="numpy")
def _side(packets: float, ip_bytes: float, ipv6: bool) -> tuple[float, float]:
    """One direction's packets and their mean size, as if over IPv4."""
    if not packets > 0:
        if not ip_bytes > 0:
            return 0.0, 0.0
        packets = np.ceil(min(ip_bytes, MAX_PACKETS) / 1000)  # some firewalls count only bytes
    packets = min(packets, MAX_PACKETS)
    if not ip_bytes > 0:
        return packets, np.nan
    size = min(ip_bytes / packets, MAX_PACKET_BYTES) - ipv6 * IPV6_EXTRA_BYTES
    return packets, max(size, 20.0)


@kernel
def _is_notice(row: Any, ipv6: bool) -> bool:
    """Multicast, broadcast, and any ICMP message that is not a question."""
    if row.proto == ICMP and row.src_port not in (-1, 8, 13, 15, 17):
        return True
    if row.proto == ICMP6 and row.src_port not in (-1, 128):
        return True
    if row.proto == TCP:
        return False
    if ipv6:
        return row.dst_hi >> np.uint64(56) == 0xFF
    address = np.int64(row.dst_lo) & 0xFFFF_FFFF
    return bool(address >> 28 == 0xE or (row.proto == UDP and address & 0xFF == 0xFF))


@kernel(error_model="numpy")
def read_conversation(row: Any) -> Conversation:
    ipv6 = row.dst_hi != 0
    sent, sent_size = _side(row.orig_packets, row.orig_ip_bytes, ipv6)
    received, received_size = _side(row.resp_packets, row.resp_ip_bytes, ipv6)

    # Times are cut to whole seconds, so that exporters which give no more get the same features.
    length = min(row.duration_s, 1e7) if row.duration_s > 0 else 0.0
    start, end, duration = np.nan, np.nan, np.floor(length)
    if 0 <= row.start_s + length < LAST_SECOND and row.start_s >= 0:
        start, end = np.floor(row.start_s), np.floor(row.start_s + length)
        duration = end - start

    sampled = row.sampling_rate > 1
    uncounted = np.isnan(row.resp_packets) and np.isnan(row.resp_ip_bytes)
    blind = sampled or (received == 0 and (row.traits & (NO_REVERSE | ONE_WAY) != 0 or uncounted))
    notice = _is_notice(row, ipv6)
    asked = sent > 0 and not notice
    unanswered = asked and received == 0 and not blind

    syn_only = refused = False
    if row.proto == TCP and asked:
        if row.traits & HAS_FLAGS and (row.orig_flags | row.resp_flags):
            # A scanner's closing reset may or may not carry ACK, so sizes decide then.
            gave_up = row.orig_flags & RST != 0 and sent <= 2 and received <= 1
            syn_only = row.orig_flags & SYN != 0 and (
                row.orig_flags & ACK == 0 or (gave_up and sent_size <= BARE_PACKET_BYTES)
            )
            syn_only = syn_only and not sent_size > 2 * BARE_PACKET_BYTES
            refused = row.resp_flags & (RST | SYN) == RST and received_size <= BARE_RESET_BYTES
        else:
            bare = sent_size <= BARE_PACKET_BYTES and received_size <= BARE_RESET_BYTES
            refused = bare and 0 < received <= sent <= 6
    # A sender that never acknowledges has failed, whether or not we can see the other direction.
    failed = unanswered or ((syn_only or refused) and not sampled)

    has_port = row.proto != ICMP and row.proto != ICMP6 and 0 <= row.dst_port < 65_536
    port = row.dst_port if has_port else 0
    return Conversation(
        start,
        end,
        duration if duration > 1 else 0.0,  # the shortest flow may straddle a second
        sent,
        received,
        sent_size,
        received_size,
        mix(mix(np.int64(row.dst_hi)) ^ np.int64(row.dst_lo)),
        mix((np.int64(row.proto) << 16) + port + 1),
        np.int64(services.PORT_KIND[port]),
        notice,
        blind,
        unanswered,
        syn_only,
        failed,
        asked and not failed and not syn_only and (received > 0 or row.proto == TCP),
    )


@kernel(error_model="numpy")
def own_features(row: Any, flow: Conversation) -> tuple[float, ...]:
    """The `flow.` features, in the order of `catalogue.FEATURES`."""
    tcp = row.proto == TCP
    flagged = tcp and row.traits & HAS_FLAGS != 0
    return (
        flow.duration_s,
        flow.orig_packets,
        flow.resp_packets,
        flow.orig_packet_bytes,
        flow.resp_packet_bytes,
        np.nan if np.isnan(row.duration_s) else flow.orig_packets / max(flow.duration_s, 1.0),
        1.0 * tcp,
        1.0 * (row.proto == ICMP or row.proto == ICMP6),
        1.0 * flow.notice,
        1.0 * flow.unanswered,
        1.0 * flow.failed,
        1.0 * flow.syn_only,
        1.0 * (flagged and (row.orig_flags | row.resp_flags) & SYN == 0),
        1.0 * flow.blind,
        1.0 * (row.sampling_rate > 1),
        1.0 * np.isnan(flow.start_s),
        1.0 * (flow.port_kind == services.WEB),
        1.0 * (flow.port_kind == services.LOGIN),
        1.0 * (flow.port_kind == services.MAIL),
        1.0 * (flow.port_kind == services.BACKEND),
        1.0 * (flow.port_kind == services.HOUSEKEEPING),
        1.0 * (flow.port_kind == services.OTHER and (tcp or row.proto == UDP)),
        1.0 * (row.dst_port >= services.FIRST_EPHEMERAL and (tcp or row.proto == UDP)),
    )
