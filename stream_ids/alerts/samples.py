"""A kept flow as the sample that users see, and samples as a model's input again."""

import math
from collections.abc import Mapping, Sequence
from ipaddress import IPv6Address

import communityid  # type: ignore[import-untyped]
import numpy as np

from stream_ids.alerts.evidence import Kept
from stream_ids.alerts.messages import Sample, Value
from stream_ids.flows import protocols
from stream_ids.flows.record import FLOW, HAS_ADDRESSES, ICMP, ICMP6, TCP, UDP

_WITH_PORTS = (ICMP, TCP, UDP, ICMP6, protocols.number("sctp"))
_COUNTERS = ("orig_packets", "orig_ip_bytes", "resp_packets", "resp_ip_bytes")
_LARGEST = np.finfo(np.float32).max


def address_text(hi: int, lo: int) -> str:
    address = IPv6Address(hi % 2**64 << 64 | lo % 2**64)
    return str(address.ipv4_mapped or address)


def community_id(
    proto: int, src_ip: str | None, dst_ip: str | None, src_port: int | None, dst_port: int | None
) -> str | None:
    """None where the record lacks a part of what is hashed."""
    ports = (src_port, dst_port) if proto in _WITH_PORTS else (None, None)
    if proto < 0 or not src_ip or not dst_ip or (proto in _WITH_PORTS and None in ports):
        return None
    if (":" in src_ip) != (":" in dst_ip):
        return None
    try:
        return communityid.CommunityID().calc(communityid.FlowTuple(proto, src_ip, dst_ip, *ports))
    except communityid.error.Error:
        return None


def sample(kept: Kept, names: tuple[str, ...]) -> Sample:
    row = dict(zip(FLOW.names or (), np.frombuffer(kept.row, FLOW)[0].item(), strict=True))
    known = {name: value for name, value in row.items() if math.isfinite(value)}
    src_ip, dst_ip = (
        address_text(row[f"{end}_hi"], row[f"{end}_lo"]) if row["traits"] & HAS_ADDRESSES else None
        for end in ("src", "dst")
    )
    src_port, dst_port = (
        row[name] if row[name] >= 0 else None for name in ("src_port", "dst_port")
    )
    # By way of text, for the shortest decimal that is still the same float32.
    numbers = np.frombuffer(kept.numbers, np.float32).clip(-_LARGEST, _LARGEST).astype(str)
    values: list[Value] = [None if text == "nan" else float(text) for text in numbers.tolist()]
    values += [text.decode(errors="replace") or None for text in kept.categories]
    counters = {name: int(min(known[name], 2**53)) if name in known else None for name in _COUNTERS}
    return Sample(
        flow_id=kept.flow_id.decode(errors="replace"),
        community_id=community_id(row["proto"], src_ip, dst_ip, src_port, dst_port),
        ts=round(known["start_s"], 6) if "start_s" in known else None,
        duration_s=known.get("duration_s"),
        src_ip=src_ip,
        src_port=src_port,
        dst_ip=dst_ip,
        dst_port=dst_port,
        proto=protocols.name(row["proto"]),
        **counters,
        label=kept.label,
        confidence=round(kept.confidence, 4),
        model=kept.model,
        inputs=dict(zip(names, values, strict=True)),
    )


def has_inputs(sample: Sample, inputs: Mapping[str, str]) -> bool:
    """Whether it has these inputs of a model, each of the right kind."""
    return all(
        name in sample.inputs
        and not isinstance(sample.inputs[name], str if kind == "number" else float)
        for name, kind in inputs.items()
    )


def input_columns(
    rows: Sequence[Mapping[str, Value]], inputs: Mapping[str, str]
) -> dict[str, np.ndarray]:
    """From samples' `inputs`, the columns that a model's `inputs` name."""
    return {
        name: np.array([row.get(name) for row in rows], float)
        if kind == "number"
        else np.array([str(row.get(name) or "").encode() for row in rows], "S")
        for name, kind in inputs.items()
    }
