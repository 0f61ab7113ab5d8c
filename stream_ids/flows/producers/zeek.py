"""Zeek's conn log, as Zeek, Corelight and the zeek-kafka plugin write it."""

from collections.abc import Mapping

import numpy as np

from stream_ids.flows.conversion import EVIDENCE, fill, whole_numbers
from stream_ids.flows.producer import NESTED, Draft, Producer

# `conn_long` reports connections that are still open; `conn` will have them again.
_LOG_NAMES = """dns http ssl x509 files weird notice ssh dhcp ntp smtp ftp kerberos ntlm dce_rpc
    smb_files smb_mapping rdp sip snmp radius syslog tunnel dpd analyzer software ocsp pe quic ldap
    ldap_search mysql postgresql modbus dnp3 irc socks rfb websocket intel known_hosts
    known_services known_certs stats capture_loss reporter broker cluster packet_filter
    loaded_scripts telemetry conn_long"""
_OTHER_LOG_NAMES = tuple(_LOG_NAMES.split())
_TEXT_LOG_NAMES = ("stderr", "stdout", "conn-summary")

_FIELDS = {
    "start": "ts",
    "id": "uid",
    "src_ip": "id.orig_h",
    "src_port": "id.orig_p",
    "dst_ip": "id.resp_h",
    "dst_port": "id.resp_p",
    "proto": "proto",
    "duration_s": "duration",
    "conn_state": "conn_state",
    "src_local": "local_orig",
    "dst_local": "local_resp",
    "history": "history",
    "orig_packets": "orig_pkts",
    "orig_ip_bytes": "orig_ip_bytes",
    "resp_packets": "resp_pkts",
    "resp_ip_bytes": "resp_ip_bytes",
    "ip_proto": "ip_proto",
}
_PATH = {"path": ("_path", "@stream")}


def skip_name(log: str) -> str:
    """What a record of another log is counted as."""
    return f"zeek {log if log in _OTHER_LOG_NAMES else 'other'}"


def other_log(file_name: str) -> str | None:
    """The log that Zeek or ZeekControl would keep under this name, unless it is `conn`."""
    log, *rest = file_name.split(".")
    return log if "log" in rest and log in (*_OTHER_LOG_NAMES, *_TEXT_LOG_NAMES) else None


def convert(draft: Draft) -> None:
    if draft.get("path") is not None:
        draft.skip_by("path", lambda log: skip_name(log) if log in _OTHER_LOG_NAMES else "")
    fill(draft)
    draft.skip(~draft.has(*EVIDENCE), skip_name(""))
    rows = draft.rows
    if (unnamed := rows["proto"] < 0).any():
        rows["proto"][unnamed] = whole_numbers(draft, "ip_proto", 255)[unnamed]
    # Zeek leaves the duration unset when it is zero.
    if (unset := np.isnan(rows["duration_s"])).any():
        rows["duration_s"][unset & ~draft.has("duration_s", "duration_ns")] = 0


def _skip_other_log(draft: Draft) -> None:
    is_log = draft.has("start")
    draft.skip_by("path", lambda log: skip_name(log) if log and log != "conn" else "")
    draft.skip(is_log & ~draft.has("path"), skip_name(draft.producer.markers[0]))
    draft.reject(draft.kept.copy(), "unrecognised", lambda _: "no known producer has these keys")


def _tagged(log: str, fields: Mapping[str, str]) -> dict[str, str]:
    return {name: f"{log}{NESTED}{key}" for name, key in fields.items()}


_UNDERSCORED = {name: key.replace(".", "_") for name, key in _FIELDS.items()}
_ENDS = ("src_ip", "src_port", "dst_ip", "dst_port")

DOTTED = Producer("Zeek", ("id.orig_h",), _FIELDS | _PATH, convert)
UNDERSCORED = Producer("Zeek", ("id_orig_h",), _UNDERSCORED | _PATH, convert)
TAGGED = Producer(
    "Zeek",
    ("conn",),
    _tagged("conn", _FIELDS)
    | {end: (f"conn > {_FIELDS[end]}", f"conn > {_UNDERSCORED[end]}") for end in _ENDS},
    convert,
)
# The names in CSV editions of IoT-23.
RENAMED = Producer(
    "Zeek",
    ("origin_address",),
    _FIELDS
    | {"start": "timestamp", "proto": "protocol"}
    | {"src_ip": "origin_address", "src_port": "origin_port"}
    | {"dst_ip": "response_address", "dst_port": "response_port"},
    convert,
)
OTHER_LOGS = (
    Producer("Zeek", ("_path", "@stream"), _PATH, _skip_other_log),
    *(
        Producer("Zeek", (log,), _tagged(log, {"start": "ts"}), _skip_other_log)
        for log in _OTHER_LOG_NAMES
    ),
    # Untagged logs that are about no connection: files, x509, stats, known_hosts, dhcp and so on.
    Producer(
        "Zeek",
        ("fuid", "certificate.serial", "peer", "uids", "software_type", "port_num"),
        {"start": "ts"},
        _skip_other_log,
    ),
)
