"""The `flow` events of Suricata's EVE log."""

from stream_ids.flows import flags
from stream_ids.flows.conversion import fill, remove_framing, require_evidence
from stream_ids.flows.producer import Draft, Producer

_ETHERNET_BYTES = 14
# `netflow` events are the two halves of a `flow` event over again.
_EVENTS = "alert anomaly dhcp dns drop fileinfo ftp http netflow quic smb smtp ssh stats tls"
_SKIPS = {event: f"suricata {event}" for event in _EVENTS.split()} | {
    "flow": "",
    # pmacct's markers around each batch use the same key.
    "purge_init": "pmacct marker",
    "purge_close": "pmacct marker",
}


def convert(draft: Draft) -> None:
    timed = draft.has("timestamp")
    known = draft["event"].lookup(_SKIPS.__contains__, bool)
    draft.reject(~timed & ~known, "unrecognised", lambda row: draft.quote("event", row))
    draft.skip_by("event", lambda event: _SKIPS.get(event, "suricata other"))
    require_evidence(draft)
    fill(draft, flags.from_hex)
    remove_framing(draft.rows, _ETHERNET_BYTES)


EVE = Producer(
    "Suricata",
    ("event_type",),
    {
        "timestamp": "timestamp",
        "event": "event_type",
        "src_ip": "src_ip",
        "src_port": "src_port",
        "dst_ip": "dest_ip",
        "dst_port": "dest_port",
        "proto": "proto",
        "icmp_type": "icmp_type",
        "icmp_code": "icmp_code",
        "orig_packets": "flow > pkts_toserver",
        "resp_packets": "flow > pkts_toclient",
        "orig_ip_bytes": "flow > bytes_toserver",
        "resp_ip_bytes": "flow > bytes_toclient",
        "start": "flow > start",
        "end": "flow > end",
        "orig_flags": "tcp > tcp_flags_ts",
        "resp_flags": "tcp > tcp_flags_tc",
    },
    convert,
)
