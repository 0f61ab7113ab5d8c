"""An ELM's hidden layer, and its formulas in array code that NumPy and CuPy both run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from stream_ids.models import kernels
from stream_ids.models.device import Array


class Activation(NamedTuple):
    formula: Callable[[Any, Array], Array]  # (array module, z)
    kind: int  # the same function in `kernels`
    low: np.float32 = np.float32(-np.inf)
    high: np.float32 = np.float32(np.inf)


ACTIVATIONS = {
    "softlim": Activation(
        lambda xp, z: xp.clip(z, -1, 1), kernels.CLIP, np.float32(-1), np.float32(1)
    ),
    "relu": Activation(lambda xp, z: xp.maximum(z, 0), kernels.CLIP, np.float32(0)),
    "linear": Activation(lambda xp, z: z, kernels.CLIP),
    "hardlim": Activation(lambda xp, z: (z > 0).astype(z.dtype), kernels.HARDLIM),
    "softplus": Activation(lambda xp, z: xp.logaddexp(z, 0), kernels.SOFTPLUS),
    "sigmoid": Activation(lambda xp, z: 0.5 + 0.5 * xp.tanh(0.5 * z), kernels.SIGMOID),
    "tanh": Activation(lambda xp, z: xp.tanh(z), kernels.TANH),
    "multiquadric": Activation(lambda xp, z: xp.sqrt(1 + z * z), kernels.MULTIQUADRIC),
}


@dataclass(frozen=True, eq=False)
class HiddenLayer:
    """Neuron n computes `activation(bias[n] + sum(weights[n] * x[mask[taps[n]]]))`.

    Output weights `beta` have one entry per neuron and a last one for a constant.
    """

    mask: Array  # uint32 (selected,): the rows of the feature matrix that the layer reads
    taps: Array  # uint32 (neurons, fan-in): places in `mask`
    weights: Array  # float32 (neurons, fan-in)
    bias: Array  # float32 (neurons,)
    activation: str

    def __len__(self) -> int:
        return len(self.bias)

    def take(self, neurons: np.ndarray) -> Self:
        return replace(
            self, taps=self.taps[neurons], weights=self.weights[neurons], bias=self.bias[neurons]
        )

    def joined(self, other: Self) -> Self:
        return replace(
            self,
            taps=np.concatenate([self.taps, other.taps]),
            weights=np.concatenate([self.weights, other.weights]),
            bias=np.concatenate([self.bias, other.bias]),
        )

    def moved(self, xp: Any) -> Self:
        """The same layer in the memory of an array module."""
        arrays = ("mask", "taps", "weights", "bias")
        return replace(self, **{name: xp.asarray(getattr(self, name)) for name in arrays})

    def outputs(self, x: Array, xp: Any = np) -> Array:
        """H, transposed: float32 (neurons + 1, rows), whose last row is the constant 1."""
        selected = x[self.mask]
        hidden = xp.empty((len(self) + 1, x.shape[1]), xp.float32)
        z = hidden[:-1]
        z[:] = self.bias[:, None]
        for place in range(self.taps.shape[1]):
            term = selected[self.taps[:, place]]
            term *= self.weights[:, place, None]
            z += term
        hidden[:-1] = ACTIVATIONS[self.activation].formula(xp, z)
        hidden[-1] = 1
        return hidden

    def plain_margin(self, x: Array, beta: Array, xp: Any = np) -> Array:
        """H beta, summed by folding: a library product may round differently by block size."""
        terms = self.outputs(x, xp)
        terms *= beta[:, None]
        while len(terms) > 1:
            kept = (len(terms) + 1) // 2
            terms[: len(terms) - kept] += terms[kept:]
            terms = terms[:kept]
        return terms[0]

    def fused_margin(self, x: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """H beta on the CPU, without forming H."""
        _, kind, low, high = ACTIVATIONS[self.activation]
        arguments = (x, self.mask, self.taps, self.weights, self.bias, beta, low, high)
        if kind == kernels.CLIP and self.taps.shape[1] == kernels.SPARSE_FAN_IN:
            return kernels.score_sparse(*arguments)
        return kernels.score_general(*arguments, kind)

    def parts(self, pair: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """Each selected feature's part in the margin's rise from one column to the other."""
        return self.shared_out(np.diff(self.outputs(pair)[:-1])[:, 0] * beta[:-1], pair)

    def shared_out(self, credit: np.ndarray, pair: np.ndarray) -> np.ndarray:
        """Each neuron's credit, shared among its inputs by how far each moved it."""
        moves = np.diff(pair[self.mask])[:, 0].astype(np.float64)
        pushes = self.weights * moves[self.taps]
        push = pushes.sum(axis=1, keepdims=True)
        shares = np.divide(pushes, push, out=np.zeros_like(pushes), where=push != 0)
        return np.bincount(self.taps.ravel(), (shares * credit[:, None]).ravel(), len(moves))
