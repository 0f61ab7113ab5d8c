"""One binary classifier: a feature mask and an ELM."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_ids.errors import ModelError
from stream_ids.models.deep import DeepLayer
from stream_ids.models.device import CPU, Array, Device
from stream_ids.models.equations import GPU_CHUNK_ROWS, NormalEquations
from stream_ids.models.layer import HiddenLayer


@dataclass(frozen=True, eq=False)
class Detector:
    name: str
    layer: HiddenLayer
    beta: np.ndarray  # float32 (neurons + 1,)
    factor: np.ndarray  # `NormalEquations.packed_factor`
    features: int  # the height of the matrix that it reads
    hard: bool = False  # score 0 or 1, in place of the margin
    device: Device = CPU

    @property
    def exact(self) -> bool:
        """Whether `beta` is least squares over every row, and not only those near the boundary."""
        return self.hard or isinstance(self.layer, DeepLayer)

    def score(self, x: np.ndarray) -> np.ndarray:
        """float32 (rows,) from `Model.encode`'s matrix. Above zero means "this class"."""
        if x.ndim != 2 or len(x) != self.features:
            raise ModelError(f"detector {self.name} reads {self.features} features, not {x.shape}")
        x = np.ascontiguousarray(x, np.float32)
        if self.device is CPU:
            scores = self.layer.fused_margin(x, self.beta)
        else:
            scores = device_margin(*self._resident, x, self.device)
        return (scores > 0).astype(np.float32) if self.hard else scores

    def equations(self) -> NormalEquations:
        """What `beta` solves. Add rows to them to learn more without the training data."""
        return NormalEquations.unpack(self.factor, self.beta)

    @cached_property
    def _resident(self) -> tuple[HiddenLayer, Array]:
        return self.layer.moved(self.device.xp), self.device.xp.asarray(self.beta)


def device_margin(layer: HiddenLayer, beta: Array, x: np.ndarray, device: Device) -> np.ndarray:
    """Margins by a layer that is already on the device, for a matrix that is not."""
    scores = np.empty(x.shape[1], np.float32)
    for start in range(0, len(scores), GPU_CHUNK_ROWS):
        chunk = slice(start, start + GPU_CHUNK_ROWS)
        block = device.xp.asarray(np.ascontiguousarray(x[:, chunk]))
        scores[chunk] = device.to_host(layer.plain_margin(block, beta, device.xp))
    return scores
