"""An expert's vote on a row, as the one float32 that travels from its agent to the aggregator.

The number is whole, and exact in a float32: 16 bits of belief, 6 for the expert's likeliest attack
class, and one for novelty. It is negative where the row lies outside the expert's data, and 0
where the row lacks its fields.
"""

from typing import NamedTuple, Self

import numpy as np

from stream_ids.models.decision import Decision, Thresholds

_CLASS_SHIFT, _NOVEL_SHIFT = 16, 22
_FULL = (1 << _CLASS_SHIFT) - 1
# Novelty has no probability to offer, so it is always a moderate yes.
NOVEL_BELIEF = np.float32(0.75)


def cast(decision: Decision, thresholds: Thresholds, inside: np.ndarray) -> np.ndarray:
    """The belief is the expert's probability of attack, scaled so that its threshold is at 0.5."""
    normal, attacks = decision.probabilities[0], decision.probabilities[1:]
    against = attacks.max(axis=0) * np.float32(1 / thresholds.attack - 1)
    belief = np.rint(_FULL * against / (against + normal)).astype(np.int32)
    novel = decision.labels == len(decision.probabilities)
    # Rounding must not overturn the expert's own verdict.
    named = (decision.labels > 0) & ~novel
    belief = np.where(named, belief.clip(min=_FULL // 2 + 1), belief.clip(max=_FULL // 2))
    code = belief | (attacks.argmax(axis=0) + 1) << _CLASS_SHIFT | novel << _NOVEL_SHIFT
    return np.where(inside, code, -code).astype(np.float32)


class Votes(NamedTuple):
    """Each array is (experts, rows)."""

    has_fields: np.ndarray
    inside: np.ndarray
    belief: np.ndarray
    attack_class: np.ndarray  # a place in the expert's own classes
    novel: np.ndarray

    @classmethod
    def read(cls, scores: np.ndarray, novelty: bool = True) -> Self:
        code = np.abs(scores).astype(np.int32)
        novel = (code >= 1 << _NOVEL_SHIFT) & novelty
        belief = np.where(novel, NOVEL_BELIEF, (code & _FULL).astype(np.float32) / _FULL)
        attack_class = (code & (1 << _NOVEL_SHIFT) - 1) >> _CLASS_SHIFT
        return cls(code > 0, scores > 0, belief, attack_class, novel)
