"""The public messages. `schemas/` is generated from these."""

import json
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, Struct

Share = Annotated[float, Meta(ge=0, le=1)]
Port = Annotated[int, Meta(ge=0, le=65535)]
Direction = Literal["external", "inbound", "outbound", "internal"]
Half = Literal["request", "reply"]
Missing = Literal["reverse_direction", "unsampled_packets", "tcp_flags", "timestamps", "counters"]
Severity = Literal["info", "low", "medium", "high", "critical"]
Kind = Literal["host", "flood", "background", "overflow", "unaddressed"]
Status = Literal["open", "closed", "merged"]
Value = float | str | None
Distinct = Annotated[int, Meta(ge=0, description="Exact up to 1,000; beyond, typically 3% off.")]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Verdict(Struct):
    """What the model made of one input record. Later releases may add fields."""

    flow_id: Annotated[
        str,
        Meta(
            min_length=1,
            description="The Kafka key: Zeek's uid, else made from the record's position. "
            "The same on a replay, so drop repeats by it.",
        ),
    ]
    ts: Annotated[float | None, Meta(description="Start of the flow, in epoch seconds.")]
    src_ip: Annotated[str | None, Meta(description="The originator of the conversation.")]
    src_port: Annotated[Port | None, Meta(description="For ICMP, the type.")]
    dst_ip: str | None
    dst_port: Annotated[Port | None, Meta(description="For ICMP, the code.")]
    proto: Annotated[str | None, Meta(description="Lower-case name, else the number as text.")]
    direction: Annotated[Direction | None, Meta(description="Relative to the home networks.")]
    label: Annotated[str, Meta(description="`normal`, an attack class, or `unknown_attack`.")]
    attack: Annotated[bool, Meta(description="Whether the label is other than `normal`.")]
    confidence: Share
    probabilities: Annotated[dict[str, Share], Meta(description="By class, to four decimals.")]
    model: Annotated[str, Meta(description="The model's version, a hash of its content.")]
    risk: Annotated[
        Share | None, Meta(description="From a fused model: above 0.5 for an attack.")
    ] = None
    action: Annotated[
        Literal["allow", "block"] | None,
        Meta(description="From a fused model, as advice: `block` for an unsuppressed attack."),
    ] = None
    voters: Annotated[
        int | None,
        Meta(description="From a fused model: how many experts did not abstain."),
    ] = None
    half: Annotated[
        Half | None, Meta(description="For a one-way record: which half of the conversation.")
    ] = None
    missing: Annotated[
        tuple[Missing, ...], Meta(description="What the exporter did not show; absent if nothing.")
    ] = ()
    suppressed_by: Annotated[
        str | None, Meta(description="The rule that keeps this attack out of incidents, if any.")
    ] = None


class Position(Struct):
    """Where a record came from."""

    source: Annotated[str, Meta(description="The topic or file.")]
    partition: Annotated[int | None, Meta(description="Null for a file.")]
    offset: Annotated[int, Meta(description="The Kafka offset, or the line of a file.")]
    index: Annotated[int, Meta(description="The record's place in its message or line, from 0.")]


class Rejected(Struct):
    """A record that got no verdict, and why."""

    reason: Annotated[str, Meta(description="One of a few fixed words, to count by.")]
    detail: Annotated[str, Meta(description="The cause, for a person.")]
    position: Position
    record: Annotated[str, Meta(description="The beginning of the record, where there is one.")]


class Peer(Struct):
    ip: str
    flows: Annotated[int, Meta(description="At least this many.")]


class Service(Struct):
    proto: str | None
    port: Annotated[Port | None, Meta(description="Null for a protocol without ports.")]
    flows: Annotated[int, Meta(description="At least this many.")]


class Technique(Struct):
    """From MITRE ATT&CK for enterprises."""

    id: str
    name: str
    tactic_id: str
    tactic: str

    @property
    def url(self) -> str:
        return f"https://attack.mitre.org/techniques/{self.id.replace('.', '/')}/"


class Reason(Struct):
    """A model input that drove the decision on the sample flows."""

    feature: str
    value: Annotated[Value, Meta(description="In one of the samples; null if it was missing.")]
    text: Annotated[str, Meta(description="The feature and its value, in words.")]
    weight: Annotated[Share, Meta(description="Its share of all that spoke for the attack.")]


class Sample(Struct):
    """One of an incident's flows. The fields that a verdict also has mean the same."""

    flow_id: str
    community_id: str | None
    ts: float | None
    duration_s: float | None
    src_ip: str | None
    src_port: Port | None
    dst_ip: str | None
    dst_port: Port | None
    proto: str | None
    orig_packets: int | None
    orig_ip_bytes: int | None
    resp_packets: int | None
    resp_ip_bytes: int | None
    label: str
    confidence: Share
    model: str
    inputs: Annotated[
        dict[str, Value], Meta(description="What the model read, unscaled; null where missing.")
    ]


class Incident(Struct, kw_only=True):
    """Attack verdicts that belong together. Later releases may add fields."""

    incident_id: Annotated[
        str, Meta(description="The Kafka key. A later message replaces the earlier one.")
    ]
    revision: Annotated[
        int, Meta(description="Never falls for one id: of two messages, keep the higher or later.")
    ]
    status: Annotated[
        Status,
        Meta(
            description="A `closed` incident opens again if the activity resumes within a day. "
            "`merged`: all of its flows turned out to belong to other incidents."
        ),
    ]
    kind: Annotated[
        Kind,
        Meta(
            description="`host`: one class from one originator. `flood`: many sources against one "
            "victim. `background`: a day's probes from outside. `overflow`: what found no room "
            "for an incident of its own. `unaddressed`: records without addresses."
        ),
    ]
    label: Annotated[
        str,
        Meta(description="The commonest of `labels`; for a flood of probes, denial of service."),
    ]
    title: str
    severity: Severity
    severity_reason: Annotated[str, Meta(description="Why it has this severity, in words.")]
    technique: Annotated[Technique | None, Meta(description="Null where no technique fits.")]
    direction: Annotated[Direction | None, Meta(description="The commonest among its flows.")]
    src_ip: Annotated[str | None, Meta(description="The originator, if there is only one.")]
    dst_ip: Annotated[str | None, Meta(description="The target, if there is only one.")]
    first_seen: Annotated[float | None, Meta(description="Earliest flow start, epoch seconds.")]
    last_seen: Annotated[float | None, Meta(description="Latest flow start, epoch seconds.")]
    flows: Annotated[int, Meta(description="Attack verdicts. Each is in one incident.")]
    conversations: Annotated[int, Meta(description="As `flows`, counting two halves once.")]
    answered: Annotated[int, Meta(description="Conversations in which the target took part.")]
    labels: Annotated[dict[str, int], Meta(description="`flows` by class.")]
    confidence: Annotated[Share, Meta(description="The mean over its flows.")]
    sources: Distinct
    targets: Distinct
    ports: Distinct
    top_sources: tuple[Peer, ...]
    top_targets: tuple[Peer, ...]
    top_ports: tuple[Service, ...]
    reasons: tuple[Reason, ...]
    samples: tuple[Sample, ...]
    block: Annotated[
        tuple[str, ...],
        Meta(description="Outside addresses worth blocking, before the never-block list applies."),
    ]

    @property
    def rank(self) -> tuple[int, int]:
        """Higher is more urgent."""
        return SEVERITIES.index(self.severity), self.conversations


PUBLIC = {"verdict": Verdict, "reject": Rejected, "incident": Incident}


def schema_files() -> dict[str, str]:
    """The text of each file in `schemas/`, by its name."""
    files = {}
    for name, message in PUBLIC.items():
        parts = msgspec.json.schema(message)["$defs"]
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        schema |= parts.pop(message.__name__) | ({"$defs": parts} if parts else {})
        files[f"{name}.json"] = json.dumps(schema, indent=2) + "\n"
    return files
