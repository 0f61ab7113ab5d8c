"""From flows to the feature matrix. docs/features.md describes each feature."""

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.features.catalogue import FEATURES
from stream_ids.features.conversation import own_features, read_conversation
from stream_ids.features.host import count_flow, host_features
from stream_ids.features.windows import HostWindows, add_host, find_host, mark_active
from stream_ids.flows.record import COUNTED, HAS_ADDRESSES

FLOW_FEATURES = tuple(FEATURES)
_WIDTH = len(FLOW_FEATURES)
_TILE = 32  # rows gathered before they are written out, as a row's features lie far apart


def flow_features(rows: np.ndarray, windows: HostWindows) -> np.ndarray:
    """Count `FLOW` rows in their originators' windows, and describe each row as of that moment.

    Returns float32 of shape (features, rows). `host.` features are NaN for rows with no addresses.
    """
    out = np.empty((_WIDTH, len(rows)), np.float32)
    table = (windows.hosts, windows.entries, windows.chains, windows.tally, windows.salt)
    _describe(np.require(rows, requirements=["C", "A", "W"]), *table, out)
    return out


@kernel
def _describe(
    rows: np.ndarray,
    hosts: np.ndarray,
    entries: np.ndarray,
    chains: np.ndarray,
    tally: np.ndarray,
    salt: int,
    out: np.ndarray,
) -> None:
    tile = np.empty((_TILE, _WIDTH), np.float32)
    for first in range(0, len(rows), _TILE):
        count = min(_TILE, len(rows) - first)
        for i in range(count):
            row = rows[first + i]
            flow = read_conversation(row)
            own = own_features(row, flow)
            for k in range(len(own)):
                tile[i, k] = own[k]
            if not row.traits & HAS_ADDRESSES:
                for k in range(len(own), _WIDTH):
                    tile[i, k] = np.nan
                continue
            place = find_host(entries, chains, salt, row.src_hi, row.src_lo)
            if not row.traits & COUNTED:
                if place:
                    mark_active(entries, tally, place)
                else:
                    place = add_host(hosts, entries, chains, tally, salt, row)
                count_flow(hosts[place], flow)
            context = host_features(hosts[place], flow)
            for k in range(len(context)):
                tile[i, len(own) + k] = context[k]
        for k in range(_WIDTH):
            for i in range(count):
                out[k, first + i] = tile[i, k]
