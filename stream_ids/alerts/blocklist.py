"""The addresses advised for blocking, as plain text that a firewall can fetch."""

from collections.abc import Iterable, Sequence
from ipaddress import ip_address

from stream_ids.alerts.direction import Network
from stream_ids.alerts.messages import Incident


def block_list(
    incidents: Iterable[Incident], home_nets: Sequence[Network], never_block: Sequence[Network]
) -> str:
    """One address a line, in order, and nothing else."""
    spared = (*home_nets, *never_block)
    advised = {ip_address(text) for incident in incidents for text in incident.block}
    return "".join(
        f"{address}\n"
        for address in sorted(advised, key=lambda address: (address.version, address))
        if not (address.is_multicast or address.is_loopback or address.is_link_local)
        and not (address.is_unspecified or address.is_reserved)
        and not any(address in network for network in spared)
    )
