"""Ways to draw a hidden layer. None of its weights is ever trained."""

import numpy as np

from stream_ids.models.kernels import SPARSE_FAN_IN
from stream_ids.models.layer import HiddenLayer

MAX_RIVALS = 32
GATED_SHARE = 0.7
MIN_DISTANCE = 0.0005  # Bounds the weights, and with them float32's rounding error.


def random_layer(
    mask: np.ndarray, neurons: int, activation: str, rng: np.random.Generator
) -> HiddenLayer:
    """The classic ELM: every neuron reads the whole mask, with weights uniform in [-1, 1]."""
    taps = np.tile(np.arange(len(mask), dtype=np.uint32), (neurons, 1))
    weights = rng.uniform(-1, 1, taps.shape).astype(np.float32)
    bias = rng.uniform(-1, 1, neurons).astype(np.float32)
    return HiddenLayer(mask, taps, weights, bias, activation)


def layer_from_pairs(
    x: np.ndarray,
    mask: np.ndarray,
    anchors: np.ndarray,
    rivals: np.ndarray,
    activation: str,
    rng: np.random.Generator,
) -> HiddenLayer:
    """One neuron per anchor row, which maps it to +1 and a near rival row to -1.

    `rivals` is (anchors, MAX_RIVALS). The neuron reads up to three features in which they differ.
    """
    count = len(anchors)
    table = np.ascontiguousarray(x[mask].T)
    gaps = table[rivals] - table[anchors][:, None]
    distances = np.einsum("arf,arf->ar", gaps, gaps)
    # Looking among few rivals gives broad neurons, and among many, sharp ones at the boundary.
    considered = np.arange(MAX_RIVALS) < (MAX_RIVALS ** rng.random((count, 1)))
    nearest = np.where(considered & (distances > 0), distances, np.inf).argmin(axis=1)
    difference = -gaps[np.arange(count), nearest]

    lots = np.abs(difference) ** 0.5 / rng.exponential(size=difference.shape)
    taps = np.argsort(-lots, axis=1, kind="stable")[:, np.arange(SPARSE_FAN_IN) % len(mask)]
    fan_in = np.minimum(rng.choice([1, 2, 3, 3], (count, 1)), len(mask))
    step = np.take_along_axis(difference, taps, axis=1) * (np.arange(SPARSE_FAN_IN) < fan_in)
    weights = 2 * step / np.maximum((step * step).sum(axis=1, keepdims=True), MIN_DISTANCE**2)
    middle = np.take_along_axis(table[anchors], taps, axis=1) - step / 2
    bias = -(weights * middle).sum(axis=1)
    layer = HiddenLayer(mask, taps.astype(np.uint32), weights, bias, activation)
    _add_gates(layer, table, anchors, rng)
    return layer


def _add_gates(
    layer: HiddenLayer, table: np.ndarray, anchors: np.ndarray, rng: np.random.Generator
) -> None:
    """Spend unused inputs on conditions, such as "only if the protocol is UDP".

    A gate reads a feature in which the anchor is at 0 or 1, and pulls the neuron to -1 elsewhere.
    """
    values, neurons = table[anchors], np.arange(len(anchors))
    rarity = (values == 0) * (table != 0).mean(axis=0) + (values == 1) * (table != 1).mean(axis=0)
    lots = rarity / rng.exponential(size=values.shape)
    strength = 2 + 2 * np.abs(layer.weights).sum(axis=1)
    gates = np.argsort(-lots, axis=1, kind="stable").T
    for place, gate in zip(range(SPARSE_FAN_IN - 1, 0, -1), gates, strict=False):
        free = (layer.weights[:, place] == 0) & (lots[neurons, gate] > 0)
        used = np.flatnonzero(free & (rng.random(len(neurons)) < GATED_SHARE))
        level = values[used, gate[used]]
        layer.taps[used, place] = gate[used]
        layer.weights[used, place] = (2 * level - 1) * strength[used]
        layer.bias[used] -= level * strength[used]
