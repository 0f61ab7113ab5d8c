"""Ways to draw a hidden layer. None of its weights is ever trained."""

import numpy as np

from stream_ids.models.kernels import SPARSE_FAN_IN
from stream_ids.models.layer import HiddenLayer

MAX_RIVALS = 32
MIN_DISTANCE = 0.004  # Bounds the weights, and with them float32's rounding error.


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
    return HiddenLayer(mask, taps.astype(np.uint32), weights, bias, activation)
