"""Grow a hidden layer in rounds, each from the rows that the ELM still gets wrong."""

import numpy as np

from stream_ids.models.fitting import NEWTON_STEPS, Elm, Problem, squared_hinge
from stream_ids.models.layer import HiddenLayer
from stream_ids.models.neurons import MAX_RIVALS, layer_from_pairs

CANDIDATES = 512
SAMPLE_ROWS = 3000
FIRST_ROUND = 16
MAX_ROUND = 64


def grow(
    problem: Problem,
    mask: np.ndarray,
    activation: str,
    neurons: int,
    rng: np.random.Generator,
    elm: Elm | None = None,
) -> Elm:
    """An ELM of this many neurons, starting from `elm` if given."""
    while elm is None or len(elm.layer) < neurons:
        width = len(elm.layer) if elm else 0
        count = min(max(width, FIRST_ROUND), max(MAX_ROUND, neurons // 8), neurons - width)
        slack = problem.slack(elm.layer, elm.beta) if elm else np.ones_like(problem.targets)
        rows, weights = _sample(problem, slack.astype(np.float64), rng)
        x, targets, error = problem.x.take(rows, axis=1), problem.targets[rows], slack[rows].clip(0)
        anchors, rivals = _pairs(targets, weights * (error + 1e-3), max(CANDIDATES, 2 * count), rng)
        candidates = layer_from_pairs(x, mask, anchors, rivals, activation, rng)
        layer = elm.layer.joined(candidates) if elm else candidates
        chosen = _most_useful(problem, layer, width, count, x, targets * error, weights)
        beta = np.insert(elm.beta, width, np.zeros(count)) if elm else np.zeros(count + 1, "f4")
        elm = squared_hinge(problem, layer.take(np.r_[:width, chosen]), beta, slack, NEWTON_STEPS)
    return elm


def _sample(
    problem: Problem, slack: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of both sides, mostly near the boundary, weighted to stand for all that are."""
    nearness = np.clip(1 + 4 * slack, 0.002, 1)
    mass = problem.weights * nearness
    rows, weights = [], []
    for side in (1, -1):
        members = np.flatnonzero((problem.targets == side) & (mass > 0))
        need = mass[members] * (1 + 3 * slack[members].clip(0))
        # Priority sampling: an unbiased sample of fixed size, with no row twice.
        priority = need / (1 - rng.random(len(members)))
        size = SAMPLE_ROWS // 2
        bar = np.partition(priority, -size)[-size] if len(members) > size else 0
        kept = priority > bar
        rows.append(members[kept])
        weights.append(mass[members[kept]] * np.maximum(1, bar / need[kept]))
    return np.concatenate(rows), np.concatenate(weights)


def _pairs(
    targets: np.ndarray, need: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Anchors by how much they need a neuron, and rivals from the other side."""
    anchors = rng.choice(len(targets), count, p=need / need.sum())
    positive, negative = (
        rng.choice(np.flatnonzero(targets == side), (count, MAX_RIVALS)) for side in (1, -1)
    )
    return anchors, np.where(targets[anchors, None] > 0, negative, positive)


def _most_useful(
    problem: Problem,
    layer: HiddenLayer,
    width: int,
    count: int,
    x: np.ndarray,
    residual: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Greedily, the `count` neurons after the first `width` that most reduce the squared error."""
    device, xp = problem.device, problem.device.xp
    root = np.sqrt(weights).astype(np.float32)
    hidden = layer.moved(xp).outputs(xp.asarray(x), xp)
    hidden *= xp.asarray(root)
    gram = device.to_host(hidden @ hidden.T).astype(np.float64)
    pull = device.to_host(hidden @ xp.asarray(root * residual.astype(np.float32)))
    # The second term covers the rounding of a float32 product.
    gram[np.diag_indices_from(gram)] += 1 / problem.c + 1e-5 * gram.diagonal()

    old, new = np.r_[:width, len(layer)], slice(width, len(layer))
    explained = np.linalg.solve(gram[np.ix_(old, old)], gram[old, new])
    gram, pull = gram[new, new] - gram[old, new].T @ explained, pull[new] - pull[old] @ explained
    energy = gram.diagonal().copy()
    basis = np.zeros((count, len(pull)))
    chosen: list[int] = []
    for step in range(count):
        energy = np.maximum(energy, 1 / problem.c)
        benefit = pull * pull / energy
        benefit[chosen] = -1
        best = int(benefit.argmax())
        chosen.append(best)
        norm = np.sqrt(energy[best])
        basis[step] = (gram[best] - basis[:step, best] @ basis[:step]) / norm
        pull -= basis[step] * (pull[best] / norm)
        energy -= basis[step] ** 2
    return width + np.array(chosen)
