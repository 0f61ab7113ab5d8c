"""Flows written as Zeek would log them, to publish simulated traffic."""

from typing import Any

import msgspec
import numpy as np

from stream_ids.flows import addresses, protocols
from stream_ids.flows.conversion import COUNTS
from stream_ids.flows.outcome import LABEL
from stream_ids.flows.producers.zeek import DOTTED
from stream_ids.flows.record import ACK, FIN, HAS_FLAGS, ICMP, ICMP6, PSH, RST, SYN, TCP, UDP, Flows

_TRANSPORTS = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMP6: "icmp"}


def _history(orig: int, resp: int) -> str:
    """What `flags.from_history` reads back, for the flags that Zeek's letters can tell."""
    sides = []
    for flags, opens in ((orig, True), (resp, False)):
        letters = "" if not flags & SYN else "h" if flags & ACK and not opens else "s"
        letters += "d" * bool(flags & PSH) + "f" * bool(flags & FIN)
        implied = set(letters) & set("hdf") or (not opens and flags & RST and orig & SYN)
        sides.append(letters + "a" * bool(flags & ACK and not implied) + "r" * bool(flags & RST))
    return "".join(sorted(sides[0].upper() + sides[1], key="SshAaDdFfRr".index))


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
    histories = {pair: _history(*pair) for pair in set(sides)}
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
        **{DOTTED.keys(name)[0]: known(rows[name], int) for name in COUNTS},
        "ip_proto": known(rows["proto"], int),
    }
    if LABEL in flows.columns:
        columns[LABEL] = texts(flows.columns[LABEL])
    encode = msgspec.json.Encoder().encode
    return [
        encode({key: value for key, value in zip(columns, row, strict=True) if value is not None})
        for row in zip(*columns.values(), strict=True)
    ]
