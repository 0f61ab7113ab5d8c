"""A trained ensemble. Scoring is three steps, which may run in different processes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stream_ids.errors import ModelError
from stream_ids.features.scaling import Columns, Scaler
from stream_ids.models.decision import UNKNOWN_ATTACK, Decision, Softmax, Thresholds, decide
from stream_ids.models.detector import Detector
from stream_ids.models.device import Device
from stream_ids.models.manifest import pack
from stream_ids.models.summary import Summary


@dataclass(frozen=True, eq=False)
class Model:
    classes: tuple[str, ...]  # "normal" first
    scaler: Scaler
    detectors: tuple[Detector, ...]  # one per class, then the novelty detector if there is one
    softmax: Softmax
    thresholds: Thresholds
    importances: np.ndarray  # float64 (classes, inputs): ExtraTrees' feature scores
    # An ELM over all features that has seen every training row as "not mine": a class can be
    # added by giving its equations that class's rows alone.
    spare: Detector
    spare_means: np.ndarray  # float32 (classes, neurons + 1): its mean hidden outputs by class
    summary: Summary
    training: dict[str, Any]  # the options, row counts and validation figures
    provenance: dict[str, Any]

    def __post_init__(self) -> None:
        if self.thresholds.novelty is not None and len(self.detectors) == len(self.classes):
            raise ModelError("a model without a novelty detector cannot have a novelty threshold")

    @cached_property
    def version(self) -> str:
        """A hash of everything that is stored."""
        return pack(self)[0].version

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.classes, UNKNOWN_ATTACK)

    @property
    def inputs(self) -> dict[str, str]:
        """Column name to "number" or "category"."""
        return self.scaler.inputs

    @property
    def device(self) -> Device:
        return self.detectors[0].device

    def encode(self, columns: Columns) -> np.ndarray:
        """C-contiguous float32 of shape (features, rows)."""
        return self.scaler.encode(columns)

    def score(self, x: np.ndarray) -> np.ndarray:
        """Every detector's scores, float32 (detectors, rows)."""
        return np.stack([detector.score(x) for detector in self.detectors])

    def decide(self, scores: np.ndarray, novelty: bool = True) -> Decision:
        if scores.ndim != 2 or len(scores) != len(self.detectors):
            raise ModelError(f"expected {len(self.detectors)} rows of scores, not {scores.shape}")
        thresholds = self.thresholds if novelty else Thresholds(self.thresholds.attack)
        return decide(np.ascontiguousarray(scores, np.float32), self.softmax, thresholds)

    def predict(self, columns: Columns, novelty: bool = True) -> Decision:
        return self.decide(self.score(self.encode(columns)), novelty)

    def feature_scores(self, name: str) -> dict[str, float]:
        """ExtraTrees' score of each input for one class, best first."""
        scores = zip(self.inputs, self.importances[self.classes.index(name)].tolist(), strict=True)
        return dict(sorted(scores, key=lambda item: -item[1]))

    def selected_inputs(self, name: str) -> tuple[str, ...]:
        """The inputs in one detector's mask."""
        names = list(self.inputs)
        mask = self._detector(name).layer.mask
        return tuple(names[source] for source in np.unique(self.scaler.sources[mask]))

    def contributions(self, name: str, row: np.ndarray, baseline: np.ndarray) -> dict[str, float]:
        """Each input's part in a detector's margin for `row` over `baseline`, largest first.

        Both are columns of the encoded matrix. A neuron's change is shared among its inputs by
        how far each moved it, so the parts add up to the difference between the two margins.
        """
        detector = self._detector(name)
        layer, pair = detector.layer, np.stack([baseline, row], axis=1).astype(np.float32)
        change = np.diff(layer.outputs(pair)[:-1]) * detector.beta[:-1, None]
        features = layer.mask[layer.taps]
        pushes = layer.weights * np.diff(pair)[features, 0].astype(np.float64)
        push = pushes.sum(axis=1, keepdims=True)
        shares = np.divide(pushes, push, out=np.zeros_like(pushes), where=push != 0)
        parts = np.bincount(
            self.scaler.sources[features].ravel(), (shares * change).ravel(), len(self.inputs)
        )
        named = zip(self.inputs, parts.tolist(), strict=True)
        return dict(sorted(named, key=lambda item: -item[1]))

    def with_thresholds(self, **changes: float | None) -> Self:
        """A new version with another `attack` or `novelty` threshold."""
        return replace(self, thresholds=replace(self.thresholds, **changes))  # type: ignore[arg-type]

    def on(self, device: Device) -> Self:
        moved = tuple(replace(detector, device=device) for detector in self.detectors)
        return replace(self, detectors=moved)

    def _detector(self, name: str) -> Detector:
        return {detector.name: detector for detector in self.detectors}[name]
