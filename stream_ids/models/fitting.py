"""Layer two: fit one ELM, for one class against the rest."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from stream_ids.models.detector import device_margin
from stream_ids.models.device import CPU, Device
from stream_ids.models.equations import NormalEquations
from stream_ids.models.layer import HiddenLayer

NEWTON_STEPS = 3
FINAL_STEPS = 12


class Elm(NamedTuple):
    layer: HiddenLayer
    beta: np.ndarray
    equations: NormalEquations


@dataclass(frozen=True, eq=False)
class Problem:
    x: np.ndarray  # float32 (features, rows)
    targets: np.ndarray  # +1 or -1
    weights: np.ndarray  # 0 leaves a row out
    c: float
    device: Device

    def without(self, rows: np.ndarray) -> Self:
        return replace(self, weights=np.where(rows, 0, self.weights))

    def margins(self, layer: HiddenLayer, beta: np.ndarray) -> np.ndarray:
        if self.device is CPU:
            return layer.fused_margin(self.x, beta)
        xp = self.device.xp
        return device_margin(layer.moved(xp), xp.asarray(beta), self.x, self.device)

    def slack(self, layer: HiddenLayer, beta: np.ndarray) -> np.ndarray:
        """How far each row is inside the margin."""
        return 1 - self.targets * self.margins(layer, beta)

    def add(self, to: NormalEquations, layer: HiddenLayer, rows: np.ndarray) -> NormalEquations:
        chosen = np.flatnonzero(rows)
        return to.plus(layer, self.x, self.targets, self.weights, self.device, chosen)


def least_squares(problem: Problem, layer: HiddenLayer) -> Elm:
    """The classic ridge solution."""
    equations = problem.add(
        NormalEquations.ridge(len(layer), problem.c), layer, problem.weights > 0
    )
    return Elm(layer, equations.solve(), equations)


def squared_hinge(
    problem: Problem, layer: HiddenLayer, beta: np.ndarray, slack: np.ndarray, steps: int
) -> Elm:
    """The ridge solution over only the rows that are inside the margin, by Newton's method.

    Least squares spends most neurons on pulling easy rows back to exactly +1 or -1. Leaving those
    rows out spends them on the boundary, and makes each solution far cheaper. `slack` is `beta`'s.
    """
    empty = NormalEquations.ridge(len(layer), problem.c)
    equations, counted = empty, np.zeros(len(problem.targets), bool)
    for _ in range(steps):
        inside = (slack > 0) & (problem.weights > 0)
        if (inside == counted).all():
            break
        if (inside != counted).sum() < inside.sum():
            gone = problem.add(empty, layer, counted & ~inside)
            kept = NormalEquations(
                equations.matrix - gone.matrix + empty.matrix, equations.moment - gone.moment
            )
            equations = problem.add(kept, layer, inside & ~counted)
        else:
            equations = problem.add(empty, layer, inside)
        counted = inside
        direction = equations.solve() - beta
        gain = problem.targets * problem.margins(layer, direction)
        length = _step_length(problem, slack, gain, beta, direction)
        beta, slack = beta + length * direction, slack - length * gain
    return Elm(layer, beta, equations)


def _step_length(
    problem: Problem, slack: np.ndarray, gain: np.ndarray, beta: np.ndarray, direction: np.ndarray
) -> float:
    """Where the loss is lowest along the step. Full steps can cycle."""
    rows = np.flatnonzero((slack > 0) | (slack > gain))
    slack, gain = slack[rows], gain[rows]
    pull = problem.weights[rows] * gain
    low, high = 0.0, 1.0
    for _ in range(10):
        length = (low + high) / 2
        ridge = (beta + length * direction) @ direction / problem.c
        if ridge > pull @ np.maximum(slack - length * gain, 0):
            high = length
        else:
            low = length
    return high
