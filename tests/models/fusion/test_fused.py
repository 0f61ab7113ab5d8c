import json
from dataclasses import replace

import numpy as np
import pytest
from support.experts import expert, logins
from support.toy_table import named, toy_model, toy_table

from stream_ids.errors import ModelError
from stream_ids.models.bundle import load_model, save_model
from stream_ids.models.fusion.building import fuse
from stream_ids.models.fusion.fused import FusedModel
from stream_ids.models.fusion.tuning import tune
from stream_ids.models.training import TrainOptions, train


def fused(*names):
    return fuse((name, expert(name)) for name in names)


def with_radii(model, *radii):
    pairs = zip(model.detectors, radii, strict=True)
    return FusedModel.of((replace(e, scope=replace(e.scope, radius=r)) for e, r in pairs), {})


def arrays(decision):
    return (*decision[:3], *decision.fusion)


def test_together_the_experts_name_attacks_that_each_alone_cannot():
    model, (columns, labels) = fused("floods", "probes"), toy_table(seed=1)
    assert model.classes == ("normal", "flood", "probe")
    assert (named(model, columns) == labels).mean() > 0.98
    decision = model.predict(columns)
    assert np.array_equal(decision.fusion.risk > 0.5, decision.labels > 0)
    np.testing.assert_allclose(decision.probabilities.sum(axis=0), 1, atol=1e-5)
    assert decision.fusion.risk[labels == "normal"].mean() < 0.1
    assert decision.fusion.risk[labels != "normal"].mean() > 0.9


@pytest.mark.parametrize("novelty", [True, False])
def test_an_expert_that_votes_alone_keeps_its_own_verdicts(novelty):
    touchy = toy_model().with_thresholds(attack=0.02, novelty=-1.5)
    model, (columns, _) = fuse([("toy", touchy), ("logins", expert("logins"))]), toy_table(seed=1)
    columns["packets"] = np.random.default_rng(0).permutation(columns["packets"])
    expected = named(touchy, columns, novelty)
    assert ("unknown_attack" in expected) == novelty
    assert np.array_equal(named(model, columns, novelty), expected)
    assert model.predict(columns).fusion.voters.max() == 1


def test_an_expert_outside_its_data_is_not_heard():
    model, (columns, labels) = fused("floods", "probes"), toy_table(seed=1)
    assert model.predict(columns).fusion.crisp_or[labels == "probe"].all()
    only_floods = with_radii(model, 9, 1e-6)
    assert "probe" not in named(only_floods, columns)
    assert only_floods.predict(columns).fusion.voters.max() == 1


def test_a_row_that_is_strange_to_every_expert_says_so():
    model = fused("floods", "probes")
    values = {"packets": 9e3, "proto": b"gre", "duration": 0.0, "bytes": 0.0, "noise": np.nan}
    strange = model.predict({name: np.array([value]) for name, value in values.items()})
    assert strange.fusion.voters.tolist() == [0]

    columns, labels = toy_table(seed=1)
    assert (model.predict(columns).fusion.voters > 0).mean() > 0.99
    nowhere = with_radii(model, 1e-6, 1e-6)
    decision = nowhere.predict(columns)
    assert not decision.fusion.voters.any()
    assert np.abs(decision.fusion.risk - 0.5).max() < 0.101
    assert decision.confidence.max() < 0.601
    assert (named(nowhere, columns) == labels).mean() > 0.98


def test_a_row_gets_the_same_bits_in_any_block():
    model, (columns, _) = fused("floods", "probes", "toy", "logins"), toy_table(300, seed=1)
    whole = arrays(model.predict(columns))
    for rows in (np.arange(0), [299], np.arange(3, 132), np.arange(300)[::-1]):
        part = model.predict({name: values[rows] for name, values in columns.items()})
        for found, expected in zip(arrays(part), whole, strict=True):
            assert np.array_equal(found, expected[..., rows])


def test_a_tuned_model_comes_back_whole(tmp_path):
    columns, labels = toy_table(seed=1)
    deep = fuse([("deep", toy_model(preset="deep")), ("two", fused("floods", "logins"))])
    model = tune(deep, [(columns, labels)]).model
    save_model(model, tmp_path / "fused")
    loaded = load_model(tmp_path / "fused")
    assert loaded.version == model.version == replace(loaded).version != deep.version
    assert list(loaded.experts) == ["deep", "floods", "logins"]
    described = json.loads(json.dumps(loaded.description()))
    assert described["experts"]["floods"]["version"] == expert("floods").version
    pairs = zip(arrays(loaded.predict(columns)), arrays(model.predict(columns)), strict=True)
    assert all(np.array_equal(*pair) for pair in pairs)


def test_tuning_quietens_an_expert_that_raises_false_alarms():
    columns, labels = toy_table()
    # Where it learnt, a kind of traffic that is normal here was an attack more often than not.
    suspect = (columns["noise"] > 0.6) & (np.arange(len(labels)) % 10 < 8) & (labels == "normal")
    jumpy = train(columns, np.where(suspect, "probe", labels), TrainOptions(hidden=16))
    model = fuse([("jumpy", jumpy), ("floods", expert("floods")), ("logins", expert("logins"))])
    tuned = tune(model, [toy_table(seed=1)])
    assert tuned.untuned == ["logins"]
    columns, labels = toy_table(seed=2)
    assert (named(model, columns) == labels).mean() < 0.9
    assert (named(tuned.model, columns) == labels).mean() > 0.95


def test_normal_rows_alone_tune_nothing():
    model, (columns, labels) = fused("floods", "probes"), toy_table(seed=1)
    tuned = tune(model, [(columns, np.full(len(labels), "normal"))])
    assert tuned.untuned == ["floods", "probes"]
    assert tuned.after == tuned.before


def test_reasons_come_from_the_expert_that_flagged():
    model, (columns, labels) = fused("toy", "logins"), logins(seed=1)
    x = model.encode(columns)
    attack, normal = (x[:, labels == name][:, 0] for name in ("guessing", "normal"))
    parts = model.contributions("guessing", attack, normal)
    assert parts.keys() == model.inputs.keys()
    assert max(parts, key=parts.get) == "failures"


def trained_on(columns, labels):
    return train(columns, labels, TrainOptions(hidden=4, novelty=False))


def test_models_that_cannot_be_fused_are_refused():
    columns, labels = logins()
    flows = trained_on({"flow.duration_s": columns["duration"]}, labels)
    coded = trained_on(columns | {"duration": labels.astype("S")}, labels)
    for other, message in [
        (flows, "other reads flow records and toy a table's own columns"),
        (coded, "duration is a number to toy and a category to other"),
        (expert("toy"), "2 to 16 different models, not 1"),
    ]:
        with pytest.raises(ModelError, match=message):
            fuse([("toy", expert("toy")), ("other", other)])
    with pytest.raises(ModelError, match=r"missing: failures$"):
        fused("toy", "logins").predict({"duration": columns["duration"]})
