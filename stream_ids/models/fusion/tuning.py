"""Tune each expert's membership and radius on labelled rows that no expert was trained on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from stream_ids.features.scaling import Columns
from stream_ids.models.decision import NORMAL
from stream_ids.models.fusion.expert import Expert
from stream_ids.models.fusion.fused import FusedModel, weigh
from stream_ids.models.fusion.mamdani import UNDECIDED, Membership
from stream_ids.models.fusion.scope import scope_of
from stream_ids.models.fusion.votes import Votes

# With rows of one side only, the best membership would be never, or always, to say yes.
MIN_ROWS_A_SIDE = 20
MAX_ROWS = 200_000
ROUNDS = 2
FALSE_ALARM_COST = 3  # in missed flows, as when a single model's threshold is set
# No middle is 1: an expert is not silenced, since it may know attacks that these rows lack.
MIDDLES = (0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.2, 0.9, 0.1, 0.95, 0.99, 0.999)
WIDTHS = (1.0, 1.1, 0.9, 1.25, 0.75, 0.5)
RADII = (1.0, 0.8, 1.25, 0.6, 1.6, 0.4)


class Tally(NamedTuple):
    false_alarms: int
    missed: int


class Tuned(NamedTuple):
    model: FusedModel
    normal_rows: int
    attack_rows: int
    before: Tally
    after: Tally
    untuned: list[str]  # the experts that had too few normal rows or too few attacks


@dataclass(frozen=True)
class _Trial:
    """The validation rows, scored once."""

    votes: Votes
    distances: np.ndarray  # (experts, rows)
    attack: np.ndarray

    def risk(self, experts: Iterable[Expert]) -> np.ndarray:
        radii, memberships = zip(*((e.scope.radius, e.membership) for e in experts), strict=True)
        inside = self.votes.has_fields & (self.distances <= np.array(radii, np.float32)[:, None])
        return weigh(self.votes._replace(inside=inside), memberships)[2]

    def wrong(self, experts: Iterable[Expert]) -> np.ndarray:
        return (self.risk(experts) > UNDECIDED) != self.attack

    def costs(self, experts: Iterable[Expert]) -> np.ndarray:
        return self.wrong(experts) * np.where(self.attack, 1, FALSE_ALARM_COST)

    def tally(self, experts: Iterable[Expert]) -> Tally:
        wrong = self.wrong(experts)
        return Tally(int(wrong[~self.attack].sum()), int(wrong[self.attack].sum()))


def tune(model: FusedModel, batches: Iterable[tuple[Columns, np.ndarray]]) -> Tuned:
    """`batches` are columns and class names."""
    trial, experts = _scored(model, batches), list(model.detectors)
    sides = [np.bincount(trial.attack[rows], minlength=2) for rows in trial.votes.has_fields]
    tunable = [place for place, side in enumerate(sides) if side.min() >= MIN_ROWS_A_SIDE]
    for place in tunable * ROUNDS:
        experts[place] = _with_fewer_errors(trial, experts, place)
    for place in tunable:
        experts[place] = _with_best_width(trial, experts, place)
    attacks = int(trial.attack.sum())
    provenance = model.provenance | {"validation_rows": len(trial.attack)}
    return Tuned(
        FusedModel.of(experts, provenance),
        len(trial.attack) - attacks,
        attacks,
        trial.tally(model.detectors),
        trial.tally(experts),
        [expert.name for place, expert in enumerate(experts) if place not in tunable],
    )


def _scored(model: FusedModel, batches: Iterable[tuple[Columns, np.ndarray]]) -> _Trial:
    """Of an even sample, where there are more than `MAX_ROWS`."""
    count, rng, bar = len(model.detectors), np.random.default_rng(0), 1.0
    table = np.empty((2 * count + 2, 0))
    for columns, classes in batches:
        lots = rng.random(len(classes))
        rows = np.flatnonzero(lots <= bar)
        x = model.encode({name: values[rows] for name, values in columns.items()})
        distances = np.zeros((count, len(rows)))
        for found, expert in zip(distances, model.detectors, strict=True):
            own = x[expert.start] == 0
            found[own] = expert.scope.distances(x[expert.features][:, own])
        part = np.vstack([model.score(x), distances, classes[rows] != NORMAL, lots[rows]])
        table = np.hstack([table, part[:, np.isfinite(part).all(axis=0)]])
        if table.shape[1] > MAX_ROWS:
            bar = np.partition(table[-1], MAX_ROWS - 1)[MAX_ROWS - 1]
            table = table[:, table[-1] <= bar]
    return _Trial(Votes.read(table[:count]), table[count:-2].astype(np.float32), table[-2] > 0)


def _with_fewer_errors(trial: _Trial, experts: list[Expert], place: int) -> Expert:
    """Milder settings are tried first, and give way only to a gain that is not chance."""
    best, others = experts[place], list(experts)
    usual, costs = scope_of(best.model.summary).radius, trial.costs(experts)
    for middle, scale in product(MIDDLES, RADII):
        scope = replace(best.scope, radius=round(usual * scale, 4))
        others[place] = replace(best, scope=scope, membership=_ramp(middle, 1))
        gains = costs - trial.costs(others)
        # A paired test, at two standard deviations.
        if gains.sum() > 2 * np.sqrt(gains @ gains):
            best, costs = others[place], costs - gains
    return best


def _with_best_width(trial: _Trial, experts: list[Expert], place: int) -> Expert:
    """The width changes no verdict. It is chosen to bring the risk nearest to the truth."""

    def brier_score(expert: Expert) -> float:
        risk = trial.risk([*experts[:place], expert, *experts[place + 1 :]])
        return float(((risk - trial.attack) ** 2).mean())

    middle = experts[place].membership.middle
    ramps = (replace(experts[place], membership=_ramp(middle, width)) for width in WIDTHS)
    return min(ramps, key=brier_score)


def _ramp(middle: float, width: float) -> Membership:
    """At a width of 1, the widest that still reaches both 0 and 1."""
    half = width * min(middle, 1 - middle)
    return Membership(round(middle - half, 6), round(middle + half, 6))
