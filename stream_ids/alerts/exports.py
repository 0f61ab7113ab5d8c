"""An incident in the forms that other tools read. Each carries the native form whole, as text."""

import time
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from stream_ids.alerts.messages import SEVERITIES, Incident

Form = Literal["native", "ecs", "ocsf"]

ECS_VERSION, OCSF_VERSION = "9.4.0", "1.3.0"
PRODUCT = "stream-ids"
# By severity. These are the scores that Elastic Security gives its own levels.
_RISK = dict(zip(SEVERITIES, (1, 21, 47, 73, 99), strict=True))
_DETECTION_FINDING, _FINDINGS = 2004, 2
# An open incident is always an update: after a takeover nobody knows what was said before.
_UPDATE, _CLOSE = 2, 3
_NEW, _RESOLVED = 1, 4
_LEARNING, _IP_ADDRESS = 4, 2


def incident_json(incident: Incident, form: Form) -> bytes:
    native = msgspec.json.encode(incident)
    if form == "native":
        return native
    export = _ecs if form == "ecs" else _ocsf
    return msgspec.json.encode(_present(export(incident, native.decode())))


class _Envelope(msgspec.Struct):
    event: dict[str, Any] = {}
    raw_data: str = ""


def read_incident(message: bytes) -> Incident:
    """From any of the forms. Raises `msgspec.DecodeError` for anything else."""
    envelope = msgspec.json.decode(message, type=_Envelope)
    inner = envelope.raw_data or str(envelope.event.get("original", ""))
    return msgspec.json.decode(inner or message, type=Incident)


def _present(value: Any) -> Any:
    """Both schemas leave out what is not known."""
    if isinstance(value, dict):
        kept = {key: _present(item) for key, item in value.items()}
        return {key: item for key, item in kept.items() if item not in (None, [], {})}
    return [_present(item) for item in value] if isinstance(value, list) else value


def _message(incident: Incident) -> str:
    reasons = "; ".join(reason.text for reason in incident.reasons)
    return incident.severity_reason + f" The model's reasons: {reasons}." * bool(reasons)


def _addresses(incident: Incident) -> list[str]:
    return list(dict.fromkeys(peer.ip for peer in incident.top_sources + incident.top_targets))


def _port(incident: Incident) -> int | None:
    return incident.top_ports[0].port if incident.ports == 1 else None


def _iso(time_s: float | None) -> str | None:
    return None if time_s is None else datetime.fromtimestamp(time_s, UTC).isoformat()


def _ms(time_s: float | None) -> int | None:
    return None if time_s is None else int(time_s * 1000)


def _ecs(incident: Incident, native: str) -> dict[str, Any]:
    technique, protocols = incident.technique, {service.proto for service in incident.top_ports}
    proto = protocols.pop() if len(protocols) == 1 else None
    return {
        "@timestamp": _iso(incident.last_seen or time.time()),
        "ecs": {"version": ECS_VERSION},
        "message": incident.title,
        "event": {
            "id": incident.incident_id,
            "sequence": incident.revision,
            "kind": "alert",
            "category": ["intrusion_detection", "network"],
            "type": ["info"],
            "action": incident.status,
            "module": "stream_ids",
            "dataset": "stream_ids.incident",
            "start": _iso(incident.first_seen),
            "end": _iso(incident.last_seen),
            "severity": _RISK[incident.severity],
            "risk_score": _RISK[incident.severity],
            "reason": _message(incident),
            "original": native,
        },
        "observer": {"type": "ids", "product": PRODUCT},
        "rule": {"name": incident.label, "category": incident.kind},
        "labels": {"severity": incident.severity, "flows": str(incident.flows)},
        "source": {"ip": incident.src_ip},
        "destination": {"ip": incident.dst_ip, "port": _port(incident)},
        "network": {
            "direction": incident.direction,
            "transport": "ipv6-icmp" if proto == "icmp6" else proto,
            "community_id": next((sample.community_id for sample in incident.samples), None),
        },
        "related": {"ip": _addresses(incident)},
        "threat": technique
        and {
            "framework": "MITRE ATT&CK",
            "tactic": {"id": [technique.tactic_id], "name": [technique.tactic]},
            "technique": {
                "id": [technique.id],
                "name": [technique.name],
                "reference": [technique.url],
            },
        },
    }


def _ocsf(incident: Incident, native: str) -> dict[str, Any]:
    technique, is_open = incident.technique, incident.status == "open"
    activity = _UPDATE if is_open else _CLOSE
    attack = technique and {
        "tactic": {"uid": technique.tactic_id, "name": technique.tactic},
        "technique": {"uid": technique.id, "name": technique.name, "src_url": technique.url},
    }
    return {
        "class_uid": _DETECTION_FINDING,
        "class_name": "Detection Finding",
        "category_uid": _FINDINGS,
        "activity_id": activity,
        "type_uid": _DETECTION_FINDING * 100 + activity,
        "status_id": _NEW if is_open else _RESOLVED,
        "severity_id": SEVERITIES.index(incident.severity) + 1,
        "confidence_score": round(incident.confidence * 100),
        "time": _ms(incident.last_seen or time.time()),
        "start_time": _ms(incident.first_seen),
        "end_time": _ms(incident.last_seen),
        "count": incident.flows,
        "message": incident.title,
        "metadata": {
            "version": OCSF_VERSION,
            "uid": f"{incident.incident_id}-{incident.revision}",
            "product": {"name": PRODUCT, "vendor_name": PRODUCT},
        },
        "finding_info": {
            "uid": incident.incident_id,
            "title": incident.title,
            "desc": _message(incident),
            "types": [incident.label],
            "first_seen_time": _ms(incident.first_seen),
            "last_seen_time": _ms(incident.last_seen),
            "analytic": {"name": incident.label, "type_id": _LEARNING},
            "attacks": [attack] if attack else None,
        },
        "evidences": [
            {
                "src_endpoint": {"ip": sample.src_ip, "port": sample.src_port},
                "dst_endpoint": {"ip": sample.dst_ip, "port": sample.dst_port},
                "data": {"flow_id": sample.flow_id, "community_id": sample.community_id},
            }
            for sample in incident.samples
            if sample.src_ip
        ],
        "observables": [
            {"name": name, "type_id": _IP_ADDRESS, "value": peer.ip}
            for name, peers in (
                ("evidences.src_endpoint.ip", incident.top_sources),
                ("evidences.dst_endpoint.ip", incident.top_targets),
            )
            for peer in peers
        ],
        "raw_data": native,
    }
