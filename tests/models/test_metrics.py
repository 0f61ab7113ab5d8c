import numpy as np
import pytest
from sklearn import metrics as reference

from stream_ids.models.metrics import Calibration, Confusion, PrecisionRecall


def confusion(truth, predicted):
    return Confusion.of(np.array(truth.split()), np.array(predicted.split()))


def test_figures_match_scikit_learn_however_the_rows_are_batched():
    rng = np.random.default_rng(0)
    classes = np.array(["normal", "dos", "probe", "r2l"])
    truth = np.sort(rng.choice(classes, 900, p=[0.6, 0.2, 0.15, 0.05]))
    predicted = np.where(rng.random(900) < 0.7, truth, rng.choice(classes, 900))
    total = Confusion()
    for start in range(0, 900, 100):
        total += Confusion.of(truth[start : start + 100], predicted[start : start + 100])

    assert total.accuracy == pytest.approx(reference.accuracy_score(truth, predicted))
    assert total.macro_f1 == pytest.approx(reference.f1_score(truth, predicted, average="macro"))
    expected = reference.precision_recall_fscore_support(truth, predicted, labels=total.classes)
    found = [(each.precision, each.recall, each.f1, each.rows) for each in total.per_class()]
    assert np.array(found) == pytest.approx(np.array(expected).T)


def test_the_papers_measures_take_an_attack_as_positive():
    total = confusion("normal " * 5 + "dos dos dos", "normal " * 3 + "dos dos normal dos probe")
    assert total.screening() == {
        "miss_rate": 3 / 8,
        "sensitivity": 2 / 3,
        "specificity": 3 / 5,
        "prevalence": 3 / 8,
        "positive_predictive_value": 2 / 4,
        "negative_predictive_value": 3 / 4,
    }


def test_an_unknown_attack_is_the_wrong_class_but_an_attack():
    total = confusion("normal normal dos dos", "normal unknown_attack dos unknown_attack")
    assert (total.accuracy, total.binary_accuracy) == (0.5, 0.75)
    assert (total.false_positive_rate, total.detection_rate) == (0.5, 1.0)
    assert total.macro_f1 == pytest.approx(2 / 3)


def test_a_class_that_is_never_predicted_scores_zero():
    total = confusion("normal normal normal worm", "normal normal normal dos")
    worm = total.per_class()[-1]
    assert (worm.name, worm.precision, worm.recall, worm.flagged) == ("worm", None, 0, 1)
    assert (total.macro_f1, total.majority_accuracy) == (0.5, 0.75)


def test_a_rate_without_rows_is_none():
    assert confusion("dos", "dos").false_positive_rate is None
    assert confusion("normal", "dos").detection_rate is None
    assert Confusion().accuracy is None


def test_calibration_error_weighs_each_gap_by_its_rows():
    calibration = Calibration()
    calibration.add(np.full(6, 1.0), np.array([1, 1, 1, 0, 0, 0], bool))
    calibration.add(np.full(2, 0.5), np.array([1, 0], bool))
    assert calibration.error == pytest.approx(0.5 * 6 / 8)
    assert [(each.rows, each.accuracy) for each in calibration.bins()] == [(2, 0.5), (6, 0.5)]


def test_average_precision_resolves_probabilities_crowded_at_the_ends():
    rng = np.random.default_rng(1)
    positive = rng.random(5000) < 0.1
    probability = 1 / (1 + np.exp(-rng.normal(8 + 2 * positive, 1)))
    probability[:2] = 0, 1
    curve = PrecisionRecall()
    curve.add(probability.astype(np.float32), positive)
    expected = reference.average_precision_score(positive, probability)
    assert curve.average_precision == pytest.approx(expected, abs=0.01)
    assert PrecisionRecall().average_precision is None
