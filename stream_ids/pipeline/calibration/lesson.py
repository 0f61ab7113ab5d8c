"""The labels and weights with which vetted traffic is learnt."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from stream_ids.models.model import Model
from stream_ids.models.update import learn
from stream_ids.pipeline.calibration.facts import by_row
from stream_ids.pipeline.calibration.vetting import PROBING

SCAN = "scan"
MAX_ROWS = 50_000
MAX_PROBES = 5000
MAX_GROUP_WEIGHT = 2000
# Of a row that the model gets wrong, against a training row's 1.
MISTAKE_WEIGHT = 20
# Less for a missed probe, because a false alarm costs more.
PROBE_WEIGHT = 5


@dataclass(frozen=True)
class Lesson:
    model: Model
    x: np.ndarray
    verdicts: np.ndarray
    weights: np.ndarray
    probes: np.ndarray  # rows to learn as scans
    accused: np.ndarray  # rows that the model named an attack, and whose behaviour agrees

    @classmethod
    def of(cls, model: Model, x: np.ndarray, verdicts: np.ndarray, groups: pl.DataFrame) -> Self:
        against, size = pl.col("against"), pl.col("row").list.len()
        weights = np.minimum(1, MAX_GROUP_WEIGHT / by_row(groups, size))
        weights[(verdicts > 0) & by_row(groups, pl.col("aside").is_null())] *= MISTAKE_WEIGHT
        named = (verdicts > 0) & (verdicts < len(model.classes))
        accused = np.flatnonzero(named & by_row(groups, against.is_not_null()))
        probing = by_row(groups, against.eq_missing(PROBING) & pl.col("unsolicited"))
        probes = np.flatnonzero(probing & ~named & (SCAN in model.classes))
        weights[probes] *= PROBE_WEIGHT
        return cls(model, x, verdicts, weights, probes, accused)

    def learn(self, normal: np.ndarray) -> Model:
        """Learn these rows as normal, without losing sight of the attacks beside them."""
        if not len(normal):
            return self.model
        rows = np.r_[self._some(normal, MAX_ROWS), self._some(self.probes, MAX_PROBES)]
        labels = np.where(np.isin(rows, self.probes), SCAN, "normal")
        learnt = learn(self.model, self.x.take(rows, axis=1), labels, self.weights[rows])
        # Only those that slipped are taught again. Teaching all would spread a false alarm.
        x = self.x.take(accused := self._some(self.accused, MAX_ROWS), axis=1)
        lost = accused[learnt.decide(learnt.score(x)).labels == 0]
        if not len(lost):
            return learnt
        labels = np.r_[labels, np.array(self.model.classes)[self.verdicts[lost]]]
        weights = np.r_[self.weights[rows], MISTAKE_WEIGHT * self.weights[lost]]
        return learn(self.model, self.x.take(np.r_[rows, lost], axis=1), labels, weights)

    def _some(self, rows: np.ndarray, most: int) -> np.ndarray:
        lots = np.random.default_rng(0).exponential(size=len(rows)) / self.weights[rows]
        return rows[np.argsort(lots)[:most]]
