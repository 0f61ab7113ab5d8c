"""An ELM's score in one compiled pass, with rows in the inner loop.

Rows go through in whole tiles and nothing is compiled with fast-math, so a row's score is the
same to the bit in any block and at any place in it.
"""

import numpy as np
from numba import njit

TILE = 128
SPARSE_FAN_IN = 3
CLIP, HARDLIM, SOFTPLUS, SIGMOID, TANH, MULTIQUADRIC = range(6)


@njit(cache=True, nogil=True)
def score_sparse(
    x: np.ndarray,
    mask: np.ndarray,
    taps: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    beta: np.ndarray,
    low: np.float32,
    high: np.float32,
) -> np.ndarray:
    """For neurons with three inputs and an activation that only clips."""
    scores = np.empty(x.shape[1], np.float32)
    tile = _aligned_tile(len(mask) + 1)
    total = np.empty(TILE, np.float32)
    for start in range(0, x.shape[1], TILE):
        _load(tile, x, mask, start)
        total[:] = beta[-1]
        for neuron in range(len(bias)):
            a, b, c = taps[neuron, 0], taps[neuron, 1], taps[neuron, 2]
            wa, wb, wc = weights[neuron, 0], weights[neuron, 1], weights[neuron, 2]
            offset, gain = bias[neuron], beta[neuron]
            for row in range(TILE):
                z = offset + wa * tile[a, row] + wb * tile[b, row] + wc * tile[c, row]
                z = z if z > low else low
                total[row] += gain * (z if z < high else high)
        _store(scores, total, start)
    return scores


@njit(cache=True, nogil=True)
def score_general(
    x: np.ndarray,
    mask: np.ndarray,
    taps: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    beta: np.ndarray,
    low: np.float32,
    high: np.float32,
    kind: int,
) -> np.ndarray:
    """For any number of inputs and any activation."""
    scores = np.empty(x.shape[1], np.float32)
    tile = _aligned_tile(len(mask))
    total, z = np.empty(TILE, np.float32), np.empty(TILE, np.float32)
    for start in range(0, x.shape[1], TILE):
        _load(tile, x, mask, start)
        total[:] = beta[-1]
        for neuron in range(len(bias)):
            z[:] = bias[neuron]
            for place in range(taps.shape[1]):
                tap, weight = taps[neuron, place], weights[neuron, place]
                for row in range(TILE):
                    z[row] += weight * tile[tap, row]
            _activate(z, kind, low, high)
            gain = beta[neuron]
            for row in range(TILE):
                total[row] += gain * z[row]
        _store(scores, total, start)
    return scores


@njit(inline="always")
def _aligned_tile(features: int) -> np.ndarray:
    """Vector loads that straddle cache lines take twice as long."""
    spare = np.zeros(features * TILE + 16, np.float32)
    skip = (64 - np.int64(spare.ctypes.data) % 64) // 4
    return spare[skip : skip + features * TILE].reshape(features, TILE)


@njit(inline="always")
def _load(tile: np.ndarray, x: np.ndarray, mask: np.ndarray, start: int) -> None:
    for place in range(len(mask)):
        values = x[mask[place], start : start + TILE]
        for row in range(len(values)):
            tile[place, row] = values[row]


@njit(inline="always")
def _store(scores: np.ndarray, total: np.ndarray, start: int) -> None:
    out = scores[start : start + TILE]
    for row in range(len(out)):
        out[row] = total[row]


@njit(inline="always")
def _activate(z: np.ndarray, kind: int, low: np.float32, high: np.float32) -> None:
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    if kind == CLIP:
        for row in range(TILE):
            above = z[row] if z[row] > low else low
            z[row] = above if above < high else high
        return
    for row in range(TILE):
        value = z[row]
        if kind == HARDLIM:
            z[row] = one if value > zero else zero
        elif kind == SOFTPLUS:
            z[row] = max(value, zero) + np.log1p(np.exp(-abs(value)))
        elif kind == SIGMOID:
            z[row] = half + half * np.tanh(half * value)
        elif kind == TANH:
            z[row] = np.tanh(value)
        else:
            z[row] = np.sqrt(one + value * value)
