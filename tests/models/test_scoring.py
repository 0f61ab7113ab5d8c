import numpy as np
import pytest
from scipy.special import expit, softmax
from support.toy_table import toy_model, toy_table

from stream_ids.errors import ModelError
from stream_ids.models.decision import Softmax, Thresholds, decide
from stream_ids.models.layer import ACTIVATIONS, HiddenLayer
from stream_ids.models.neurons import random_layer

TEXTBOOK = {
    "softlim": lambda z: np.clip(z, -1, 1),
    "relu": lambda z: z * (z > 0),
    "linear": lambda z: z,
    "hardlim": lambda z: np.heaviside(z, 0),
    "softplus": lambda z: np.log(1 + np.exp(z)),
    "sigmoid": expit,
    "tanh": np.tanh,
    "multiquadric": lambda z: np.hypot(1, z),
}


@pytest.mark.parametrize("mask", [[1, 4, 5], [0, 2, 3, 5, 6]])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_kernel_and_array_formula_equal_the_textbook(activation, mask):
    rng = np.random.default_rng(0)
    layer = random_layer(np.array(mask, np.uint32), 37, activation, rng)
    x, beta = rng.random((7, 300), np.float32), rng.normal(size=38).astype(np.float32)
    z = layer.weights.astype(float) @ x[mask] + layer.bias[:, None]
    expected = beta[:-1] @ TEXTBOOK[activation](z) + beta[-1]
    np.testing.assert_allclose(layer.fused_margin(x, beta), expected, atol=1e-4)
    np.testing.assert_allclose(layer.plain_margin(x, beta), expected, atol=1e-4)


@pytest.mark.parametrize("activation", ["softplus", "sigmoid", "tanh"])
def test_smooth_activations_hold_to_float32_over_their_whole_range(activation):
    first, one = np.zeros(1, np.uint32), np.ones(1, np.float32)
    layer = HiddenLayer(first, first[None], one[None], 0 * one, activation)
    z = np.linspace(-200, 200, 100_001, dtype=np.float32)
    found = layer.fused_margin(z[None], np.array([1, 0], np.float32))
    np.testing.assert_allclose(found, TEXTBOOK[activation](z.astype(float)), 3e-7, 3e-7)


@pytest.mark.parametrize(
    "options", [{}, {"preset": "paper"}, {"preset": "deep"}, {"activation": "tanh", "hidden": 8}]
)
def test_a_row_gets_the_same_bits_in_any_block(options):
    model, (columns, _) = toy_model(**options), toy_table(700, seed=1)
    whole = model.predict(columns)
    for rows in (np.arange(0), [699], np.arange(3, 132), np.arange(700)[::-1]):
        part = model.predict({name: values[rows] for name, values in columns.items()})
        for found, expected in zip(part[:3], whole[:3], strict=True):
            assert np.array_equal(found, expected[..., rows])


def test_probabilities_are_the_softmax_of_the_scores():
    model = toy_model()
    scores = np.random.default_rng(0).normal(size=(4, 600)).astype(np.float32)
    scores[:, 0] *= 1e6
    decision = model.decide(scores, novelty=False)
    expected = softmax(model.softmax.weights @ scores[:3] + model.softmax.bias[:, None], axis=0)
    np.testing.assert_allclose(decision.probabilities, expected, atol=1e-5)
    np.testing.assert_allclose(decision.confidence, expected.max(axis=0), atol=1e-5)
    assert np.array_equal(decision.labels, expected.argmax(axis=0))


def test_thresholds_decide_the_label():
    layer = Softmax(np.eye(2, dtype=np.float32), np.zeros(2, np.float32), None, None, None)
    # By column: normal, normal but strange, a weak attack, a strong and strange attack.
    scores = np.array([[1, 1, 0, -2], [-1, -1, 0.5, 2], [-1, 3, -1, 3]], np.float32)
    assert decide(scores, layer, Thresholds()).labels.tolist() == [0, 0, 1, 1]
    assert decide(scores, layer, Thresholds(attack=0.9)).labels.tolist() == [0, 0, 0, 1]
    assert decide(scores, layer, Thresholds(novelty=0)).labels.tolist() == [0, 2, 1, 1]


def test_thresholds_are_checked_and_change_the_version():
    assert toy_model().with_thresholds(attack=0.9).version != toy_model().version
    with pytest.raises(ModelError, match="between 0 and 1"):
        toy_model().with_thresholds(attack=1)
    with pytest.raises(ModelError, match="without a novelty detector"):
        toy_model(preset="paper").with_thresholds(novelty=0)


def test_arrays_of_another_model_are_refused():
    with pytest.raises(ModelError, match="reads 6 features"):
        toy_model().detectors[0].score(np.zeros((2, 10), np.float32))
    with pytest.raises(ModelError, match="4 rows of scores"):
        toy_model().decide(np.zeros((2, 10), np.float32))


def test_contributions_add_up_and_name_the_cause():
    model, (columns, labels) = toy_model(), toy_table(seed=1)
    x = model.encode(columns)
    row, baseline = x[:, labels == "flood"][:, 0], np.median(x[:, labels == "normal"], axis=1)
    parts = model.contributions("flood", row, baseline)
    margins = model.detectors[1].score(np.stack([baseline, row], axis=1))
    assert sum(parts.values()) == pytest.approx(margins[1] - margins[0], abs=1e-3)
    assert next(iter(parts)) in ("packets", "bytes")
