"""How far each input of recent traffic is from the data that a model learnt from."""

import numpy as np

from stream_ids.models.ensemble import Ensemble
from stream_ids.models.summary import BINS, histogram

WINDOW = 8192  # sampled flows
MIN_SAMPLES = 512
STRIDE = 127  # A prime, so that it does not keep step with repeating traffic.
# A bin that is empty on one side would otherwise make the index infinite.
FLOOR = 1e-4


class DriftMeter:
    """Keeps the first flows, then one in `STRIDE`. One thread may add while another reads."""

    def __init__(self, model: Ensemble) -> None:
        self._model = model
        self._samples = np.zeros((len(model.scaler.sources), WINDOW), np.float32)
        self._taken = 0
        self._skip = 0

    def add(self, x: np.ndarray) -> None:
        """Count a block from `Model.encode`."""
        stride = 1 if self._taken < MIN_SAMPLES else STRIDE
        chosen = x[:, self._skip :: stride][:, -WINDOW:]
        self._skip = (self._skip - x.shape[1]) % stride
        while count := chosen.shape[1]:
            place = self._taken % WINDOW
            count = min(count, WINDOW - place)
            self._samples[:, place : place + count] = chosen[:, :count]
            self._taken += count
            chosen = chosen[:, count:]

    def read(self) -> dict[str, float]:
        """Each input's population stability index; empty until there are enough flows."""
        if self._taken < MIN_SAMPLES:
            return {}
        recent = histogram(self._samples[:, : self._taken])
        reference, sources = self._model.summary.histogram, self._model.scaler.sources
        indexes = {}
        for source, name in enumerate(self._model.inputs):
            now, then = _shares(recent[sources == source]), _shares(reference[sources == source])
            indexes[name] = float((now - then) @ np.log(now / then))
        return indexes


def _shares(counts: np.ndarray) -> np.ndarray:
    """Of a number's bins, or of a one-hot category's values and then all unknown ones."""
    shares = counts / max(counts[0].sum(), 1e-300)
    ones = shares[:, BINS - 1]
    return np.maximum(shares[0] if len(counts) == 1 else np.r_[ones, 1 - ones.sum()], FLOOR)
