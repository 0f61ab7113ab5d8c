"""What training makes: an ELM for each class, and a softmax layer over their scores."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stream_ids.errors import ModelError
from stream_ids.features.scaling import Columns, Scaler
from stream_ids.models.decision import Decision, Softmax, Thresholds, decide
from stream_ids.models.detector import Detector
from stream_ids.models.model import Model
from stream_ids.models.summary import Summary


@dataclass(frozen=True, eq=False)
class Ensemble(Model):
    scaler: Scaler
    detectors: tuple[Detector, ...]  # one per class, then the novelty detector if there is one
    softmax: Softmax
    thresholds: Thresholds
    importances: np.ndarray  # float64 (classes, inputs): ExtraTrees' feature scores
    # An ELM over all features that has seen every training row as "not mine": a class can be
    # added by giving its equations that class's rows alone.
    spare: Detector
    summary: Summary
    training: dict[str, Any]  # the options, row counts and validation figures

    def __post_init__(self) -> None:
        if self.thresholds.novelty is not None and len(self.detectors) == len(self.classes):
            raise ModelError("a model without a novelty detector cannot have a novelty threshold")

    @property
    def finds_novelty(self) -> bool:
        return self.thresholds.novelty is not None

    @property
    def inputs(self) -> dict[str, str]:
        return self.scaler.inputs

    def encode(self, columns: Columns) -> np.ndarray:
        return self.scaler.encode(columns)

    def decide(self, scores: np.ndarray, novelty: bool = True) -> Decision:
        thresholds = self.thresholds if novelty else Thresholds(self.thresholds.attack)
        return decide(self._checked(scores), self.softmax, thresholds)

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
        """A neuron's change is shared among its inputs by how far each moved it.

        The parts therefore add up to the difference between the detector's two margins.
        """
        if name not in {detector.name for detector in self.detectors}:
            return dict.fromkeys(self.inputs, 0.0)
        detector = self._detector(name)
        layer, pair = detector.layer, np.stack([baseline, row], axis=1).astype(np.float32)
        sources = self.scaler.sources[layer.mask]
        parts = np.bincount(sources, layer.parts(pair, detector.beta), len(self.inputs))
        named = zip(self.inputs, parts.tolist(), strict=True)
        return dict(sorted(named, key=lambda item: -item[1]))

    def with_thresholds(self, **changes: float | None) -> Self:
        """A new version with another `attack` or `novelty` threshold."""
        return replace(self, thresholds=replace(self.thresholds, **changes))  # type: ignore[arg-type]

    def ensemble(self, purpose: str) -> Self:
        return self

    def description(self) -> dict[str, Any]:
        own = {"thresholds": vars(self.thresholds), "training": self.training}
        return super().description() | own

    def _detector(self, name: str) -> Detector:
        return {detector.name: detector for detector in self.detectors}[name]
