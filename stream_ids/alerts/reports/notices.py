"""What the console, `check` and `scan` say when the settings or the records limit the results."""

from collections.abc import Mapping

# Fewer flows than this say nothing about the home networks.
ENOUGH_FLOWS = 100
NO_HOME_TRAFFIC = (
    "Little or no traffic matches HOME_NETS, so severities are unreliable. "
    "Set STREAM_IDS_HOME_NETS to your own address ranges."
)
NOTABLE_SHARE = 0.1
_LACKS = {
    "timestamps": "have no time that could be read",
    "counters": "have no count of packets or bytes",
    "tcp_flags": "are TCP without its flags",
    "reverse_direction": "come from an exporter that shows one direction",
    "unsampled_packets": "come from an exporter that samples packets",
}


def all_external(directions: Mapping[str, int]) -> bool:
    """From flows counted by direction. Multicast is never external, so a few others may occur."""
    inside = sum(directions.get(name, 0) for name in ("inbound", "outbound", "internal"))
    return directions.get("external", 0) >= max(ENOUGH_FLOWS, 9 * inside)


def blind_spots(missing: Mapping[str, int], flows: int) -> list[str]:
    """From flows counted by what they lack. Without this, "no incidents" would reassure wrongly."""
    return [
        f"{missing[lack] / flows:.0%} of the flows {words}, so some attacks cannot be seen."
        for lack, words in _LACKS.items()
        if missing.get(lack, 0) > NOTABLE_SHARE * flows
    ]
