"""How well predictions match labels. Every tally adds up batch by batch, in constant memory.

A rate with nothing to divide by is None: a file without normal rows has no false-positive rate.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from stream_ids.errors import InputError
from stream_ids.models.decision import NORMAL, UNKNOWN_ATTACK, Decision, Fusion

MAX_CLASSES = 500
CALIBRATION_BINS = 10
# Probabilities are binned by their logit, since a good model crowds them at 0 and 1.
CURVE_BINS, MAX_LOGIT = 2048, 17.0


def _rate(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _in_order(classes: set[str]) -> tuple[str, ...]:
    if len(classes) > MAX_CLASSES:
        raise InputError(f"there are over {MAX_CLASSES} classes; is --label the right column?")
    return (NORMAL, *sorted(classes - {NORMAL}, key=lambda name: (name == UNKNOWN_ATTACK, name)))


def class_codes(names: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    """The place of each name in `classes`, or -1."""
    codes = np.full(len(names), -1)
    for code, name in enumerate(classes):
        codes[names == name] = code
    return codes


@dataclass(frozen=True, slots=True)
class ClassScores:
    name: str
    rows: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float | None
    false_positive_rate: float | None  # other classes' rows that were called this attack
    flagged: float | None  # its rows that were called any attack, the right one or not


@dataclass(frozen=True, slots=True)
class Confusion:
    """`counts[true, predicted]` over `classes`, of which the first is "normal".

    A label that is never true, such as "unknown_attack", is wrong in the multi-class figures and
    an attack in the binary ones.
    """

    classes: tuple[str, ...] = (NORMAL,)
    counts: np.ndarray = field(default_factory=lambda: np.zeros((1, 1), np.int64))

    @staticmethod
    def of(truth: np.ndarray, predicted: np.ndarray) -> "Confusion":
        """From two arrays of class names."""
        found = set(np.unique(truth).tolist()) | set(np.unique(predicted).tolist())
        classes = _in_order(found)
        size = len(classes)
        cells = class_codes(truth, classes) * size + class_codes(predicted, classes)
        return Confusion(classes, np.bincount(cells, minlength=size**2).reshape(size, size))

    def __add__(self, other: "Confusion") -> "Confusion":
        classes = _in_order({*self.classes, *other.classes})
        counts = np.zeros((len(classes), len(classes)), np.int64)
        for part in (self, other):
            places = [classes.index(name) for name in part.classes]
            counts[np.ix_(places, places)] += part.counts
        return Confusion(classes, counts)

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    @property
    def accuracy(self) -> float | None:
        return _rate(self.counts.trace(), self.rows)

    @property
    def majority_accuracy(self) -> float | None:
        """What always answering with the commonest true class would score."""
        return _rate(self.counts.sum(axis=1).max(), self.rows)

    @property
    def macro_f1(self) -> float | None:
        """The mean F1 of the classes that occur among the true labels."""
        scores = [each.f1 or 0.0 for each in self.per_class() if each.rows]
        return _rate(sum(scores), len(scores))

    @property
    def binary_accuracy(self) -> float | None:
        return _rate(self.counts[0, 0] + self.counts[1:, 1:].sum(), self.rows)

    @property
    def false_positive_rate(self) -> float | None:
        """Normal rows called an attack."""
        return _rate(self.counts[0, 1:].sum(), self.counts[0].sum())

    @property
    def detection_rate(self) -> float | None:
        """Attack rows called an attack, of any class."""
        return _rate(self.counts[1:, 1:].sum(), self.counts[1:].sum())

    def screening(self) -> dict[str, float | None]:
        """The fused-learning paper's measures in their standard forms. An attack is positive."""
        passed, false_alarms = self.counts[0, 0], self.counts[0, 1:].sum()
        missed, caught = self.counts[1:, 0].sum(), self.counts[1:, 1:].sum()
        return {
            "miss_rate": _rate(missed + false_alarms, self.rows),
            "sensitivity": self.detection_rate,
            "specificity": _rate(passed, passed + false_alarms),
            "prevalence": _rate(missed + caught, self.rows),
            "positive_predictive_value": _rate(caught, caught + false_alarms),
            "negative_predictive_value": _rate(passed, passed + missed),
        }

    def per_class(self) -> list[ClassScores]:
        true, predicted, total = self.counts.sum(axis=1), self.counts.sum(axis=0), self.rows
        return [
            ClassScores(
                name,
                rows=int(true[i]),
                predicted=int(predicted[i]),
                precision=_rate(hits, predicted[i]) if true[i] else None,
                recall=_rate(hits, true[i]),
                f1=_rate(2 * hits, true[i] + predicted[i]) if true[i] else None,
                false_positive_rate=_rate(predicted[i] - hits, total - true[i]) if i else None,
                flagged=_rate(true[i] - self.counts[i, 0], true[i]),
            )
            for i, (name, hits) in enumerate(zip(self.classes, self.counts.diagonal(), strict=True))
        ]


@dataclass(frozen=True, slots=True)
class CalibrationBin:
    rows: int
    confidence: float  # the mean
    accuracy: float


class Calibration:
    """Whether verdicts given with confidence p are right p of the time."""

    def __init__(self) -> None:
        self._sums = np.zeros((3, CALIBRATION_BINS))

    def add(self, confidence: np.ndarray, right: np.ndarray) -> None:
        bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        for sums, weights in zip(self._sums, (None, confidence, right), strict=True):
            sums += np.bincount(bins, weights, CALIBRATION_BINS)

    def bins(self) -> list[CalibrationBin]:
        return [
            CalibrationBin(int(rows), confidence / rows, right / rows)
            for rows, confidence, right in self._sums.T.tolist()
            if rows
        ]

    @property
    def error(self) -> float | None:
        """Expected calibration error: the gap between confidence and accuracy, by rows."""
        rows, confidence, right = self._sums
        return _rate(np.abs(confidence - right).sum(), rows.sum())


class PrecisionRecall:
    """One class's curve, as a threshold on its probability falls."""

    def __init__(self) -> None:
        self._counts = np.zeros((2, CURVE_BINS), np.int64)

    def add(self, probability: np.ndarray, positive: np.ndarray) -> None:
        with np.errstate(divide="ignore"):
            logit = np.log(probability) - np.log1p(-probability)
        place = (1 - np.clip(logit / MAX_LOGIT, -1, 1)) / 2
        cells = (place * (CURVE_BINS - 1)).astype(int) + positive * CURVE_BINS
        self._counts += np.bincount(cells, minlength=2 * CURVE_BINS).reshape(2, CURVE_BINS)

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Rising recall and the precision at each; empty if the class never occurred."""
        negatives, positives = self._counts.cumsum(axis=1)[:, self._counts[1] > 0]
        return positives / max(self._counts[1].sum(), 1), positives / (positives + negatives)

    @property
    def average_precision(self) -> float | None:
        recall, precision = self.points()
        return float(np.diff(recall, prepend=0) @ precision) if len(recall) else None


class FusionTally:
    """A fused model's verdicts beside a crisp OR, by the number of experts that voted."""

    def __init__(self) -> None:
        self._counts: dict[int, np.ndarray] = {}

    def add(self, attack: np.ndarray, flagged: np.ndarray, fusion: Fusion) -> None:
        tests = np.array([np.ones_like(attack), flagged == attack, fusion.crisp_or == attack])
        for voters in np.unique(fusion.voters).tolist():
            found = tests[:, fusion.voters == voters].sum(axis=1)
            self._counts[voters] = self._counts.get(voters, 0) + found

    def summary(self) -> dict[str, Any] | None:
        if not self._counts:
            return None
        total, _, crisp_right = np.sum(list(self._counts.values()), axis=0)
        by_voters = [
            {
                "voters": voters,
                "rows": int(rows),
                "binary_accuracy": _rate(right, rows),
                "crisp_or_accuracy": _rate(crisp, rows),
            }
            for voters, (rows, right, crisp) in sorted(self._counts.items())
        ]
        return {"crisp_or_accuracy": _rate(crisp_right, total), "by_voters": by_voters}


class Evaluation:
    """Everything that `evaluate` reports about one model on labelled rows."""

    def __init__(self, classes: Sequence[str], labels: Sequence[str]) -> None:
        """`labels` are what a decision indexes: the classes, then "unknown_attack"."""
        self.classes = tuple(classes)
        self.confusion = Confusion(self.classes, np.zeros((len(classes), len(classes)), np.int64))
        self.calibration = Calibration()
        self.curves = {name: PrecisionRecall() for name in classes}
        self._labels = np.array(labels)
        self._elm_right: Counter[str] = Counter()
        self._fusion = FusionTally()

    def add(self, truth: np.ndarray, decision: Decision, scores: np.ndarray) -> None:
        """`scores` has a row for each class's ELM, which says yes by being positive.

        A fused model's scores are its experts' votes, so it has no figures for single ELMs.
        """
        self.confusion += Confusion.of(truth, self._labels[decision.labels])
        codes = class_codes(truth, self.classes)
        named = decision.labels < len(self.classes)
        self.calibration.add(decision.confidence[named], (decision.labels == codes)[named])
        for code, name in enumerate(self.classes):
            self.curves[name].add(decision.probabilities[code], codes == code)
            if decision.fusion is None:
                self._elm_right[name] += int(((scores[code] > 0) == (codes == code)).sum())
        if decision.fusion is not None:
            self._fusion.add(codes != 0, decision.labels > 0, decision.fusion)

    @property
    def unseen_classes(self) -> list[str]:
        """True classes that the model lacks: never the right class, but they can be flagged."""
        found = self.confusion.per_class()
        return [each.name for each in found if each.rows and each.name not in self.classes]

    def summary(self) -> dict[str, Any]:
        """Plain values, ready for JSON. Every rate is a fraction."""
        confusion = self.confusion
        elms = {name: _rate(right, confusion.rows) for name, right in self._elm_right.items()}
        per_class = {}
        for each in confusion.per_class():
            curve = self.curves.get(each.name)
            figures = asdict(each) | {
                "average_precision": curve and curve.average_precision,
                "elm_accuracy": elms.get(each.name),
            }
            per_class[figures.pop("name")] = figures
        return {
            "rows": confusion.rows,
            "accuracy": confusion.accuracy,
            "macro_f1": confusion.macro_f1,
            "binary_accuracy": confusion.binary_accuracy,
            "false_positive_rate": confusion.false_positive_rate,
            "detection_rate": confusion.detection_rate,
            **confusion.screening(),
            "fusion": self._fusion.summary(),
            "majority_accuracy": confusion.majority_accuracy,
            "mean_elm_accuracy": _rate(sum(self._elm_right.values()), confusion.rows * len(elms)),
            "elm_accuracy": elms,
            "calibration_error": self.calibration.error,
            "calibration": [asdict(each) for each in self.calibration.bins()],
            "classes": per_class,
            "unseen_classes": self.unseen_classes,
            "confusion": {"labels": confusion.classes, "counts": confusion.counts.tolist()},
        }
