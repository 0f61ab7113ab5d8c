"""The addresses advised for blocking, as plain text that a firewall can fetch."""

from collections.abc import Iterable, Sequence
from ipaddress import ip_address

from stream_ids.alerts.direction import Network


def block_list(
    addresses: Iterable[str], home_nets: Sequence[Network], never_block: Sequence[Network]
) -> str:
    """From incidents' `block`: one address a line, in order, and nothing else."""
    spared = (*home_nets, *never_block)
    advised = set(map(ip_address, addresses))
    return "".join(
        f"{address}\n"
        for address in sorted(advised, key=lambda address: (address.version, address))
        if not (address.is_multicast or address.is_loopback or address.is_link_local)
        and not (address.is_unspecified or address.is_reserved)
        and not any(address in network for network in spared)
    )
