"""What every kind of model offers. Scoring is three steps, which may run in different processes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from stream_ids.errors import ModelError
from stream_ids.features.scaling import Columns
from stream_ids.models.decision import UNKNOWN_ATTACK, Decision
from stream_ids.models.manifest import Manifest


def are_flow_features(inputs: Iterable[str]) -> bool:
    """Whether a model's inputs are computed from flows, rather than a table's own columns."""
    return all(name.startswith(("flow.", "host.")) for name in inputs)


class Detector(Protocol):
    """What one Faust agent runs: a class's ELM, or one of a fused model's experts."""

    @property
    def name(self) -> str: ...

    def score(self, x: np.ndarray) -> np.ndarray:
        """float32 (rows,) from `Model.encode`'s matrix. NaN is a failure."""


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """An `Ensemble`, or a `FusedModel` of several."""

    classes: tuple[str, ...]  # "normal" first
    detectors: tuple[Detector, ...]
    provenance: dict[str, Any]
    fused: ClassVar[bool] = False  # then each detector is an expert

    @cached_property
    def version(self) -> str:
        """A hash of everything that is stored."""
        return self.packed()[0].version

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.classes, UNKNOWN_ATTACK)

    @property
    @abstractmethod
    def inputs(self) -> dict[str, str]:
        """Column name to "number" or "category", the numbers first."""

    @property
    @abstractmethod
    def finds_novelty(self) -> bool: ...

    @abstractmethod
    def encode(self, columns: Columns) -> np.ndarray:
        """C-contiguous float32 of shape (features, rows)."""

    def score(self, x: np.ndarray) -> np.ndarray:
        """Every detector's scores, float32 (detectors, rows)."""
        return np.stack([detector.score(x) for detector in self.detectors])

    @abstractmethod
    def decide(self, scores: np.ndarray, novelty: bool = True) -> Decision: ...

    def predict(self, columns: Columns, novelty: bool = True) -> Decision:
        return self.decide(self.score(self.encode(columns)), novelty)

    @abstractmethod
    def contributions(self, name: str, row: np.ndarray, baseline: np.ndarray) -> dict[str, float]:
        """Each input's part in speaking for a label on `row` more than on `baseline`.

        Both are columns of the encoded matrix.
        """

    @abstractmethod
    def packed(self) -> tuple[Manifest, bytes]:
        """The manifest and the content of the weights file."""

    def description(self) -> dict[str, Any]:
        """What it is and how it was made, as JSON data."""
        return {
            name: getattr(self, name) for name in ("version", "classes", "inputs", "provenance")
        }

    def _checked(self, scores: np.ndarray) -> np.ndarray:
        if scores.ndim != 2 or len(scores) != len(self.detectors):
            raise ModelError(f"expected {len(self.detectors)} rows of scores, not {scores.shape}")
        return np.ascontiguousarray(scores, np.float32)
