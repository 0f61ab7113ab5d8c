"""Add a chunk of rows to the normal equations of a model's ELMs, and solve them again."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stream_ids.models.detector import Detector
from stream_ids.models.ensemble import Ensemble
from stream_ids.models.equations import NormalEquations
from stream_ids.models.neurons import MAX_RIVALS, layer_from_pairs
from stream_ids.models.novelty import corrupted
from stream_ids.models.samples import distinct_rows

MARGIN_ROUNDS = 6
# Least squares ignores a class that is tiny beside the rest.
NEW_CLASS_SHARE = 0.05
SHARP_NEURONS = 128
BENIGN_WEIGHT = 10


class Rows(NamedTuple):
    x: np.ndarray  # float32 (features, rows)
    y: np.ndarray  # places in the classes
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.x.take(rows, axis=1), self.y[rows], self.weights[rows])

    def joined(self, other: "Rows") -> "Rows":
        return Rows(*(np.concatenate(pair, axis=-1) for pair in zip(self, other, strict=True)))

    def merged(self) -> "Rows":
        """Identical rows as one heavier row, which adds the same to an ELM's equations."""
        first, weights = distinct_rows(*self)
        return self.take(first)._replace(weights=weights)

    def sample(self, most: int, rng: np.random.Generator) -> "Rows":
        """Up to `most` rows of each class, which weigh as much as the class does."""
        members = (np.flatnonzero(self.y == label) for label in np.unique(self.y))
        x, y, weights = self.take(np.concatenate([rng.permutation(m)[:most] for m in members]))
        share = np.bincount(y, weights)[y] / np.bincount(self.y, self.weights)[y]
        return Rows(x, y, weights / share)

    def targets(self, label: int) -> np.ndarray:
        return np.where(self.y == label, 1.0, -1.0)


@dataclass(frozen=True)
class OnlineElms:
    model: Ensemble
    forget: float
    landmarks: Rows

    def known_class(self, label: int, rows: Rows) -> Detector:
        detector = self.model.detectors[label]
        if detector.exact:
            return self._least_squares(detector, rows, label)
        # The rows of a landmark inside the margin are in the equations already.
        clear = self.landmarks.targets(label) * detector.score(self.landmarks.x) >= 1
        return self._hinge(detector, rows.joined(self.landmarks.take(np.flatnonzero(clear))), label)

    def new_class(self, name: str, label: int, rows: Rows, rng: np.random.Generator) -> Detector:
        """The spare ELM has seen every earlier row as "not mine", so it lacks only these."""
        mine, total = rows.y == label, self.landmarks.weights.sum() + rows.weights.sum()
        boost = max(NEW_CLASS_SHARE * total / rows.weights[mine].sum(), 1)
        rows = rows._replace(weights=np.where(mine, boost, 1) * rows.weights)
        rows = rows.joined(self.landmarks)
        detector = self._least_squares(self._sharpened(rows, label, rng), rows, label)
        return replace(detector, name=name, hard=self.model.detectors[0].hard)

    def _sharpened(self, rows: Rows, label: int, rng: np.random.Generator) -> Detector:
        """The spare ELM with more neurons, drawn between the class and its nearest neighbours.

        No earlier row is in their equations: the landmarks among `rows` stand in.
        """
        spare, others = self.model.spare, np.flatnonzero(rows.y != label)
        anchors = rng.choice(np.flatnonzero(rows.y == label), SHARP_NEURONS)
        rest = rows.x[:, others]
        distances = (rest * rest).sum(axis=0) - 2 * rows.x[:, anchors].T @ rest
        nearest = others[distances.argsort(axis=1)[:, np.arange(MAX_RIVALS) % len(others)]]
        layer, old = spare.layer, spare.equations()
        rivals = rng.permuted(nearest, axis=1)
        layer = layer.joined(
            layer_from_pairs(rows.x, layer.mask, anchors, rivals, layer.activation, rng)
        )
        wider = NormalEquations.ridge(len(layer), self.model.training["options"]["c"])
        places = np.r_[: len(spare.layer), -1]
        wider.matrix[np.ix_(places, places)], wider.moment[places] = old.matrix, old.moment
        return replace(spare, layer=layer, beta=wider.solve(), factor=wider.packed_factor())

    def novelty(self, detector: Detector, rows: Rows, rng: np.random.Generator) -> Detector:
        benign = rows.take(np.flatnonzero(rows.y == 0))
        if not len(benign.y):
            return detector
        copies = corrupted(benign.x, self.model.scaler, rng)
        others = Rows(copies, benign.y + 1, np.minimum(benign.weights, 1))
        # Labelled rows are facts, and their corrupted copies only guesses.
        benign = benign._replace(weights=BENIGN_WEIGHT * benign.weights)
        return self._hinge(detector, benign.joined(others), 1)

    def spare(self, rows: Rows) -> Detector:
        """No row is of the spare ELM's class."""
        return self._least_squares(self.model.spare, rows, -1)

    def importances(self, detector: Detector) -> np.ndarray:
        """A new class has no ExtraTrees scores: these are the inputs' shares of its weights."""
        layer, scaler = detector.layer, self.model.scaler
        pull = np.abs(layer.weights) / np.abs(layer.weights).sum(axis=1, keepdims=True).clip(1e-9)
        pull = pull * np.abs(detector.beta[:-1, None])
        sources = scaler.sources[layer.mask[layer.taps]]
        scores = np.bincount(sources.ravel(), pull.ravel(), len(scaler.inputs))
        return scores / max(scores.sum(), 1e-9)

    def _faded(self, detector: Detector) -> NormalEquations:
        """The rows so far lose weight and the ridge does not, so the equations stay well posed."""
        equations = detector.equations()
        ridge = NormalEquations.ridge(len(detector.layer), self.model.training["options"]["c"])
        matrix = self.forget * equations.matrix + (1 - self.forget) * ridge.matrix
        return NormalEquations(matrix, self.forget * equations.moment)

    def _least_squares(self, detector: Detector, rows: Rows, label: int) -> Detector:
        data = (rows.x, rows.targets(label), rows.weights)
        equations = self._faded(detector).plus(detector.layer, *data, detector.device)
        return replace(detector, beta=equations.solve(), factor=equations.packed_factor())

    def _hinge(self, detector: Detector, rows: Rows, label: int) -> Detector:
        """As in training, only rows inside the margin count. Solving may bring more inside."""
        # What fades is how firmly the weights are held. They do not shrink, or an attack that has
        # not been seen for a while would be forgotten with nothing learnt in its place.
        matrix = self._faded(detector).matrix
        equations, targets = NormalEquations(matrix, matrix @ detector.beta), rows.targets(label)
        counted = np.zeros(len(targets), bool)
        for _ in range(MARGIN_ROUNDS):
            inside = np.flatnonzero((targets * detector.score(rows.x) < 1) & ~counted)
            if not len(inside):
                break
            counted[inside] = True
            data = (rows.x, targets, rows.weights)
            equations = equations.plus(detector.layer, *data, detector.device, inside)
            detector = replace(detector, beta=equations.solve())
        return replace(detector, factor=equations.packed_factor())
