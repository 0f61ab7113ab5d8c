"""An ELM's normal equations, (I/C + H'WH) beta = H'WT, summed chunk by chunk."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_ids.errors import ModelError
from stream_ids.models.device import CPU, Device
from stream_ids.models.layer import HiddenLayer

CHUNK_ROWS = 512
GPU_CHUNK_ROWS = 32_768


@dataclass(frozen=True, eq=False)
class NormalEquations:
    matrix: np.ndarray  # float64 (neurons + 1, neurons + 1)
    moment: np.ndarray  # float64 (neurons + 1,)

    @classmethod
    def ridge(cls, neurons: int, c: float) -> Self:
        """The equations before any rows."""
        return cls(np.eye(neurons + 1) / c, np.zeros(neurons + 1))

    @classmethod
    def unpack(cls, factor: np.ndarray, beta: np.ndarray) -> Self:
        """The equations that have this `packed_factor` and this solution."""
        lower = np.zeros((len(beta), len(beta)))
        lower[np.tri(len(beta), dtype=bool)] = factor
        matrix = lower @ lower.T
        return cls(matrix, matrix @ beta)

    def plus(
        self,
        layer: HiddenLayer,
        x: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        device: Device = CPU,
        rows: np.ndarray | None = None,
    ) -> Self:
        """With more rows added: those that `rows` lists, or all. Targets are +1 or -1."""
        xp = device.xp
        rows = np.arange(x.shape[1]) if rows is None else rows
        resident = layer.moved(xp)
        matrix, moment = xp.array(self.matrix), xp.array(self.moment)
        step = CHUNK_ROWS if device is CPU else GPU_CHUNK_ROWS
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            root = xp.asarray(np.sqrt(weights[chunk], dtype=np.float64))
            hidden = resident.outputs(xp.asarray(x.take(chunk, axis=1)), xp) * root
            matrix += hidden @ hidden.T
            moment += hidden @ (root * xp.asarray(targets[chunk]))
        return type(self)(device.to_host(matrix), device.to_host(moment))

    def solve(self) -> np.ndarray:
        return np.linalg.solve(self.matrix, self.moment).astype(np.float32)

    def packed_factor(self) -> np.ndarray:
        """The Cholesky triangle. Unlike the matrix, it stays positive definite in float32."""
        try:
            lower = np.linalg.cholesky(self.matrix)
        except np.linalg.LinAlgError:
            raise ModelError("the ELM's equations are singular; choose a smaller C") from None
        return lower[np.tri(len(lower), dtype=bool)].astype(np.float32)
