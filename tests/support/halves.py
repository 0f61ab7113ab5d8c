"""Flow rows written by hand, for the tests of pairing."""

from ipaddress import IPv6Address, ip_address

import numpy as np

from stream_ids.flows import record
from stream_ids.flows.record import (
    COUNTED,
    HAS_ADDRESSES,
    HAS_FLAGS,
    IPV4_MAPPED,
    ONE_WAY,
    TCP,
    Flows,
    blank_rows,
    join_rows,
)

T0 = 1_700_000_000.0
_FLAGS = {"F": record.FIN, "S": record.SYN, "R": record.RST, "P": record.PSH, "A": record.ACK}


def bits(letters):
    return sum(_FLAGS[letter] for letter in letters)


def half(src, dst, flags=None, at=0.0, proto=TCP, packets=1, size=60, kind=ONE_WAY, **fields):
    """One record between two "address:port" ends, `at` seconds after T0."""
    row = blank_rows(1)
    for side, end in (("src", src), ("dst", dst)):
        host, port = end.rsplit(":", 1)
        address = ip_address(host)
        number = int(address) | (IPV4_MAPPED if address.version == 4 else 0)
        row[f"{side}_hi"], row[f"{side}_lo"] = divmod(number, 1 << 64)
        row[f"{side}_port"] = int(port)
    values = {
        "start_s": T0 + at,
        "duration_s": 0,
        "proto": proto,
        "orig_packets": packets,
        "orig_ip_bytes": packets * size,
        "resp_packets": 0,
        "resp_ip_bytes": 0,
        "orig_flags": bits(flags or ""),
        "traits": kind | HAS_ADDRESSES | (0 if flags is None else HAS_FLAGS),
    }
    for name, value in (values | fields).items():
        row[name] = value
    return row


def batch(*rows):
    """Rows as `Flows`, with their place as offset and as id."""
    joined = join_rows(rows)
    joined["offset"] = np.arange(len(joined))
    return Flows(joined, np.array([b"id%d" % offset for offset in joined["offset"]]))


def end_of(row, side="src"):
    address = IPv6Address(int(row[f"{side}_hi"]) << 64 | int(row[f"{side}_lo"]))
    return f"{address.ipv4_mapped or address}:{row[f'{side}_port']}"


def has(rows, trait):
    return (rows["traits"] & trait != 0).tolist()


def conversations(rows):
    """The rows that stand for a conversation in the host windows."""
    return rows[rows["traits"] & COUNTED == 0]
