"""The labels and weights with which vetted traffic is learnt."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from stream_ids.models.ensemble import Ensemble
from stream_ids.models.update import learn
from stream_ids.pipeline.calibration.facts import by_row
from stream_ids.pipeline.calibration.vetting import PROBING, STRANGER

ROUNDS = 3
MAX_ROWS = 50_000
MAX_PROBES = 5000
MAX_GROUP_WEIGHT = 2000
# Of a row that the model gets wrong, against a training row's 1.
MISTAKE_WEIGHT = 20


@dataclass(frozen=True)
class Lesson:
    model: Ensemble
    x: np.ndarray
    attacks: np.ndarray  # each row's class if it is an attack, as a place in the classes, or 0
    weights: np.ndarray
    probes: np.ndarray  # rows that the model missed, to learn as scans
    accused: np.ndarray  # rows that were flagged and set aside, and have to stay flagged

    @classmethod
    def of(cls, model: Ensemble, x: np.ndarray, verdicts: np.ndarray, groups: pl.DataFrame) -> Self:
        against, aside, size = pl.col("against"), pl.col("aside"), pl.col("row").list.len()
        scan = model.classes.index("scan") if "scan" in model.classes else 0
        probing = by_row(groups, against.eq_missing(PROBING) & pl.col("unsolicited"))
        named = (verdicts > 0) & (verdicts < len(model.classes))
        attacks = np.where(named, verdicts, scan * probing)
        intruding = aside.eq_missing(STRANGER) & ~pl.col("public")
        accused = (verdicts > 0) & (attacks > 0) & by_row(groups, against.is_not_null() | intruding)
        probes = probing & ~named & (attacks > 0)

        weights = np.minimum(1, MAX_GROUP_WEIGHT / by_row(groups, size))
        weights[(verdicts > 0) | probes] *= MISTAKE_WEIGHT
        return cls(model, x, attacks, weights, np.flatnonzero(probes), np.flatnonzero(accused))

    def learn(self, normal: np.ndarray) -> Ensemble:
        """Learn these rows as normal, without losing sight of the attacks beside them."""
        if not len(normal):
            return self.model
        normal, taught = self._some(normal, MAX_ROWS), self._some(self.probes, MAX_PROBES)
        accused = self._some(self.accused, MAX_ROWS)
        watched = self.x.take(accused, axis=1)
        for _ in range(ROUNDS):
            rows, y = np.r_[normal, taught], np.r_[np.zeros(len(normal), int), self.attacks[taught]]
            labels = np.array(self.model.classes)[y]
            learnt = learn(self.model, self.x.take(rows, axis=1), labels, self.weights[rows])
            # Only those that slipped are taught. Teaching all would spread a false alarm.
            lost = np.setdiff1d(accused[learnt.decide(learnt.score(watched)).labels == 0], taught)
            if not len(lost):
                break
            taught = np.r_[taught, lost]
        return learnt

    def _some(self, rows: np.ndarray, most: int) -> np.ndarray:
        lots = np.random.default_rng(0).exponential(size=len(rows)) / self.weights[rows]
        return rows[np.argsort(lots)[:most]]
