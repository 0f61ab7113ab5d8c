"""A group of sightings as the incident that users see."""

import time
from typing import cast

import numpy as np

from stream_ids.alerts import families, severity
from stream_ids.alerts.direction import DIRECTIONS, INBOUND, INTERNAL, OUTBOUND
from stream_ids.alerts.families import CONTROL, DENIAL, PROBE, family_of
from stream_ids.alerts.grouping.digest import (
    PORTS,
    SMALLEST,
    SOURCES,
    TARGETS,
    TOP,
    commonest,
    distinct,
)
from stream_ids.alerts.grouping.grouper import Group
from stream_ids.alerts.messages import Direction, Incident, Peer, Service
from stream_ids.alerts.reasons import explain
from stream_ids.alerts.samples import address_text, sample
from stream_ids.flows import protocols
from stream_ids.models.model import Model

LISTED = 10
# So that an incident from a very wide table still fits in a Kafka message.
MAX_SAMPLE_VALUES = 4000
PORTS_A_PROTOCOL = 65_536

_ACTS = {
    PROBE: "Scan",
    DENIAL: "Denial of service",
    CONTROL: "Command and control",
    families.GUESSING: "Password guessing",
    families.NOVEL: "Unusual traffic",
}


def describe(group: Group, model: Model, seen: int, closed: bool) -> Incident:
    """`seen` is the count of sightings so far, which orders the states of an incident."""
    digest = group.digest
    level, why = severity.assess(group)
    direction = int(digest["directions"].argmax())
    sources, targets = (
        tuple(Peer(address_text(hi, lo), n) for hi, lo, n in commonest(digest, side, LISTED))
        for side in (SOURCES, TARGETS)
    )
    services = tuple(
        Service(protocols.name(proto), port if port >= 0 else None, count)
        for proto, port, count in commonest(digest, PORTS, TOP)
    )
    fitting = max(1, MAX_SAMPLE_VALUES // len(model.inputs))
    samples = tuple(sample(*kept) for kept in group.samples[:fitting])
    flows, served = int(digest["flows"]), 2 * digest["answered"] > digest["conversations"]
    family = PROBE if group.kind == "background" else severity.family(group)
    first_s, last_s = (
        round(float(time_s), 6) if flows and np.isfinite(time_s) else None
        for time_s in (digest["first_s"], digest["last_s"])
    )
    incident = Incident(
        incident_id=group.incident_id,
        revision=2 * seen + closed,
        status="merged" if not flows else "closed" if closed else "open",
        kind=group.kind,
        label=_label(group, model),
        title="",
        severity=level,
        severity_reason=why,
        technique=families.technique(family, direction == INTERNAL, served),
        direction=cast(Direction | None, (*DIRECTIONS, None)[direction] if flows else None),
        src_ip=sources[0].ip if len(sources) == 1 else None,
        dst_ip=targets[0].ip if len(targets) == 1 else None,
        first_seen=first_s,
        last_seen=last_s,
        flows=flows,
        conversations=int(digest["conversations"]),
        answered=int(digest["answered"]),
        labels=group.labels,
        confidence=severity.confidence(group),
        sources=distinct(digest, SOURCES),
        targets=distinct(digest, TARGETS),
        ports=min(distinct(digest, PORTS), PORTS_A_PROTOCOL * len({s.proto for s in services})),
        top_sources=sources,
        top_targets=targets,
        top_ports=services[:LISTED],
        reasons=explain(model, samples),
        samples=samples,
        block=(),
    )
    incident.title, incident.block = _title(incident, family), _advice(incident, group, family)
    return incident


def _label(group: Group, model: Model) -> str:
    label = next(iter(group.labels), model.labels[-1])
    if group.kind == "flood" and family_of(label) != DENIAL:
        return next((name for name in model.classes if family_of(name) == DENIAL), label)
    return label


def _about(count: int) -> str:
    return f"{count:,}" if count < SMALLEST else f"about {round(count, 2 - len(str(count))):,}"


def _title(incident: Incident, family: int) -> str:
    if incident.status == "merged":
        return "Merged into other incidents"
    source = incident.src_ip or f"{_about(incident.sources)} sources"
    target = incident.dst_ip or f"{_about(incident.targets)} hosts"
    if incident.ports > 1:
        target += f" on {_about(incident.ports)} ports"
    elif incident.ports:
        service = incident.top_ports[0]
        target += " on " + "/".join(str(v) for v in (service.port, service.proto) if v is not None)
    act = _ACTS.get(family, incident.label)
    if incident.severity == "low" and incident.conversations < severity.ENOUGH_CONVERSATIONS:
        act = f"Possible {act.lower() if family in _ACTS else act}"
    day = (
        time.strftime(" on %Y-%m-%d", time.gmtime(incident.last_seen)) if incident.last_seen else ""
    )
    return {
        "host": f"{act} from {source} to {target}",
        "flood": f"Flood from {source} to {target}",
        "background": f"Background probes from {source}{day}",
        "overflow": f"Attacks from {source}, too many for an incident each",
        "unaddressed": f"{act} in records without addresses",
    }[incident.kind]


def _advice(incident: Incident, group: Group, family: int) -> tuple[str, ...]:
    """Only addresses that were outside in every flow."""
    directions = group.digest["directions"]
    if incident.kind != "host" or incident.conversations < severity.ENOUGH_CONVERSATIONS:
        return ()
    sure = incident.confidence >= severity.SURE
    if family == CONTROL and directions[OUTBOUND] == incident.flows and sure:
        frequent = (p for p in incident.top_targets if p.flows >= severity.ENOUGH_CONVERSATIONS)
        return tuple(peer.ip for peer in frequent)
    # A scanner must see the replies. Any other sender may be forged, short of a TCP handshake.
    genuine = group.digest["handshakes"] or (family == PROBE and _is_tcp_scan(incident))
    if incident.src_ip and directions[INBOUND] == incident.flows and genuine:
        return (incident.src_ip,)
    return ()


def _is_tcp_scan(incident: Incident) -> bool:
    """Unlike a flood on one port, or a resolver's replies, which the model may take for scans."""
    spread = max(incident.targets, incident.ports) >= severity.ENOUGH_CONVERSATIONS
    return spread and all(service.proto == "tcp" for service in incident.top_ports)
