import numpy as np
import polars as pl
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.toy_table import toy_table

from stream_ids.models.estimator import ELMEnsembleClassifier


@parametrize_with_checks([ELMEnsembleClassifier(hidden=16, device="cpu")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def frame(seed=0):
    columns, labels = toy_table(seed=seed)
    proto = [None if value == b"tcp" else "udp" for value in columns["proto"]]
    return pl.DataFrame(columns | {"proto": proto}), np.where(labels == "normal", "BENIGN", labels)


def test_a_data_frame_with_text_and_gaps():
    estimator = ELMEnsembleClassifier(hidden=48).fit(*frame())
    assert estimator.model_.inputs["proto"] == "category"
    assert estimator.normal_label_ == "BENIGN"
    table, labels = frame(seed=1)
    assert estimator.score(table, labels) > 0.995
    assert np.mean(estimator.predict_verdict(table) == labels) > 0.99
    with pytest.raises(ValueError, match="duration"):
        estimator.predict(table.drop("duration"))
    with pytest.raises(ValueError, match="column bytes held numbers"):
        estimator.predict(table.with_columns(bytes=pl.lit("many")))


def test_the_deep_presets_options_reach_the_model():
    estimator = ELMEnsembleClassifier(preset="deep", hidden=16, layers=2, fill="mode").fit(*frame())
    assert estimator.model_.training["options"].items() >= {"layers": 2, "fill": "mode"}.items()


def test_any_class_can_be_the_normal_one():
    table, labels = frame()
    codes = np.unique(labels, return_inverse=True)[1] * -1
    estimator = ELMEnsembleClassifier(hidden=48, normal_label=0).fit(table.rows(), codes)
    assert estimator.model_.training["rows"]["normal"] == np.sum(codes == 0)
    assert estimator.score(table.rows(), codes) > 0.995
    with pytest.raises(ValueError, match="normal_label 7"):
        estimator.set_params(normal_label=7).fit(table, codes)
