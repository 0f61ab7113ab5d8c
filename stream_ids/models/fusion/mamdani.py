"""The fuzzy system: from the experts' beliefs in an attack to one risk.

There is a rule for each combination of "no" and "yes", eight for three experts. Its conclusion is
"no" if every expert says no, else "yes". AND and implication take the minimum, aggregation the
maximum, and the risk is the centroid.
"""

from dataclasses import dataclass

import numpy as np

from stream_ids.errors import ModelError

UNDECIDED = np.float32(0.5)


@dataclass(frozen=True)
class Membership:
    """An expert's "yes" rises from 0 at the belief `low` to 1 at `high`; "no" is its complement."""

    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        if not (self.low >= -1 and self.low + 1e-6 <= self.high <= 2):
            raise ModelError(f"a membership must rise between beliefs of -1 and 2, unlike {self}")

    @property
    def middle(self) -> float:
        """The belief above which the expert alone makes the verdict an attack."""
        return (self.low + self.high) / 2

    def yes(self, belief: np.ndarray) -> np.ndarray:
        rise = (belief - np.float32(self.middle)) / np.float32(self.high - self.low)
        return np.clip(rise + UNDECIDED, 0, 1)


def risk(yes: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each column of `yes`, which is (experts, rows).

    An expert that abstains is given as 0, which is the same as leaving it out of every rule.
    """
    no = 1 - yes
    all_say_no = no.min(axis=0)
    # The strongest of the other 2^N - 1 rules takes "yes" from the expert that says it most, and
    # from each of the others whichever it says more.
    some_say_yes = np.minimum(yes.max(axis=0), np.maximum(yes, no).min(axis=0))
    # The output sets are equal triangles that peak at 0 and 1 and meet at 0.5. They stay symmetric
    # when clipped, so the centroid is the second one's share of their area.
    return _area(some_say_yes) / (_area(some_say_yes) + _area(all_say_no))


def _area(height: np.ndarray) -> np.ndarray:
    return height * (2 - height)
