"""Who talked to whom and when, for the verdict. None of it reaches a table's model this way."""

from functools import reduce

import numpy as np

from stream_ids.flows import addresses, protocols
from stream_ids.flows.cells import Column
from stream_ids.flows.record import HAS_ADDRESSES, POSITION, blank_rows
from stream_ids.flows.tables.rows import Rows

# LUFlow's time_start is not here, since a tenth of its values have lost digits.
_SPELLINGS = {
    "src_ip": "src_ip srcip source_ip ipv4_src_addr src_addr srcaddr saddr id_orig_h",
    "dst_ip": "dst_ip dstip dest_ip destination_ip ipv4_dst_addr dst_addr dstaddr daddr id_resp_h",
    "src_port": "src_port sport source_port l4_src_port id_orig_p",
    "dst_port": "dst_port dsport dport dest_port destination_port l4_dst_port id_resp_p",
    "proto": "proto protocol protocol_type pr",
    "start_s": "ts stime timestamp start_time flow_start_milliseconds",
}


def _cells(rows: Rows, field: str) -> Column | None:
    found = [rows.cells(name) for name in _SPELLINGS[field].split() if name in rows.names]
    return reduce(Column.otherwise, found) if found else None


def flow_rows(rows: Rows) -> np.ndarray:
    """`FLOW` rows with the positions, and whatever else the table has in a usable form."""
    flows = blank_rows(len(rows))
    for name in POSITION.names or ():
        flows[name] = rows.positions[name]
    src, dst = _cells(rows, "src_ip"), _cells(rows, "dst_ip")
    if src and dst:
        *src_halves, src_valid = addresses.from_cells(src)
        *dst_halves, dst_valid = addresses.from_cells(dst)
        valid = src_valid & dst_valid
        names = ("src_hi", "src_lo", "dst_hi", "dst_lo")
        for name, half in zip(names, src_halves + dst_halves, strict=True):
            flows[name] = half * valid
        flows["traits"] = HAS_ADDRESSES * valid
    for name in ("src_port", "dst_port"):
        if cells := _cells(rows, name):
            ports = cells.numbers()
            flows[name] = np.where((ports >= 0) & (ports <= 0xFFFF), ports, -1)
    if cells := _cells(rows, "proto"):
        flows["proto"] = cells.lookup(protocols.number, np.int16)
    if cells := _cells(rows, "start_s"):
        times = cells.times_s()
        flows["start_s"] = np.where((times >= 0) & (times < 1e11), times, np.nan)
    return flows
