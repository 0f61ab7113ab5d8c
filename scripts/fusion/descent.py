"""The paper's gradient fine-tuning (its equations 11 to 13), to measure what it would add."""

from dataclasses import replace

import numpy as np

from stream_ids.models.deep import DeepLayer
from stream_ids.models.fitting import Problem

EPOCHS, BATCH = 3, 256


def fine_tuned(layer: DeepLayer, beta: np.ndarray, problem: Problem, rate: float) -> DeepLayer:
    """The hidden weights after descent on the squared error. For the activation `softlim`."""
    rng, count = np.random.default_rng(0), len(problem.targets)
    for _ in range(EPOCHS):
        for rows in np.array_split(rng.permutation(count), count // BATCH):
            weights, bias = _slopes(layer, beta, problem.x.take(rows, 1), problem.targets[rows])
            layer = replace(
                layer, weights=layer.weights - rate * weights, bias=layer.bias - rate * bias
            )
    return layer


def _slopes(
    layer: DeepLayer, beta: np.ndarray, x: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    inputs = layer.lifted(x)
    hidden = layer.flat.outputs(inputs)
    moving = np.abs(hidden[:-1]) < 1
    deltas = beta[:-1, None] * (beta @ hidden - targets) * moving
    dense = np.zeros((len(layer), len(inputs)), np.float32)
    np.add.at(dense, (np.c_[: len(layer)], layer.taps), layer.weights)
    for neurons, places in reversed(layer.passed_on()):
        deltas[neurons] += dense[:, places].T @ deltas * moving[neurons]
    slopes = np.take_along_axis(deltas @ inputs.T, layer.taps.astype(int), axis=1)
    return slopes / len(targets), deltas.mean(axis=1)
