import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from support.toy_table import toy_model, toy_table

from stream_ids.errors import ModelError
from stream_ids.models.bundle import load_model, save_model
from stream_ids.models.manifest import content_hash
from stream_ids.models.training import TrainOptions, train


@pytest.fixture
def folder(tmp_path):
    save_model(toy_model(), tmp_path / "model")
    return tmp_path / "model"


def rewrite(folder, change):
    """Change a stored model and make its checksums right again."""
    manifest = json.loads((folder / "manifest.json").read_text())
    (path,) = folder.glob("*.safetensors")
    tensors = safetensors.numpy.load(path.read_bytes())
    change(manifest, tensors)
    path.write_bytes(safetensors.numpy.save(tensors))
    manifest["sha256"] = dict.fromkeys(
        manifest["sha256"], hashlib.sha256(path.read_bytes()).hexdigest()
    )
    manifest["version"] = content_hash(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("preset", ["default", "paper", "deep"])
def test_a_model_comes_back_whole(tmp_path, preset):
    columns, labels = toy_table()
    columns["größe"] = np.where(labels == "flood", b"\xff\xfe", "é".encode())
    options = TrainOptions(preset, hidden=8, provenance={"files": ("a.csv",), "rows": np.int64(3)})
    model = train(columns, labels, options)
    save_model(model, tmp_path / "new/model")
    loaded = load_model(tmp_path / "new/model")
    assert loaded.provenance == {"files": ["a.csv"], "rows": 3}
    assert loaded.version == model.version == loaded.with_thresholds().version
    for found, expected in zip(loaded.predict(columns), model.predict(columns), strict=True):
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("pattern", ["manifest.json", "*.safetensors"])
@pytest.mark.parametrize("damage", ["cut", "changed", "empty", "gone"])
def test_damaged_files_are_refused(folder, pattern, damage):
    (path,) = folder.glob(pattern)
    content = path.read_bytes()
    path.unlink()
    damaged = {"cut": content[:-9], "changed": content.replace(b"1", b"2"), "empty": b""}
    if damage in damaged:
        path.write_bytes(damaged[damage])
    with pytest.raises(ModelError, match=f"cannot load .*{folder}"):
        load_model(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, t: m.update(format_version=2), "format version 2.*upgrade"),
        (lambda m, t: m["classes"].reverse(), "classes must be"),
        (lambda m, t: m["detectors"].pop(1), "detectors and classes disagree"),
        (lambda m, t: m["numbers"].pop(), "scaler.knots has the wrong shape"),
        (lambda m, t: m["spare"].update(activation="gelu"), "'gelu' is unknown"),
        (lambda m, t: m["thresholds"].update(attack=2), "between 0 and 1"),
        (lambda m, t: m.update(sha256={"../weights.safetensors": ""}), "manifest.json is damaged"),
        (lambda m, t: t.pop("softmax.bias"), "softmax.bias is missing"),
        (lambda m, t: t["detector.0.mask"].fill(99), "feature that does not exist"),
        (lambda m, t: t["detector.0.taps"].fill(99), "feature that does not exist"),
        (lambda m, t: t["detector.1.beta"].fill(np.nan), "NaN"),
    ],
)
def test_inconsistent_models_are_refused(folder, change, message):
    rewrite(folder, change)
    with pytest.raises(ModelError, match=message):
        load_model(folder)


def test_saving_replaces_a_model_and_keeps_other_files(folder):
    (folder / "notes.txt").write_text("mine")
    save_model(toy_model(seed=1), folder)
    assert load_model(folder).version == toy_model(seed=1).version
    assert sorted(path.suffix for path in folder.iterdir()) == [".json", ".safetensors", ".txt"]


def test_saving_leaves_other_folders_and_files_alone(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(ModelError, match="not a model"):
        save_model(toy_model(), tmp_path)
    with pytest.raises(ModelError, match="Not a directory"):
        save_model(toy_model(), tmp_path / "manifest.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"name": "a web app"}']


def test_a_save_that_fails_at_the_last_step_leaves_the_old_model(folder, monkeypatch):
    replace = Path.replace

    def fail_on_manifest(path, target):
        if target.name == "manifest.json":
            raise OSError(28, "No space left on device")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", fail_on_manifest)
    with pytest.raises(ModelError, match="No space left"):
        save_model(toy_model(seed=1), folder)
    assert load_model(folder).version == toy_model().version


def test_scoring_needs_no_training_library(folder):
    # numba imports parts of SciPy if they are there, so they are made to look absent.
    script = """
import sys
sys.modules.update(sklearn=None, scipy=None, confluent_kafka=None, faust=None)
import numpy as np
from stream_ids.models.bundle import load_model
model = load_model(sys.argv[1])
row = {name: np.array([1e6]) for name in model.inputs} | {"proto": np.array([b"tcp"])}
print(model.labels[model.predict(row).labels[0]])
"""
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True) == "flood\n"
