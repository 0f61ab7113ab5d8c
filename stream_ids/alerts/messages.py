"""The public messages. `schemas/` is generated from these."""

import json
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

Share = Annotated[float, Meta(ge=0, le=1)]
Port = Annotated[int, Meta(ge=0, le=65535)]
Direction = Literal["external", "inbound", "outbound", "internal"]
Half = Literal["request", "reply"]
Missing = Literal["reverse_direction", "unsampled_packets", "tcp_flags", "timestamps", "counters"]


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
    half: Annotated[
        Half | None, Meta(description="For a one-way record: which half of the conversation.")
    ] = None
    missing: Annotated[
        tuple[Missing, ...], Meta(description="What the exporter did not show; absent if nothing.")
    ] = ()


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


PUBLIC = {"verdict": Verdict, "reject": Rejected}


def schema_files() -> dict[str, str]:
    """The text of each file in `schemas/`, by its name."""
    files = {}
    for name, message in PUBLIC.items():
        parts = msgspec.json.schema(message)["$defs"]
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        schema |= parts.pop(message.__name__) | ({"$defs": parts} if parts else {})
        files[f"{name}.json"] = json.dumps(schema, indent=2) + "\n"
    return files
