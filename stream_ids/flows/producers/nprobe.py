"""ntop's nProbe, with `--json-labels` or with the numbers of its template's elements as keys."""

from stream_ids.flows import addresses
from stream_ids.flows.conversion import fill, mark_exported, require_evidence, share_flags
from stream_ids.flows.producer import Draft, Producer

# Our name, then its label and element number. IN is from the source, OUT is back.
_ELEMENTS = {
    "src_ip": ("IPV4_SRC_ADDR", 8),
    "dst_ip": ("IPV4_DST_ADDR", 12),
    "src_port": ("L4_SRC_PORT", 7),
    "dst_port": ("L4_DST_PORT", 11),
    "src_ip6": ("IPV6_SRC_ADDR", 27),
    "dst_ip6": ("IPV6_DST_ADDR", 28),
    "proto": ("PROTOCOL", 4),
    "orig_ip_bytes": ("IN_BYTES", 1),
    "orig_packets": ("IN_PKTS", 2),
    "resp_ip_bytes": ("OUT_BYTES", 23),
    "resp_packets": ("OUT_PKTS", 24),
    "start": ("FIRST_SWITCHED", 22),
    "end": ("LAST_SWITCHED", 21),
    "start_ms": ("FLOW_START_MILLISECONDS", 152),
    "end_ms": ("FLOW_END_MILLISECONDS", 153),
    "duration_ms": ("FLOW_DURATION_MILLISECONDS", 161),
    "duration_us": ("FLOW_DURATION_MICROSECONDS", 162),
    "orig_flags": ("CLIENT_TCP_FLAGS", 57550),
    "resp_flags": ("SERVER_TCP_FLAGS", 57551),
    "all_flags": ("TCP_FLAGS", 6),
    "icmp_type": ("ICMP_TYPE", 32),
    "sampling_rate": ("SAMPLING_INTERVAL", 34),
    "exporter": ("EXPORTER_IPV4_ADDRESS", 130),
}
# A duration that came out negative in 32-bit microseconds, then was divided into milliseconds.
_WRAP_S, _WRAP_MARGIN_S = 2**32 / 1e6, 120


def convert(draft: Draft) -> None:
    # Both versions' fields are there, the unused pair as 0.0.0.0 or `::`.
    hi, lo, _ = addresses.from_cells(draft["dst_ip6"])
    is_ipv6 = (hi | lo) != 0
    for name in ("src_ip", "dst_ip"):
        draft[name] = draft[name].without(is_ipv6).otherwise(draft[f"{name}6"])
    shared = ~draft.has("orig_flags")
    draft["orig_flags"] = draft["orig_flags"].otherwise(draft["all_flags"])
    require_evidence(draft)
    fill(draft)
    mark_exported(draft)
    share_flags(draft.rows, shared)
    duration = draft.rows["duration_s"]
    wrapped = (duration > _WRAP_S - _WRAP_MARGIN_S) & (duration <= _WRAP_S)
    wrapped &= draft.has("duration_ms") & ~draft.has("start", "start_ms")
    duration[wrapped] = (_WRAP_S - duration[wrapped]).round(3)


LABELS = Producer(
    "nProbe",
    ("IPV4_SRC_ADDR", "IPV6_SRC_ADDR"),
    {name: label for name, (label, _) in _ELEMENTS.items()},
    convert,
)
NUMBERS = Producer(
    "nProbe", ("8", "27"), {name: str(number) for name, (_, number) in _ELEMENTS.items()}, convert
)
