"""The ensemble as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from stream_ids.errors import ModelError
from stream_ids.models.decision import NORMAL, UNKNOWN_ATTACK, Decision
from stream_ids.models.training import TrainOptions, train


class ELMEnsembleClassifier(ClassifierMixin, BaseEstimator):
    """ExtraTrees selection, one ELM per class, and a softmax layer.

    X is an array, or a pandas or polars DataFrame. Columns of text are categories, and NaN and
    None are missing values. The parameters are those of `TrainOptions`, and:

    normal_label
        The benign class. By default it is "normal" or "benign" in any case, else the first of
        `classes_`, which is 0 for labels 0 and 1. `normal_label_` is the one that was used.
    random_state
        An integer is `TrainOptions.seed`.

    After `fit`, `model_` is a `Model` that `save_model` can store for `scan` and the worker.
    """

    def __init__(
        self,
        *,
        preset: str = "default",
        hidden: int = 512,
        threshold: float | None = None,
        C: float | None = None,
        activation: str | None = None,
        weighted: bool = False,
        novelty: bool | None = None,
        novelty_budget: float = TrainOptions.novelty_budget,
        layers: int | None = None,
        fill: str | None = None,
        normal_label: Any = None,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.preset = preset
        self.hidden = hidden
        self.threshold = threshold
        self.C = C
        self.activation = activation
        self.weighted = weighted
        self.novelty = novelty
        self.novelty_budget = novelty_budget
        self.layers = layers
        self.fill = fill
        self.normal_label = normal_label
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups`, such as hosts, are held out whole when the softmax and thresholds are set."""
        y = column_or_1d(validate_data(self, y=y), warn=True)
        check_classification_targets(y)
        columns = self._columns(X, fitting=True)
        check_consistent_length(next(iter(columns.values())), y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._names = self._class_names()
        try:
            self.model_ = train(
                columns, self._names[codes], self._options(), weights=sample_weight, groups=groups
            )
        except ModelError as error:
            raise ValueError(str(error)) from None
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        found = self._decide(X, novelty=False).probabilities
        probabilities = np.zeros((found.shape[1], len(self.classes_)))
        probabilities[:, self._places()] = found.T
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest of `classes_`, as scikit-learn expects. See also `predict_verdict`."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_verdict(self, X: Any, novelty: bool = True) -> np.ndarray:
        """Labels as `scan` gives them: by the attack threshold, and with "unknown_attack"."""
        labels = self._decide(X, novelty).labels
        return np.array([*self.classes_[self._places()], UNKNOWN_ATTACK], object)[labels]

    def _decide(self, X: Any, novelty: bool) -> Decision:
        check_is_fitted(self, "model_")
        return self.model_.predict(self._columns(X, fitting=False), novelty)

    def _places(self) -> list[int]:
        """Where each of the model's classes is in `classes_`."""
        return [self._names.tolist().index(name) for name in self.model_.classes]

    def _options(self) -> TrainOptions:
        parameters = self.get_params()
        seed, c = parameters.pop("random_state"), parameters.pop("C")
        del parameters["normal_label"]
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        return TrainOptions(seed=int(seed), c=c, **parameters)

    def _class_names(self) -> np.ndarray:
        labels, names = self.classes_.tolist(), [str(label) for label in self.classes_]
        if self.normal_label is None:
            lower = [name.lower() for name in names]
            benign = next((lower.index(n) for n in (NORMAL, "benign") if n in lower), 0)
        elif self.normal_label in labels:
            benign = labels.index(self.normal_label)
        else:
            raise ValueError(f"normal_label {self.normal_label!r} is not among {labels}")
        self.normal_label_ = labels[benign]
        names[benign] = NORMAL
        if names.count(NORMAL) > 1:
            raise ValueError(f"a class named {NORMAL!r} must be the normal_label")
        return np.array(names)

    def _columns(self, X: Any, fitting: bool) -> dict[str, np.ndarray]:
        if hasattr(X, "columns"):
            cells = [np.asarray(X[name]) for name in X.columns]
        else:
            # A list that mixes numbers and text would otherwise become all text.
            kind = object if isinstance(X, list) else None
            X = check_array(X, dtype=kind, ensure_all_finite=False, estimator=self)
            cells = list(X.T)
        validate_data(self, X, reset=fitting, skip_check_array=True)
        if not cells:
            raise ValueError("X has no columns")
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(len(cells))])
        columns = {}
        for name, values in zip(names, cells, strict=True):
            text = _has_text(values) if fitting else self.model_.inputs[name] == "category"
            columns[name] = _as_category(values) if text else _as_number(name, values)
        return columns


def _has_text(values: np.ndarray) -> bool:
    if values.dtype.kind == "O":
        return any(isinstance(value, str | bytes) for value in values)
    return values.dtype.kind in "SUT"


def _is_missing(value: Any) -> bool:
    # pandas' NA refuses to be compared, and pandas is not a dependency.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _as_category(values: np.ndarray) -> np.ndarray:
    cells = [
        v if isinstance(v, bytes) else b"" if _is_missing(v) else str(v).encode()
        for v in values.tolist()
    ]
    return np.array(cells, "S")


def _as_number(name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "cMm":
        raise ValueError(f"column {name} must hold real numbers or text, not {values.dtype}")
    if values.dtype.kind == "O":
        values = np.array([np.nan if _is_missing(value) else value for value in values], object)
    try:
        return values.astype(np.float64)
    except ValueError as error:
        raise ValueError(f"column {name} held numbers in training: {error}") from None
