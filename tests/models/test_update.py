import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from stream_ids.errors import ModelError
from stream_ids.models import update as updating
from stream_ids.models.bundle import load_model, save_model
from stream_ids.models.online import OnlineElms, Rows
from stream_ids.models.summary import LANDMARKS_PER_CLASS, summarise
from stream_ids.models.training import TrainOptions, train
from stream_ids.models.update import retention, update

CENTRES = {"normal": (0, 0), "dos": (6, 0), "scan": (0, 6), "worm": (-5, 3), "corner": (8, -2)}
KNOWN = ("normal", "dos", "scan")


def draw(names, count, seed, spread=1.0, label=None):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(names, count)
    a, b = (np.array([CENTRES[kind] for kind in kinds]) + spread * rng.normal(size=(count, 2))).T
    columns = {"a": a, "b": b, "app": rng.choice([b"web", b"mail"], count)}
    return columns, np.full(count, label) if label else kinds


@cache
def trained(preset="default", hidden=64):
    return train(*draw(KNOWN, 3000, 0), TrainOptions(preset, hidden=hidden, device="cpu"))


def accuracy(model, columns, labels):
    return (np.array(model.labels)[model.predict(columns).labels] == labels).mean()


def chunks(columns, labels, size):
    for start in range(0, len(labels), size):
        rows = slice(start, start + size)
        yield {name: values[rows] for name, values in columns.items()}, labels[rows]


def test_chunks_give_the_ridge_solution_of_all_rows_at_once():
    model = first = trained("paper")
    columns, labels = draw(KNOWN, 2000, 1, spread=2)
    for chunk in chunks(columns, labels, 130):
        model = update(model, *chunk)
    x = first.encode(columns)
    for before, after in zip(first.detectors, model.detectors, strict=True):
        old, h = before.equations(), before.layer.outputs(x).astype(float)
        targets = np.where(labels == before.name, 1, -1)
        batch = np.linalg.solve(old.matrix + h @ h.T, old.moment + h @ targets)
        np.testing.assert_allclose(after.beta @ h, batch @ h, atol=1e-4)
        assert np.abs(before.beta @ h - batch @ h).max() > 0.05


@pytest.mark.parametrize("forget", [1.0, 0.99])
def test_ten_thousand_updates_stay_on_the_batch_solution(forget):
    model = first = trained("paper", 16)
    columns, labels = draw(KNOWN, 30_000, 2)
    rows = Rows(first.encode(columns), (labels != "normal").astype(int), np.ones(len(labels)))
    for chunk in np.arange(30_000).reshape(-1, 3):
        detector = OnlineElms(model, forget, rows).known_class(0, rows.take(chunk))
        model = replace(model, detectors=(detector, *model.detectors[1:]))
    old, h = first.detectors[0].equations(), detector.layer.outputs(rows.x).astype(float)
    weighted, kept = h * np.repeat(forget ** np.arange(10_000)[::-1], 3), forget**10_000
    matrix = kept * old.matrix + (1 - kept) * np.eye(17) / 100 + weighted @ h.T
    batch = np.linalg.solve(matrix, kept * old.moment + weighted @ rows.targets(0))
    np.testing.assert_allclose(detector.beta @ h, batch @ h, atol=1e-3)


def test_repeated_rows_count_as_often_as_they_occur():
    columns, labels = draw(KNOWN, 200, 1, spread=2)
    times = np.random.default_rng(0).integers(1, 30, 200)
    repeated = {name: values.repeat(times) for name, values in columns.items()}
    model = update(trained("paper"), repeated, labels.repeat(times))
    first, x = trained("paper").detectors[0], model.encode(columns)
    batch = first.equations().plus(first.layer, x, np.where(labels == "normal", 1, -1), times)
    margins = [first.layer.fused_margin(x, b) for b in (model.detectors[0].beta, batch.solve())]
    np.testing.assert_allclose(*margins, atol=1e-4)


def test_a_remainder_is_not_solved_on_its_own(monkeypatch):
    sizes = []
    monkeypatch.setattr(updating, "CHUNK_ROWS", 100)
    monkeypatch.setattr(updating, "learn", lambda model, x, *_: sizes.append(x.shape[1]) or model)
    update(trained(), *draw(KNOWN, 210, 1))
    assert sizes == [105, 105]


def test_the_default_preset_decides_alike_however_the_rows_are_cut(monkeypatch):
    rows, (columns, _) = draw(KNOWN, 3000, 1, spread=1.5), draw(KNOWN, 3000, 2, spread=1.5)
    whole = update(trained(), *rows)
    monkeypatch.setattr(updating, "CHUNK_ROWS", 300)
    cut = update(trained(), *rows)
    assert (whole.predict(columns).labels == cut.predict(columns).labels).mean() > 0.99
    assert np.bincount(cut.summary.labels).max() <= LANDMARKS_PER_CLASS
    assert cut.summary.weights.sum() == pytest.approx(6000)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_class_is_added_from_its_own_rows_alone(preset, tmp_path):
    parent = trained(preset)
    save_model(update(parent, *draw(["worm"], 300, 1)), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.classes == (*parent.classes, "worm")
    assert model.provenance["parent"] == parent.version != model.version
    assert accuracy(model, *draw(["worm"], 500, 2)) > 0.9
    assert accuracy(model, *draw(KNOWN, 2000, 3)) > accuracy(parent, *draw(KNOWN, 2000, 3)) - 0.02


def test_benign_rows_alone_do_not_blind_the_model_even_with_forgetting():
    model = trained()
    for seed in range(30):
        model = update(model, *draw(["normal"], 1000, seed), forget=0.5)
    assert accuracy(model, *draw(["dos", "scan"], 2000, 99)) > 0.97
    assert model.provenance["origin"]["version"] == trained().version


def test_a_dozen_corrections_hold_and_stay_local():
    like = draw(["corner"], 200, 2, 0.2, "normal")
    model = update(trained(), *draw(["corner"], 12, 1, 0.3, "normal"), insist=True)
    assert accuracy(trained(), *like) == 0 and accuracy(model, *like) > 0.9
    assert accuracy(model, *draw(["dos"], 1000, 3)) > 0.9
    assert model.training["rows"]["normal"] == trained().training["rows"]["normal"] + 12


def test_forgetting_follows_a_change_of_meaning_and_retention_shows_the_cost():
    changed = draw(["dos"], 100, 1, label="normal")
    kept = update(trained(), *changed)
    forgot = update(update(trained(), *draw(KNOWN, 30, 5), forget=0.001), *changed)
    assert accuracy(kept, *changed) < 0.5 < 0.9 < accuracy(forgot, *changed)
    shares = retention(trained(), forgot)
    assert shares["dos"] < 0.3 and shares["scan"] > 0.8


def test_a_landmark_is_no_copy_of_a_row():
    x = np.random.default_rng(0).random((6, 400), np.float32)
    landmarks = summarise(x, np.zeros(400, int), np.ones(400)).landmarks
    assert landmarks.shape[1] > 30 and not (landmarks[:, :, None] == x[:, None]).all(axis=0).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.full(100, "unknown_attack")}, "cannot be named"),
        ({"labels": np.arange(100)}, "is this the label column"),
        ({"columns": {"a": np.zeros(100)}}, "missing: b, app"),
        ({"forget": 0}, "forget must be"),
        ({"weights": np.full(100, np.nan)}, "must be finite"),
    ],
)
def test_bad_input_is_named(change, message):
    columns, labels = draw(KNOWN, 100, 1)
    with pytest.raises(ModelError, match=message):
        update(trained(), **{"columns": columns, "labels": labels} | change)


def test_the_worker_can_update_without_scikit_learn():
    code = "import sys, stream_ids.models.update; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
