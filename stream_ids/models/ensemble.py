"""What training makes: an ELM for each class, and a softmax layer over their scores."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stream_ids.errors import ModelError
from stream_ids.features.scaling import Columns, Scaler
from stream_ids.models import manifest as stored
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

    def packed(self) -> tuple[stored.EnsembleManifest, bytes]:
        scaler = self.scaler
        tensors = {f"scaler.{n}": getattr(scaler, n) for n in ("knots", "levels", "missing")}
        tensors |= {f"softmax.{name}": array for name, array in vars(self.softmax).items()}
        tensors |= {"importances": self.importances}
        tensors |= {f"summary.{name}": array for name, array in vars(self.summary).items()}
        tensors |= stored.detector_tensors("spare", self.spare)
        for index, detector in enumerate(self.detectors):
            tensors |= stored.detector_tensors(f"detector.{index}", detector)
        return stored.seal(
            stored.EnsembleManifest,
            tensors,
            classes=list(self.classes),
            provenance=self.provenance,
            numbers=list(scaler.numbers),
            categories=[
                (name, [value.decode(stored.CATEGORY_ENCODING) for value in known])
                for name, known in scaler.categories.items()
            ],
            one_hot=scaler.one_hot,
            detectors=list(map(stored.detector_entry, self.detectors)),
            spare=stored.detector_entry(self.spare),
            thresholds=self.thresholds,
            training=self.training,
        )

    def description(self) -> dict[str, Any]:
        own = {"thresholds": vars(self.thresholds), "training": self.training}
        return super().description() | own

    def _detector(self, name: str) -> Detector:
        return {detector.name: detector for detector in self.detectors}[name]


def as_ensemble(model: Model, purpose: str) -> Ensemble:
    """The model itself, for work that only an ensemble allows. `purpose` is a verb."""
    if isinstance(model, Ensemble):
        return model
    experts = ", ".join(expert.name for expert in model.detectors)
    raise ModelError(
        f"cannot {purpose} the fused model {model.version}; {purpose} one of the models that "
        f"it was made from ({experts}), then run `stream-ids fuse` again"
    )
