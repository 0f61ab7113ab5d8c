"""Verdicts as JSON lines, in the shape of `messages.Verdict`."""

import json
from collections.abc import Iterable, Sequence
from typing import get_args

import numpy as np

from stream_ids.alerts import json_kernels
from stream_ids.alerts.direction import DIRECTIONS, Home
from stream_ids.alerts.messages import Half, Missing
from stream_ids.flows import addresses, protocols
from stream_ids.flows.record import (
    HAS_ADDRESSES,
    HAS_FLAGS,
    NO_REVERSE,
    REPLY_HALF,
    REQUEST_HALF,
    TCP,
    Flows,
)
from stream_ids.models.model import Decision, Model

HALVES = (None, *get_args(Half))
MISSING: tuple[str, ...] = get_args(Missing)
POSITION_ID_BYTES = 60
RISK_STEPS = 1000
ESCAPED_BYTES = len("\\u0000")


def flow_ids(flows: Flows) -> np.ndarray:
    """The sensor's id where it gave one, else the record's position as text."""
    unnamed = _bytes(flows.ids)[:, 0] == 0
    if not unnamed.any():
        return flows.ids
    made = np.zeros((len(flows), POSITION_ID_BYTES), np.uint8)
    json_kernels.write_position_ids(flows.rows, made)
    return np.where(unnamed, made.view(f"S{POSITION_ID_BYTES}")[:, 0], flows.ids)


def missing_bits(rows: np.ndarray) -> np.ndarray:
    """Bit k is set where `MISSING[k]` is."""
    traits = rows["traits"]
    lacks = (
        traits & NO_REVERSE != 0,
        rows["sampling_rate"] > 1,
        (rows["proto"] == TCP) & (traits & HAS_FLAGS == 0),
        np.isnan(rows["start_s"]),
        np.isnan(rows["orig_packets"] + rows["orig_ip_bytes"]),
    )
    return sum(
        (lack.view(np.uint8) << bit for bit, lack in enumerate(lacks)), np.zeros((), np.uint8)
    )


def _bytes(texts: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(texts).view(np.uint8).reshape(len(texts), texts.itemsize)


def _members(**values: object) -> str:
    return "," + json.dumps(values, separators=(",", ":"))[1:-1]


class VerdictWriter:
    """Writes the verdicts of one model. What has few possible values is rendered once, here."""

    def __init__(
        self, model: Model, home: Home, flow_model: bool, rule_names: Sequence[str] = ()
    ) -> None:
        self._home, self._flow_model = home, flow_model
        self._pieces: list[bytes] = []
        names = ("ts", "src_ip", "src_port", "dst_ip", "dst_port", "confidence")
        self._add(['{"flow_id":', *(f',"{name}":' for name in names)])
        self._add(
            ("," if number else ',"probabilities":{') + json.dumps(name) + ":"
            for number, name in enumerate(model.classes)
        )
        self._row_bytes = sum(map(len, self._pieces)) + 8 * len(model.classes)
        # A missing protocol is -1.
        self._protos = self._choice(_members(proto=name) for name in (None, *protocols.NAMES)) + 1
        self._directions = self._choice(_members(direction=name) for name in (*DIRECTIONS, None))
        self._labels = self._choice(
            _members(label=name, attack=number > 0) for number, name in enumerate(model.labels)
        )
        # No rule is -1.
        self._rules = self._choice(["", *(_members(suppressed_by=name) for name in rule_names)]) + 1
        self._endings = self._choice(
            "}"
            + _members(model=model.version)
            + (_members(half=half) if half else "")
            + (
                _members(missing=[m for k, m in enumerate(MISSING) if bits >> k & 1])
                if bits
                else ""
            )
            + "}"
            for half in HALVES
            for bits in range(1 << len(MISSING))
        )
        if model.fused:
            self._risks = self._choice(_members(risk=k / RISK_STEPS) for k in range(RISK_STEPS + 1))
            self._actions = self._choice(_members(action=name) for name in ("allow", "block"))
            self._voters = self._choice(_members(voters=n) for n in range(len(model.detectors) + 1))
        self._text = np.frombuffer(b"".join(self._pieces), np.uint8)
        self._edges = np.cumsum([0, *map(len, self._pieces)])

    def _add(self, pieces: Iterable[str]) -> int:
        first = len(self._pieces)
        self._pieces += [piece.encode() for piece in pieces]
        return first

    def _choice(self, pieces: Iterable[str]) -> int:
        first = self._add(pieces)
        self._row_bytes += max(map(len, self._pieces[first:]))
        return first

    def _advice(self, decision: Decision, rules: np.ndarray | None) -> list[tuple[np.ndarray, int]]:
        if decision.fusion is None:
            return []
        attack = decision.labels > 0
        # Rounding must not bring an attack down to 0.5.
        risk = np.maximum(np.rint(decision.fusion.risk * RISK_STEPS), attack * (RISK_STEPS / 2 + 1))
        block = attack if rules is None else attack & (rules < 0)
        return [(risk, self._risks), (block, self._actions), (decision.fusion.voters, self._voters)]

    def lines(
        self, flows: Flows, decision: Decision, rules: np.ndarray | None = None
    ) -> tuple[np.ndarray, bytes]:
        """Each flow's id, and the verdicts, each followed by a newline.

        rules: for each flow, the place in `rule_names` of the rule that suppresses it, or -1.
        """
        rows, ids = flows.rows, flow_ids(flows)
        src, dst = (addresses.to_text(rows[f"{e}_hi"], rows[f"{e}_lo"]) for e in ("src", "dst"))
        if (bare := rows["traits"] & HAS_ADDRESSES == 0).any():
            src[bare] = dst[bare] = b""
        endings = (rows["traits"] & (REQUEST_HALF | REPLY_HALF)) // REQUEST_HALF << len(MISSING)
        if self._flow_model:
            endings |= missing_bits(rows)
        choices = [
            (rows["proto"], self._protos),
            (self._home.directions(rows), self._directions),
            (decision.labels, self._labels),
            *self._advice(decision, rules),
            *([] if rules is None else [(rules, self._rules)]),
            (endings, self._endings),
        ]
        chosen = np.array([codes for codes, _ in choices], int)
        chosen += np.array([[first] for _, first in choices])

        strings = ESCAPED_BYTES * ids.itemsize + src.itemsize + dst.itemsize
        out = np.empty(len(rows) * (json_kernels.FIXED_BYTES + self._row_bytes + strings), np.uint8)
        end = json_kernels.write_verdicts(
            out,
            self._text,
            self._edges,
            rows,
            _bytes(ids),
            _bytes(src),
            _bytes(dst),
            np.ascontiguousarray(decision.confidence),
            np.ascontiguousarray(decision.probabilities),
            chosen,
        )
        return ids, out[:end].tobytes()
