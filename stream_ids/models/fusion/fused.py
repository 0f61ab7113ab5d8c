"""Several models that answer as one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stream_ids.errors import ModelError
from stream_ids.features.scaling import Columns
from stream_ids.flows.tables.shapes import Shapes, flag
from stream_ids.models.decision import NORMAL, Decision, Fusion
from stream_ids.models.ensemble import Ensemble
from stream_ids.models.fusion import mamdani
from stream_ids.models.fusion.expert import Expert
from stream_ids.models.fusion.mamdani import UNDECIDED
from stream_ids.models.fusion.votes import Votes
from stream_ids.models.manifest import ExpertEntry, FusedManifest, seal
from stream_ids.models.model import Model, are_flow_features

MAX_EXPERTS = 16
# Where every expert abstains their opinions are all there is, and move the risk this much as far.
HEARSAY = np.float32(0.2)


@dataclass(frozen=True, eq=False)
class FusedModel(Model):
    detectors: tuple[Expert, ...]
    fused = True

    @classmethod
    def of(cls, experts: Iterable[Expert], provenance: dict[str, Any]) -> Self:
        placed: list[Expert] = []
        for expert in experts:
            placed.append(replace(expert, start=placed[-1].features.stop if placed else 0))
        _check(placed)
        attacks = {name for expert in placed for name in expert.model.classes[1:]}
        return cls((NORMAL, *sorted(attacks)), tuple(placed), provenance)

    @property
    def experts(self) -> Mapping[str, Ensemble]:
        return {expert.name: expert.model for expert in self.detectors}

    @property
    def finds_novelty(self) -> bool:
        return any(model.finds_novelty for model in self.experts.values())

    @cached_property
    def inputs(self) -> dict[str, str]:
        each = [model.inputs for model in self.experts.values()]
        pairs = [pair for inputs in each for pair in inputs.items()]
        kinds = dict(sorted(pairs, key=lambda pair: pair[1] != "number"))
        if are_flow_features(kinds) or all(inputs == kinds for inputs in each):
            return kinds
        return Shapes(kinds, each)

    @cached_property
    def _flags(self) -> list[str]:
        return [flag(model.inputs) for model in self.experts.values()]

    def encode(self, columns: Columns) -> np.ndarray:
        """An expert abstains on every row if one of its columns is not in `columns`."""
        absent = [[n for n in each.model.inputs if n not in columns] for each in self.detectors]
        if all(absent):
            nearest = min(absent, key=len)
            missing = ", ".join(nearest)
            raise ModelError(f"the nearest expert needs columns that are missing: {missing}")
        rows = len(next(iter(columns.values())))
        x = np.zeros((self.detectors[-1].features.stop, rows), np.float32)
        for expert, names, lacks in zip(self.detectors, absent, self._flags, strict=True):
            x[expert.start] = 1 if names else columns.get(lacks, 0) == 1
            if not x[expert.start].all():
                x[expert.features] = expert.model.encode(columns)
        return x

    def decide(self, scores: np.ndarray, novelty: bool = True) -> Decision:
        votes = Votes.read(self._checked(scores), novelty)
        heard, yes, risk = weigh(votes, [expert.membership for expert in self.detectors])
        places = np.array(
            [own[given] for own, given in zip(self._places, votes.attack_class, strict=True)]
        )
        rows = np.arange(len(risk))
        probabilities, total = np.zeros((len(self.classes), len(risk)), np.float32), 0 * risk
        # Each voter gives its part of the risk to its likeliest attack class.
        for place, part in zip(places, heard * (yes + np.float32(1e-6)), strict=True):
            probabilities[place, rows] += part
            total += part
        probabilities *= risk / total.clip(min=1e-6)
        probabilities[0] = 1 - risk

        named = yes * ~votes.novel
        best = places[named.argmax(axis=0), rows]
        attack, known = risk > UNDECIDED, named.max(axis=0) > UNDECIDED
        labels = np.where(known, best, len(self.classes)) * attack
        confidence = np.where(attack & ~known, risk, probabilities[best * attack, rows])
        fusion = Fusion(risk, votes.inside.sum(axis=0), votes.belief.max(axis=0) > UNDECIDED)
        return Decision(labels.astype(np.int32), confidence, probabilities, fusion)

    @cached_property
    def _places(self) -> list[np.ndarray]:
        """For each expert, where its classes are among the fused ones."""
        return [
            np.array([self.classes.index(name) for name in model.classes])
            for model in self.experts.values()
        ]

    def contributions(self, name: str, row: np.ndarray, baseline: np.ndarray) -> dict[str, float]:
        """Those of the expert that speaks most for the label."""
        votes = Votes.read(self.score(np.ascontiguousarray(row[:, None])))
        _, yes, _ = weigh(votes, [expert.membership for expert in self.detectors])
        says = [
            (name == each.model.labels[-1 if novel else place], strength)
            for each, novel, place, strength in zip(
                self.detectors, votes.novel[:, 0], votes.attack_class[:, 0], yes[:, 0], strict=True
            )
        ]
        expert = self.detectors[says.index(max(says))]
        parts = expert.model.contributions(name, row[expert.features], baseline[expert.features])
        return parts | {other: 0.0 for other in self.inputs if other not in parts}

    def packed(self) -> tuple[FusedManifest, bytes]:
        entries, tensors = [], {}
        for index, expert in enumerate(self.detectors):
            own, weights = expert.model.packed()
            tensors[f"expert.{index}.weights"] = np.frombuffer(weights, np.uint8)
            tensors[f"expert.{index}.centres"] = expert.scope.centres
            entries.append(ExpertEntry(expert.name, expert.membership, expert.scope.radius, own))
        classes, provenance = list(self.classes), self.provenance
        return seal(FusedManifest, tensors, classes=classes, provenance=provenance, experts=entries)

    def description(self) -> dict[str, Any]:
        experts = {
            each.name: each.model.description()
            | {"membership": vars(each.membership), "radius": each.scope.radius}
            for each in self.detectors
        }
        return super().description() | {"experts": experts}


def weigh(
    votes: Votes, memberships: Sequence[mamdani.Membership]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which experts are heard on each row, how far each says yes, and the risk."""
    voted = votes.inside.any(axis=0)
    heard = votes.inside | (votes.has_fields & ~voted)
    yes = heard * np.array([m.yes(b) for m, b in zip(memberships, votes.belief, strict=True)])
    risk = mamdani.risk(yes)
    hearsay = UNDECIDED + HEARSAY * (risk - UNDECIDED) * heard.any(axis=0)
    return heard, yes, np.where(voted, risk, hearsay)


def _check(experts: Sequence[Expert]) -> None:
    if not 2 <= len(experts) <= MAX_EXPERTS:
        raise ModelError(f"fusion takes 2 to {MAX_EXPERTS} different models, not {len(experts)}")
    if len({expert.name for expert in experts}) < len(experts):
        raise ModelError("two experts have the same name")
    by_kind = {are_flow_features(expert.model.inputs): expert.name for expert in experts}
    if len(by_kind) > 1:
        raise ModelError(
            f"{by_kind[True]} reads flow records and {by_kind[False]} a table's own columns; "
            "fuse flow models with flow models, and table models with table models"
        )
    seen: dict[str, tuple[str, str]] = {}
    for expert in experts:
        for column, kind in expert.model.inputs.items():
            other_kind, other = seen.setdefault(column, (kind, expert.name))
            if kind != other_kind:
                raise ModelError(
                    f"the column {column} is a {other_kind} to {other} and a {kind} to "
                    f"{expert.name}; train them alike, with --category or --drop"
                )
