"""Zeek's conn log, as Zeek, Corelight and the zeek-kafka plugin write it."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from stream_ids.flows import addresses, flags, protocols
from stream_ids.flows.conversion import COUNTS, EVIDENCE, fill, whole_numbers
from stream_ids.flows.outcome import LABEL
from stream_ids.flows.producer import NESTED, Draft, Producer
from stream_ids.flows.record import ACK, FIN, HAS_FLAGS, ICMP, ICMP6, RST, SYN, TCP, UDP, Flows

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
_TRANSPORTS = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMP6: "icmp"}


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


def _conn_state(proto: int, orig: int, resp: int, answered: bool) -> str:
    if proto != TCP:
        return "OTH" if proto != UDP else "SF" if answered else "S0"
    if not orig & SYN:
        return "OTH"
    if resp & (SYN | ACK) != SYN | ACK:
        return "REJ" if resp & RST else "RSTOS0" if orig & RST else "SH" if orig & FIN else "S0"
    if orig & resp & FIN:
        return "SF"
    if (orig | resp) & RST:
        return "RSTO" if orig & RST else "RSTR"
    return "S2" if orig & FIN else "S3" if resp & FIN else "S1"


def zeek_json(flows: Flows) -> list[bytes]:
    """Each row as a line of Zeek's JSON conn log, with its `label` if the flows have one."""
    rows = flows.rows
    icmp = protocols.is_icmp(rows["proto"])
    answer = protocols.icmp_counterpart(rows["proto"], rows["src_port"])
    dst_port = np.where(icmp & (answer >= 0), answer, rows["dst_port"])
    proto, has_flags = rows["proto"].tolist(), (rows["traits"] & HAS_FLAGS != 0).tolist()
    sides = list(zip(rows["orig_flags"].tolist(), rows["resp_flags"].tolist(), strict=True))
    histories = {pair: flags.to_history(*pair) for pair in set(sides)}
    answered = (rows["resp_packets"] > 0).tolist()

    def known(values: np.ndarray, kind: type) -> list[Any]:
        return [kind(value) if value >= 0 else None for value in values.tolist()]

    def texts(values: np.ndarray) -> list[str | None]:
        return [value.decode() or None for value in values.tolist()]

    columns: dict[str, list[Any]] = {
        "ts": known(rows["start_s"], float),
        "uid": texts(flows.ids),
        "id.orig_h": texts(addresses.to_text(rows["src_hi"], rows["src_lo"])),
        "id.orig_p": known(rows["src_port"], int),
        "id.resp_h": texts(addresses.to_text(rows["dst_hi"], rows["dst_lo"])),
        "id.resp_p": known(dst_port, int),
        "proto": [_TRANSPORTS.get(number, "unknown_transport") for number in proto],
        "duration": [duration or None for duration in known(rows["duration_s"], float)],
        "conn_state": [
            _conn_state(p, *s, a) for p, s, a in zip(proto, sides, answered, strict=True)
        ],
        "local_orig": known(rows["src_local"], bool),
        "local_resp": known(rows["dst_local"], bool),
        "history": [(h and histories[s]) or None for h, s in zip(has_flags, sides, strict=True)],
        **{_FIELDS[name]: known(rows[name], int) for name in COUNTS},
        "ip_proto": known(rows["proto"], int),
    }
    if LABEL in flows.columns:
        columns[LABEL] = texts(flows.columns[LABEL])
    encode = msgspec.json.Encoder().encode
    return [
        encode({key: value for key, value in zip(columns, row, strict=True) if value is not None})
        for row in zip(*columns.values(), strict=True)
    ]
