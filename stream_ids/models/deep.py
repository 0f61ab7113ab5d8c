"""The hidden layers of a deep ELM (RTS-DELM).

Each layer reads the inputs and the strongest neurons of the layers below, and the output weights
read every layer. To the normal equations the stack is therefore one wide layer, and the output
weights update chunk by chunk like any other ELM's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stream_ids.models.device import Array
from stream_ids.models.layer import HiddenLayer


@dataclass(frozen=True, eq=False)
class DeepLayer(HiddenLayer):
    """Taps past the end of the mask read the neurons in `feeds`, in that order."""

    feeds: np.ndarray  # uint32 (layers - 1, neurons that each passes on)

    @cached_property
    def flat(self) -> HiddenLayer:
        """The same neurons as one layer that reads `lifted`."""
        return self._reading(np.arange(len(self.mask) + self.feeds.size, dtype=np.uint32))

    @cached_property
    def _stages(self) -> list[tuple[HiddenLayer, slice]]:
        return [(self._reading(slice(None)).take(n), places) for n, places in self.passed_on()]

    def _reading(self, mask: Array) -> HiddenLayer:
        return HiddenLayer(mask, self.taps, self.weights, self.bias, self.activation)

    def passed_on(self) -> list[tuple[np.ndarray, slice]]:
        """For each layer but the last, the neurons that it passes on and their rows in `lifted`."""
        starts = len(self.mask) + self.feeds.shape[1] * np.arange(len(self.feeds))
        return [(n, slice(at, at + len(n))) for n, at in zip(self.feeds, starts, strict=True)]

    def lifted(self, x: Array, xp: Any = np) -> Array:
        """The selected features, then the outputs that are passed on."""
        rows = xp.empty((len(self.flat.mask), x.shape[1]), xp.float32)
        rows[: len(self.mask)] = x[self.mask]
        for stage, places in self._stages:
            rows[places] = stage.outputs(rows, xp)[:-1]
        return rows

    def outputs(self, x: Array, xp: Any = np) -> Array:
        return self._reading(slice(None)).outputs(self.lifted(x, xp), xp)

    def fused_margin(self, x: np.ndarray, beta: np.ndarray) -> np.ndarray:
        return self.flat.fused_margin(self.lifted(x), beta)

    def parts(self, pair: np.ndarray, beta: np.ndarray) -> np.ndarray:
        lifted = self.lifted(pair)
        parts = self.flat.parts(lifted, beta)
        for stage, places in reversed(self._stages):
            parts += stage.shared_out(parts[places], lifted)
        return parts[: len(self.mask)]

    def reads_only_from_below(self) -> bool:
        in_range = self.feeds.max(initial=0) < len(self) and self.taps.max() < len(self.flat.mask)
        return in_range and all(stage.taps.max() < places.start for stage, places in self._stages)
