"""The worker, with detectors that raise: one now and then, and one always on poisoned rows."""

import random

from stream_ids.models.detector import Detector
from stream_ids.models.ensemble import Ensemble

POISONED_DURATION_S = 432_100
_MARK = 7.0
_encode, _score = Ensemble.encode, Detector.score


def encode(self, columns):
    x = _encode(self, columns)
    x[0, columns["flow.duration_s"] == POISONED_DURATION_S] = _MARK
    return x


def score(self, x):
    if self.name == "scan" and (x[0] == _MARK).any():
        raise ArithmeticError("a poisoned row")
    if self.name == "dos" and x.shape[1] > 1 and random.random() < 0.05:
        raise MemoryError("a passing fault")
    return _score(self, x)


def __getattr__(name):
    if name != "app":
        raise AttributeError(name)
    Ensemble.encode, Detector.score = encode, score
    from stream_ids import app

    return app
