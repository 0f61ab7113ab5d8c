"""An ELM's score in one compiled pass, with rows in the inner loop.

Rows go through in whole tiles and no sum is reordered, so a row's score is the same to the bit in
any block and at any place in it.
"""

from math import factorial
from typing import Any

import numpy as np
from numba import carray, types
from numba.core.cgutils import alloca_once
from numba.extending import intrinsic

from stream_ids.compiled import kernel

TILE = 128
SPARSE_FAN_IN = 3
CLIP, HARDLIM, SOFTPLUS, SIGMOID, TANH, MULTIQUADRIC = range(6)
_LN2_HIGH, _LN2_LOW = np.float32(355 / 512), np.float32(np.log(2) - 355 / 512)
_EXP_SERIES = tuple(np.float32(1 / factorial(power)) for power in range(6, -1, -1))
_ATANH_SERIES = tuple(np.float32(2 / power) for power in range(13, 0, -2))


@kernel(fastmath={"contract"})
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
    total = carray(_row_on_stack(), TILE)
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


@kernel(fastmath={"contract"}, error_model="numpy")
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
    total, z = carray(_row_on_stack(), TILE), carray(_row_on_stack(), TILE)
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


@intrinsic
def _row_on_stack(_: Any = None) -> Any:
    """Room for a tile's sums. The compiler sees that no array overlaps it, and keeps it in
    registers: twice as fast as `np.empty`."""

    def build(context: Any, builder: Any, *_: Any) -> Any:
        row = alloca_once(builder, context.get_value_type(types.float32), size=TILE)
        # Without AVX-512 it stays in memory, where a row across cache lines is up to half slower.
        row.align = 64
        return row

    return types.CPointer(types.float32)(), build


@kernel(inline="always")
def _aligned_tile(features: int) -> np.ndarray:
    """Vector loads that straddle cache lines take twice as long."""
    spare = np.zeros(features * TILE + 16, np.float32)
    skip = (64 - np.int64(spare.ctypes.data) % 64) // 4
    return spare[skip : skip + features * TILE].reshape(features, TILE)


@kernel(inline="always")
def _load(tile: np.ndarray, x: np.ndarray, mask: np.ndarray, start: int) -> None:
    for place in range(len(mask)):
        values = x[mask[place], start : start + TILE]
        for row in range(len(values)):
            tile[place, row] = values[row]


@kernel(inline="always")
def _store(scores: np.ndarray, total: np.ndarray, start: int) -> None:
    out = scores[start : start + TILE]
    for row in range(len(out)):
        out[row] = total[row]


@kernel(inline="always")
def _activate(z: np.ndarray, kind: int, low: np.float32, high: np.float32) -> None:
    """A loop for each kind: one with a choice inside would not be vectorised."""
    zero, one, two = np.float32(0), np.float32(1), np.float32(2)
    if kind == CLIP:
        for row in range(TILE):
            above = z[row] if z[row] > low else low
            z[row] = above if above < high else high
    elif kind == HARDLIM:
        for row in range(TILE):
            z[row] = one if z[row] > zero else zero
    elif kind == SOFTPLUS:
        for row in range(TILE):
            z[row] = max(z[row], zero) + _log1p(exp(-abs(z[row])))
    elif kind == SIGMOID:
        for row in range(TILE):
            z[row] = one / (one + exp(-z[row]))
    elif kind == TANH:
        for row in range(TILE):
            z[row] = two / (one + exp(-two * z[row])) - one
    else:
        for row in range(TILE):
            z[row] = np.sqrt(one + z[row] * z[row])


@kernel(inline="always")
def exp(value: np.float32) -> np.float32:
    """Within 3e-7 of e to this power. Unlike the C library's, it can be vectorised.

    The power is held within 60 either way, clear of subnormal numbers, which are slow.
    """
    value = np.float32(-60) if value < np.float32(-60) else value
    value = np.float32(60) if value > np.float32(60) else value
    twos = np.floor(value * np.float32(1 / np.log(2)) + np.float32(0.5))
    rest = value - twos * _LN2_HIGH - twos * _LN2_LOW
    series = np.float32(0)
    for term in _EXP_SERIES:
        series = series * rest + term
    return series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)


@kernel(inline="always")
def _log1p(value: np.float32) -> np.float32:
    """For values from 0 to 1, as twice an inverse hyperbolic tangent."""
    ratio, series = value / (np.float32(2) + value), np.float32(0)
    for term in _ATANH_SERIES:
        series = series * ratio * ratio + term
    return series * ratio
