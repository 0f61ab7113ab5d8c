"""The novelty detector: an ELM that tells benign rows from corrupted copies of them.

It sees no attack. Being an ELM like the others, it is scored, stored and updated like them.
"""

import numpy as np

from stream_ids.features.scaling import Scaler

MAX_BENIGN_ROWS = 20_000
COPIES = 3
CHANGED = (0.05, 0.6)  # the range of the share of a row's inputs that is corrupted


def corrupted(x: np.ndarray, scaler: Scaler, rng: np.random.Generator) -> np.ndarray:
    """A copy of each row in which some inputs have random values."""
    inputs, rows = len(scaler.inputs), x.shape[1]
    changed = rng.random((inputs, rows), np.float32) < rng.uniform(*CHANGED, rows)
    changed[rng.integers(inputs, size=rows), np.arange(rows)] = True
    noise = rng.random(x.shape, np.float32)
    if scaler.one_hot:
        for source in range(len(scaler.numbers), inputs):
            values = np.flatnonzero(scaler.sources == source)
            # One draw in excess stands for a value that training never saw.
            noise[values] = rng.integers(len(values) + 1, size=rows) == np.c_[: len(values)]
    return np.where(changed[scaler.sources], noise, x)
