"""How urgent an incident is. It starts at `low`, and each finding below moves it one step."""

from stream_ids.alerts.direction import EXTERNAL, INTERNAL, OUTBOUND, UNKNOWN
from stream_ids.alerts.families import CONTROL, DENIAL, NOVEL, PROBE, family_of
from stream_ids.alerts.grouping.assign import ANSWERED_PROBES, HEAVY_PACKETS
from stream_ids.alerts.grouping.grouper import Group
from stream_ids.alerts.messages import SEVERITIES, Severity

ENOUGH_CONVERSATIONS = 10
SURE = 0.75
VAST_CONVERSATIONS, VAST_PACKETS = 10_000, 1_000_000


def family(group: Group) -> int:
    return DENIAL if group.kind == "flood" else family_of(next(iter(group.labels), ""))


def confidence(group: Group) -> float:
    return round(
        min(int(group.digest["confidence"]) / max(int(group.digest["flows"]), 1) / 1e6, 1), 4
    )


def assess(group: Group) -> tuple[Severity, str]:
    """The severity, and why."""
    digest, kind = group.digest, family(group)
    conversations, answered = int(digest["conversations"]), int(digest["answered"])
    if not digest["flows"]:
        return "info", "Its flows belong to other incidents."
    if group.kind == "background":
        return "info", "Every public address gets such probes, and no source stood out."
    heavy = kind in (DENIAL, NOVEL) and digest["packets"] >= HEAVY_PACKETS
    if conversations < ENOUGH_CONVERSATIONS and not heavy:
        return "low", f"Fewer than {ENOUGH_CONVERSATIONS} conversations, which may be chance."

    direction = digest["directions"].argmax()
    inside = direction in (OUTBOUND, INTERNAL)
    findings = {
        "it comes from inside": inside,
        "it may come from inside": direction == UNKNOWN,
        "the target answered": answered >= (ANSWERED_PROBES if kind in (PROBE, NOVEL) else 1),
        "it points to a compromised host": kind == CONTROL and (inside or direction == EXTERNAL),
        "it can take a service down": kind == DENIAL,
        "its volume is high": kind == DENIAL
        and (conversations >= VAST_CONVERSATIONS or digest["packets"] >= VAST_PACKETS),
    }
    found = [words for words, holds in findings.items() if holds]
    doubt = bool(found) and group.kind != "flood" and confidence(group) < SURE
    level = min(SEVERITIES.index("low") + len(found), len(SEVERITIES) - 1) - doubt
    words = "; ".join(found) or "it comes from outside, and no answer was seen"
    words += "; but the model is unsure" * doubt
    return SEVERITIES[level], f"{words.capitalize()}."
