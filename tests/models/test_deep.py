from dataclasses import replace

import numpy as np
import pytest
from support.toy_table import named, toy_model, toy_table

from stream_ids.errors import ModelError
from stream_ids.models.bundle import load_model, save_model
from stream_ids.models.online import OnlineElms, Rows
from stream_ids.models.preparation import filled
from stream_ids.models.training import TrainOptions, train
from stream_ids.models.update import update


@pytest.fixture
def model():
    return toy_model(preset="deep")


def part(table, rows):
    return {name: values[rows] for name, values in table[0].items()}, table[1][rows]


def batch_solution(model, x, positive, weights):
    """The first ELM's output weights from all the rows at once."""
    hidden = model.detectors[0].layer.outputs(x).astype(np.float64)
    ridge = np.eye(len(hidden)) / model.training["options"]["c"]
    weighted = hidden * weights
    return np.linalg.solve(ridge + weighted @ hidden.T, weighted @ np.where(positive, 1, -1))


@pytest.mark.parametrize("layers", [1, 3])
def test_it_learns_and_is_stored(tmp_path, layers):
    save_model(toy_model(preset="deep", layers=layers), tmp_path / "deep")
    model, (columns, labels) = load_model(tmp_path / "deep"), toy_table(seed=1)
    assert (named(model, columns) == labels).mean() > 0.98
    layer = model.detectors[0].layer
    assert (layer.taps >= len(layer.mask)).any() == (layers > 1)


def test_a_layer_that_reads_from_above_is_refused(model, tmp_path):
    first = model.detectors[0]
    looped = replace(first, layer=replace(first.layer, taps=first.layer.taps.copy()))
    looped.layer.taps[0, 0] = len(first.layer.mask)
    save_model(replace(model, detectors=(looped, *model.detectors[1:])), tmp_path / "deep")
    with pytest.raises(ModelError, match="reads a feature that does not exist"):
        load_model(tmp_path / "deep")


def test_contributions_add_up_through_the_layers(model):
    x = model.encode(toy_table(2, seed=3)[0])
    for detector in model.detectors:
        parts = model.contributions(detector.name, x[:, 1], x[:, 0])
        assert sum(parts.values()) == pytest.approx(np.diff(detector.score(x))[0], abs=1e-4)


@pytest.mark.parametrize("forget", [1, 0.7])
def test_chunks_give_the_batch_solution(model, forget):
    old, new = toy_table(), toy_table(900, seed=1)
    learnt, weights = model, np.ones(len(old[1]))
    for rows in np.split(np.arange(900), [1, 300]):
        learnt = update(learnt, *part(new, rows), forget=forget)
        weights = np.r_[forget * weights, np.ones(len(rows))]
    x = np.hstack([model.encode(old[0]), model.encode(new[0])])
    expected = batch_solution(model, x, np.r_[old[1], new[1]] == "normal", weights)
    np.testing.assert_allclose(learnt.detectors[0].beta, expected, atol=1e-5)
    assert np.abs(model.detectors[0].beta - expected).max() > 1e-3


@pytest.mark.parametrize("forget", [1, 0.99])
def test_ten_thousand_updates_do_not_drift(model, forget):
    updates, old, new = 10_000, toy_table(), toy_table(20_000, seed=1)
    x, y = model.encode(new[0]), (new[1] != "normal").astype(int)
    learnt, rows = model, Rows(x, y, np.ones(len(y)))
    for chunk in np.arange(len(y)).reshape(updates, 2):
        detector = OnlineElms(learnt, forget, rows).known_class(0, rows.take(chunk))
        learnt = replace(learnt, detectors=(detector, *learnt.detectors[1:]))
    ages = np.r_[np.full(len(old[1]), updates), np.repeat(np.arange(updates)[::-1], 2)]
    every = np.hstack([model.encode(old[0]), x])
    expected = batch_solution(model, every, np.r_[old[1], new[1]] == "normal", forget**ages)
    np.testing.assert_allclose(detector.score(x), expected @ detector.layer.outputs(x), atol=1e-3)


def test_duplicates_change_nothing(model):
    repeated = part(toy_table(), np.r_[:1500, [7] * 900])
    assert train(*repeated, TrainOptions("deep", hidden=48)).version == model.version


@pytest.mark.parametrize(
    ("method", "expected", "later"),
    [
        ("mean", [4, 1, 1, 4, 10, 4], 4),
        ("mode", [1, 1, 1, 1, 10, 1], 1),
        ("moving-average", [1, 1, 1, 1, 10, 4], 4),
    ],
)
def test_gaps_are_filled(method, expected, later):
    columns = {"a": np.array([np.nan, 1, 1, np.nan, 10, np.nan]), "empty": np.full(6, np.nan)}
    result, stand_ins = filled(columns, method)
    assert result["a"] == pytest.approx(expected)
    assert stand_ins == pytest.approx({"a": later})
    assert np.isnan(columns["a"]).sum() == 3


def test_a_gap_is_scored_as_what_filled_it(model):
    columns, _ = toy_table()
    gap, mean = (
        columns | {"noise": np.full(1500, v)} for v in (np.nan, np.nanmean(columns["noise"]))
    )
    np.testing.assert_allclose(model.encode(gap), model.encode(mean), atol=1e-6)
    unfilled = toy_model(preset="deep", fill="none")
    assert not np.allclose(unfilled.encode(gap), unfilled.encode(mean))


@pytest.mark.parametrize("options", [{"layers": 2}, {"preset": "deep", "layers": 0}, {"fill": "x"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ModelError, match=r"(layers|fill) must be"):
        TrainOptions(**options)
