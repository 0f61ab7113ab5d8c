import numpy as np
import pytest
from support.toy_table import named, toy_model, toy_table

from stream_ids.errors import ModelError
from stream_ids.models.device import CPU
from stream_ids.models.equations import NormalEquations
from stream_ids.models.fitting import Problem, least_squares, squared_hinge
from stream_ids.models.neurons import random_layer
from stream_ids.models.samples import make_samples, w2_weights
from stream_ids.models.training import TrainOptions, train

SMALL = TrainOptions(hidden=48, device="cpu")


@pytest.mark.parametrize("options", [{}, {"weighted": True}])
def test_it_learns(options):
    model, (columns, labels) = toy_model(**options), toy_table(seed=1)
    assert model.classes == ("normal", "flood", "probe")
    assert np.mean(named(model, columns) == labels) > 0.995


def test_the_paper_preset_has_binary_outputs_and_dense_relu_neurons():
    columns, labels = toy_table(12_000)
    model = train(columns, labels, TrainOptions("paper", hidden=128, device="cpu"))
    assert set(np.unique(model.score(model.encode(columns)))) == {0, 1}
    layer = model.detectors[0].layer
    assert (layer.activation, layer.taps.shape) == ("relu", (128, len(layer.mask)))
    assert np.mean(named(model, columns) == labels) > 0.9


def test_each_class_selects_its_own_inputs():
    model = toy_model(threshold=0.1)
    assert set(model.selected_inputs("flood")) == {"packets", "bytes"}
    assert {"proto", "duration"} <= set(model.selected_inputs("probe"))
    assert len(toy_model(threshold=1).selected_inputs("probe")) == 1


def test_the_seed_alone_decides_the_model(monkeypatch):
    expected = toy_model().version
    columns, labels = toy_table()
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    backwards = {name: values[::-1] for name, values in columns.items()}
    assert train(backwards, labels[::-1], SMALL).version == expected
    assert not np.array_equal(toy_model(seed=1).detectors[0].beta, toy_model().detectors[0].beta)


@pytest.fixture
def noisy():
    rng = np.random.default_rng(0)
    x = rng.random((4, 1300), np.float32)
    targets = np.sign(x[0] - x[1] + rng.normal(0, 0.1, 1300)).astype(np.float32)
    layer = random_layer(np.arange(4, dtype=np.uint32), 20, "relu", rng)
    return Problem(x, targets, rng.uniform(0.5, 2, 1300), 10, CPU), layer


def test_chunks_equal_the_weighted_ridge_solution(noisy):
    problem, layer = noisy
    h = layer.outputs(problem.x).astype(float)
    weighted = h * problem.weights
    expected = np.linalg.solve(np.eye(21) / 10 + weighted @ h.T, weighted @ problem.targets)
    np.testing.assert_allclose(least_squares(problem, layer).beta, expected, atol=1e-5)


def test_stored_equations_go_on_learning_without_the_rows(noisy):
    problem, layer = noisy
    later = np.arange(1300) >= 900
    first = least_squares(problem.without(later), layer)
    stored = NormalEquations.unpack(first.equations.packed_factor(), first.beta)
    updated = problem.add(stored, layer, later).solve()
    np.testing.assert_allclose(updated, least_squares(problem, layer).beta, atol=1e-3)


def test_the_hinge_solution_is_the_ridge_solution_of_the_rows_inside_its_margin(noisy):
    problem, layer = noisy
    beta = squared_hinge(
        problem, layer, np.zeros(21, np.float32), np.ones_like(problem.targets), 30
    ).beta
    outside = problem.targets * problem.margins(layer, beta) >= 1
    assert 0.3 < outside.mean() < 0.9
    np.testing.assert_allclose(beta, least_squares(problem.without(outside), layer).beta, atol=5e-3)


def test_scheme_w2():
    weights = w2_weights(np.repeat([0, 1], [90, 10]), np.ones(100))
    assert weights[0] / weights[-1] == pytest.approx((0.618 / 90) / (1 / 10))


def test_validation_holds_out_whole_groups_of_every_class():
    rng = np.random.default_rng(0)
    groups = rng.integers(41, size=2000)
    y = np.where(groups == 40, 2, groups % 2)
    x = np.array([groups, rng.random(2000)], np.float32)
    samples = make_samples(x, y, np.ones(2000), groups, rng)
    held = samples.held_out
    # Class 2 is a single group, which has to be split.
    assert set(samples.x[0, held]) & set(samples.x[0, ~held]) == {40}
    assert all(0.1 < held[samples.y == label].mean() < 0.3 for label in range(3))


def test_novelty_flags_what_no_class_fits_and_spares_normal_rows():
    model, (columns, labels) = toy_model(), toy_table(5000, seed=1)
    normal = {name: values[labels == "normal"] for name, values in columns.items()}
    assert np.mean(named(model, normal, novelty=True) != "normal") < 0.003
    odd = normal | {"proto": np.full(len(normal["proto"]), b"gre")}
    odd["duration"] = np.maximum(odd["duration"], 5)
    assert np.mean(named(model, odd) == "normal") > 0.95
    assert np.mean(named(toy_model(novelty_budget=0.02), odd, True) == "unknown_attack") > 0.8


def test_novelty_keeps_to_its_budget():
    model = train(*toy_table(6000), TrainOptions(hidden=48, novelty_budget=0.05))
    columns, labels = toy_table(6000, seed=1)
    flagged = named(model, columns, novelty=True)[labels == "normal"] == "unknown_attack"
    assert 0.01 < flagged.mean() < 0.075


def test_novelty_stays_silent_with_too_few_benign_rows_to_set_it():
    assert train(*toy_table(100), SMALL).thresholds.novelty is None


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_class_of_a_few_rows_is_learnt(rows):
    columns, labels = toy_table()
    labels[:rows], columns["proto"][:rows], columns["duration"][:rows] = "rare", b"gre", 900
    found = named(train(columns, labels, SMALL), columns)
    assert np.flatnonzero(found == "rare").tolist() == list(range(rows))


def test_constant_and_empty_columns_do_no_harm():
    columns, labels = toy_table()
    columns |= {"one": np.ones(1500), "gap": np.full(1500, np.nan), "blank": np.zeros(1500, "S1")}
    assert np.mean(named(train(columns, labels, SMALL), columns) == labels) > 0.995


def test_overlapping_classes_raise_the_attack_threshold():
    columns, labels = toy_table()
    assert toy_model().thresholds.attack == 0.5
    assert train({"duration": columns["duration"]}, labels, SMALL).thresholds.attack > 0.5


@pytest.mark.parametrize(
    ("values", "labels", "message"),
    [
        ([], [], "no labelled rows"),
        ([1, 2], ["normal", "normal"], "only one class"),
        ([1, 2], ["dos", "scan"], "no row is labelled 'normal'"),
        ([1, 2], ["normal", "unknown_attack"], "cannot be named"),
        ([1, 1], ["normal", "dos"], "nothing to learn"),
        ([1], ["normal", "dos"], "column a has shape"),
        (["x", "y"], ["normal", "dos"], "numbers or bytes"),
        (range(100), range(100), "is this the label column"),
    ],
)
def test_data_that_cannot_be_learnt(values, labels, message):
    with pytest.raises(ModelError, match=message):
        train({"a": np.array(values)}, np.array(labels))


@pytest.mark.parametrize(
    "option",
    [
        {"preset": "best"},
        {"hidden": 0},
        {"hidden": 10**6},
        {"seed": -1},
        {"c": 0},
        {"threshold": float("nan")},
        {"activation": "gelu"},
        {"provenance": {"when": object()}},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(ModelError, match=f"{next(iter(option))} must be"):
        TrainOptions(**option)
