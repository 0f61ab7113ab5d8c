"""From the usual field names to flow rows: the one meaning that each has across producers."""

from collections.abc import Callable
from zlib import crc32

import numpy as np

from stream_ids.flows import addresses, flags, protocols
from stream_ids.flows.producer import Draft
from stream_ids.flows.record import (
    HAS_ADDRESSES,
    HAS_FLAGS,
    ICMP,
    ICMP6,
    MAX_ID_BYTES,
    ONE_WAY,
    TCP,
    UNORIENTED,
)

COUNTS = ("orig_packets", "orig_ip_bytes", "resp_packets", "resp_ip_bytes")
# A record with none of these says who talked, but nothing of what happened.
EVIDENCE = (*COUNTS, "conn_state", "history")
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
FIELD_NAMES = (
    *("id", "src_ip", "dst_ip", "src_port", "dst_port", "proto", "icmp_type", "icmp_code"),
    *("start", "end"),
    *(f"{time}_{unit}" for time in ("start", "end", "duration") for unit in _PER_SECOND),
    *EVIDENCE,
    *("orig_flags", "resp_flags", "exporter", "sampling_rate", "src_local", "dst_local"),
)

_MAX_TIME_S = 1e11
_MAX_COUNT = 2.0**64
_MIN_IP_HEADER_BYTES = 20
_TRUTH = dict.fromkeys(("t", "true", "yes", "1", "1.0"), 1)
_TRUTH |= dict.fromkeys(("f", "false", "no", "0", "0.0"), 0)


def fill(draft: Draft, read_flags: Callable[[str], int] = flags.from_text) -> None:
    """Convert whichever of `FIELD_NAMES` the producer has. An odd optional value stays missing."""
    rows = draft.rows
    if "src_ip" in draft.producer.fields:
        _fill_addresses(draft)
    for name in ("src_port", "dst_port"):
        rows[name] = whole_numbers(draft, name, 0xFFFF)
    _fill_protocol(draft)
    _fill_times(draft)
    for name in COUNTS:
        if (cells := draft.get(name)) is not None:
            rows[name] = _within(cells.numbers(), _MAX_COUNT)
    _fill_flags(draft, read_flags)
    _fill_sensor(draft)


def whole_numbers(draft: Draft, name: str, most: int) -> np.ndarray:
    """A field as integers, -1 where it is not from 0 to `most`."""
    numbers = draft[name].numbers()
    return np.where((numbers >= 0) & (numbers <= most), numbers, -1).astype(np.int64)


def _within(numbers: np.ndarray, most: float) -> np.ndarray:
    return np.where((numbers >= 0) & (numbers < most), numbers, np.nan)


def _fill_addresses(draft: Draft) -> None:
    for side in ("src", "dst"):
        name = f"{side}_ip"
        draft.rows[f"{side}_hi"], draft.rows[f"{side}_lo"], valid = addresses.from_cells(
            draft[name]
        )
        _reject_addresses(draft, name, ~valid)
    draft.rows["traits"] = HAS_ADDRESSES


def _reject_addresses(draft: Draft, name: str, which: np.ndarray) -> None:
    draft.reject(which, "bad_address", lambda row: f"{draft.quote(name, row)}; need an IP address")


def _fill_protocol(draft: Draft) -> None:
    rows = draft.rows
    proto = draft["proto"].lookup(protocols.number, np.int16)
    # Zeek says "icmp" for both versions.
    if (icmp := proto == ICMP).any() and "src_ip" in draft.producer.fields:
        proto[icmp & ~addresses.is_ipv4(rows["src_hi"], rows["src_lo"])] = ICMP6
    rows["proto"] = proto
    if (icmp := protocols.is_icmp(proto)).any():
        _fill_icmp(draft, icmp)


def _fill_icmp(draft: Draft, icmp: np.ndarray) -> None:
    """Type and code are fields of their own, the two ports, or type * 256 + code in one number."""
    rows = draft.rows
    src, dst = rows["src_port"], rows["dst_port"]
    kind, code = whole_numbers(draft, "icmp_type", 0xFFFF), whole_numbers(draft, "icmp_code", 255)
    packed = np.maximum(kind, np.maximum(src, dst))
    is_packed, in_ports = packed > 255, (kind < 0) | ((kind == 0) & (src > 0))
    kind = np.where(is_packed, packed >> 8, np.where(in_ports, src, kind))
    code = np.where(is_packed, packed & 255, np.where(in_ports, dst, code))
    # Zeek writes the type of the expected answer where the code would be.
    code[(code >= 0) & (code == protocols.icmp_counterpart(rows["proto"], kind))] = 0
    # ICMPv6 has no type 0, so that is an exporter's way of not saying.
    unknown = (kind < 0) | ((kind == 0) & (rows["proto"] == ICMP6))
    src[icmp], dst[icmp] = np.where(unknown, -1, kind)[icmp], np.where(unknown, -1, code)[icmp]


def _seconds(draft: Draft, time: str) -> np.ndarray:
    """From the finest of a time's fields that has a value. Exporters write 0 for none."""
    cells = draft.get(time)
    best = np.full(len(draft.rows), np.nan) if cells is None else cells.times_s()
    for unit, per_second in _PER_SECOND.items():
        if (cells := draft.get(f"{time}_{unit}")) is not None:
            seconds = cells.numbers() / per_second
            best = np.where(seconds >= 0 if time == "duration" else seconds > 0, seconds, best)
    if time != "duration":
        best[best == 0] = np.nan
    return _within(best, _MAX_TIME_S)


def _fill_times(draft: Draft) -> None:
    start, end, duration = (_seconds(draft, time) for time in ("start", "end", "duration"))
    if not np.isnan(end).all():
        between = _within(np.round(end - start, 6), _MAX_TIME_S)
        duration = np.where(np.isnan(duration), between, duration)
        from_end = _within(end - np.nan_to_num(duration), _MAX_TIME_S)
        start = np.where(np.isnan(start), from_end, start)
    draft.rows["start_s"], draft.rows["duration_s"] = start, duration


def _fill_flags(draft: Draft, read_flags: Callable[[str], int]) -> None:
    rows = draft.rows
    tcp = rows["proto"] == TCP
    both = np.zeros(len(rows), int)
    for name, shift in (("orig_flags", 8), ("resp_flags", 0)):
        if (cells := draft.get(name)) is not None:
            both |= np.maximum(cells.lookup(read_flags, int), 0) << shift
    for name, meaning in (("history", flags.from_history), ("conn_state", flags.from_state)):
        # No flags at all on TCP packets nearly always means that they were not exported.
        unknown = tcp & (both <= 0)
        if unknown.any() and (cells := draft.get(name)) is not None:
            both[unknown] = cells[unknown].lookup(meaning, int)
    known = tcp & (both > 0)
    both *= known
    rows["orig_flags"], rows["resp_flags"] = both >> 8, both & 255
    rows["traits"] |= known * np.uint16(HAS_FLAGS)


def _fill_sensor(draft: Draft) -> None:
    rows = draft.rows
    if (cells := draft.get("id")) is not None:
        # A cut id could equal another, and consumers drop repeats by it.
        ids = cells.text(MAX_ID_BYTES)
        ids[(cells.ends - cells.starts > MAX_ID_BYTES) | (ids == b"(empty)")] = b""
        draft.ids = ids
    if (cells := draft.get("exporter")) is not None:
        rows["exporter"] = cells.lookup(lambda text: crc32(text.encode()), np.uint32)
    if draft.get("sampling_rate") is not None:
        rows["sampling_rate"] = np.maximum(whole_numbers(draft, "sampling_rate", 2**32 - 1), 1)
    for name in ("src_local", "dst_local"):
        if (cells := draft.get(name)) is not None:
            rows[name] = cells.lookup(lambda text: _TRUTH.get(text.lower(), -1), np.int8)


def require_evidence(draft: Draft) -> None:
    """Reject records that only share a key or two with this producer's."""
    producer = draft.producer
    keys = ", ".join(key for name in COUNTS[:2] for key in producer.keys(name))
    detail = f"the record looks like {producer.name}'s but has no counts ({keys}); set field_map"
    draft.reject(~draft.has(*EVIDENCE), "incomplete", lambda _: detail)


def mark_exported(draft: Draft) -> None:
    """For NetFlow and IPFIX, where a record with nothing coming back may be half of a pair."""
    rows = draft.rows
    two_way = (rows["resp_packets"] > 0) | (rows["resp_ip_bytes"] > 0)
    rows["traits"] |= np.where(two_way, np.uint16(UNORIENTED), np.uint16(ONE_WAY))
    for name in ("resp_packets", "resp_ip_bytes", "resp_flags"):
        rows[name] = np.where(two_way, rows[name], 0)
    # Some firewalls count bytes and leave the packets at zero.
    for side in ("orig", "resp"):
        packets = rows[f"{side}_packets"]
        packets[(packets == 0) & (rows[f"{side}_ip_bytes"] > 0)] = np.nan


def share_flags(rows: np.ndarray, which: np.ndarray) -> None:
    """Give the one set of flags that two-way records have to each side that sent packets."""
    both = rows["orig_flags"] | rows["resp_flags"]
    for side in ("orig", "resp"):
        rows[f"{side}_flags"][which] = (both * (rows[f"{side}_packets"] != 0))[which]


def remove_framing(rows: np.ndarray, header_bytes: np.ndarray | int) -> None:
    """Turn counts of link-layer bytes into IP bytes."""
    for side in ("orig", "resp"):
        packets, framed = np.nan_to_num(rows[f"{side}_packets"]), rows[f"{side}_ip_bytes"]
        least = np.minimum(framed, packets * _MIN_IP_HEADER_BYTES)
        rows[f"{side}_ip_bytes"] = np.maximum(framed - packets * header_bytes, least)
