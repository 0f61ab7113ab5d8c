"""What follows scoring, for `scan` and the worker alike: rules, verdict lines and evidence."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stream_ids.alerts.direction import Home
from stream_ids.alerts.evidence import Evidence, gather
from stream_ids.alerts.rules import RuleSet
from stream_ids.alerts.verdicts import VerdictWriter
from stream_ids.models.model import Model, are_flow_features
from stream_ids.pipeline.score import Judged


@dataclass(frozen=True, slots=True)
class Triaged:
    judged: Judged
    hits: dict[str, int]  # suppressed verdicts, by the rule's name
    evidence: Evidence | None  # None if no attack is left
    _writer: VerdictWriter
    _matched: np.ndarray | None

    def lines(self) -> tuple[np.ndarray, bytes]:
        """Each flow's id, and the verdicts, each followed by a newline."""
        return self._writer.lines(self.judged.flows, self.judged.decision, self._matched)


class Triage:
    """`rules` gives the rules in force, and the same object for as long as they are unchanged."""

    def __init__(self, model: Model, home: Home, rules: Callable[[], RuleSet]) -> None:
        self._model, self._home, self._current_rules = model, home, rules
        self._adopt(rules())

    def _adopt(self, rules: RuleSet) -> None:
        self._rules, self._names = rules, [rule.name for rule in rules.rules]
        flow_model = are_flow_features(self._model.inputs)
        self._writer = VerdictWriter(self._model, self._home, flow_model, self._names)

    def __call__(self, judged: Judged) -> Triaged:
        if (rules := self._current_rules()) is not self._rules:
            self._adopt(rules)
        flows, decision = judged.flows, judged.decision
        attacks = np.flatnonzero(decision.labels)
        hits: dict[str, int] = {}
        matched = evidence = None
        if len(attacks) and rules.rules:
            matched = rules.match(flows.rows, decision.labels, self._model.labels, time.time())
            counts = np.bincount(matched[matched >= 0])
            for rule in np.flatnonzero(counts).tolist():
                hits[self._names[rule]] = hits.get(self._names[rule], 0) + int(counts[rule])
            attacks = attacks[matched[attacks] < 0]
        if len(attacks):
            directions = self._home.directions(flows.rows)
            evidence = gather(self._model, flows, decision, directions, attacks)
        return Triaged(judged, hits, evidence, self._writer, matched)
