"""Whether a flow enters, leaves or stays inside the home networks."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import get_args

import numpy as np

from stream_ids.alerts.messages import Direction
from stream_ids.compiled import kernel
from stream_ids.flows.record import HAS_ADDRESSES, IPV4_MAPPED

Network = IPv4Network | IPv6Network

# Indexed by 2 * (source is inside) + (destination is inside). The code after them is "unknown".
DIRECTIONS: tuple[str, ...] = get_args(Direction)
EXTERNAL, INBOUND, OUTBOUND, INTERNAL, UNKNOWN = range(5)

# Discovery and address configuration stay on the local link, whatever the home networks are.
LINK_SCOPED = ("0.0.0.0/32", "255.255.255.255/32", "224.0.0.0/4", "::/128", "ff00::/8")


def address_ranges(networks: Iterable[Network]) -> np.ndarray:
    """One row for each network: its address and its mask, each as `hi` and `lo`."""
    table = []
    for network in networks:
        address, mask = int(network.network_address), int(network.netmask)
        if network.version == 4:
            address, mask = address | IPV4_MAPPED, mask | (2**96 - 1) << 32
        table.append([*divmod(address, 2**64), *divmod(mask, 2**64)])
    return np.array(table, np.uint64).reshape(-1, 4)


@kernel
def within(ranges: np.ndarray, hi: int, lo: int) -> bool:
    """A wide IPv6 range such as ::/0 leaves out the IPv4 addresses that are mapped into it."""
    ipv4 = hi == 0 and lo >> 32 == 0xFFFF
    for r in range(len(ranges)):
        covered = lo & ranges[r, 3] == ranges[r, 1] and hi & ranges[r, 2] == ranges[r, 0]
        if covered and (not ipv4 or ranges[r, 3] >> 32 == 0xFFFF_FFFF):
            return True
    return False


@kernel
def _directions(rows: np.ndarray, home: np.ndarray, codes: np.ndarray) -> None:
    for i, row in enumerate(rows):
        src, dst = row.src_local, row.dst_local
        if row.traits & HAS_ADDRESSES:
            src = src if src >= 0 else within(home, row.src_hi, row.src_lo)
            dst = dst if dst >= 0 else within(home, row.dst_hi, row.dst_lo)
        codes[i] = UNKNOWN if src < 0 or dst < 0 else 2 * src + dst


class Home:
    """The home networks. A sensor's own word on an address wins over them."""

    def __init__(self, networks: Iterable[Network]) -> None:
        self._ranges = address_ranges([*networks, *map(ip_network, LINK_SCOPED)])

    def directions(self, rows: np.ndarray) -> np.ndarray:
        codes = np.empty(len(rows), np.uint8)
        _directions(rows, self._ranges, codes)
        return codes
