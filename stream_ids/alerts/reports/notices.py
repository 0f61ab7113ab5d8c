"""What the console, `check` and the scan report all say when the home networks are set wrong."""

from collections.abc import Mapping

# Fewer flows than this say nothing about the home networks.
ENOUGH_FLOWS = 100
NO_HOME_TRAFFIC = (
    "Little or no traffic matches HOME_NETS, so severities are unreliable. "
    "Set STREAM_IDS_HOME_NETS to your own address ranges."
)


def all_external(directions: Mapping[str, int]) -> bool:
    """From flows counted by direction. Multicast is never external, so a few others may occur."""
    inside = sum(directions.get(name, 0) for name in ("inbound", "outbound", "internal"))
    return directions.get("external", 0) >= max(ENOUGH_FLOWS, 9 * inside)
