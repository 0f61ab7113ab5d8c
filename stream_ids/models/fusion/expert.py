"""One model among those that are fused. In the worker each is a Faust agent."""

from dataclasses import dataclass

import numpy as np

from stream_ids.models.ensemble import Ensemble
from stream_ids.models.fusion.mamdani import Membership
from stream_ids.models.fusion.scope import Scope
from stream_ids.models.fusion.votes import cast


@dataclass(frozen=True, eq=False)
class Expert:
    """Row `start` of the matrix is 1 where a record lacks its fields. Its features follow."""

    name: str
    model: Ensemble
    scope: Scope
    membership: Membership
    start: int = 0

    @property
    def features(self) -> slice:
        return slice(self.start + 1, self.start + 1 + len(self.model.scaler.sources))

    def score(self, x: np.ndarray) -> np.ndarray:
        """float32 (rows,), as `votes` describes."""
        votes, rows = np.zeros(x.shape[1], np.float32), np.flatnonzero(x[self.start] == 0)
        if len(rows):
            own = x[self.features] if len(rows) == len(votes) else x[self.features].take(rows, 1)
            scores = self.model.score(own)
            sound = np.isfinite(scores).all(axis=0)
            decision = self.model.decide(np.where(sound, scores, 0))
            found = cast(decision, self.model.thresholds, self.scope.holds(own))
            votes[rows] = np.where(sound, found, np.nan)
        return votes
