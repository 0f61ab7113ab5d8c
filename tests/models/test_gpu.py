"""Each test runs on a mock of CuPy, and on a real GPU where there is one."""

import sys

import numpy as np
import pytest
from support.mock_cupy import mock_cupy
from support.toy_table import named, toy_model, toy_table

from stream_ids.errors import ModelError
from stream_ids.models.bundle import load_model, save_model
from stream_ids.models.device import CPU, resolve_device
from stream_ids.models.layer import ACTIVATIONS
from stream_ids.models.training import TrainOptions, train


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", mock_cupy())
    return sys.modules["cupy"]


@pytest.fixture(params=["mock", "real"])
def gpu(request):
    if request.param == "mock":
        request.getfixturevalue("mock")
    elif resolve_device("auto") is CPU:
        pytest.skip("needs CuPy and a CUDA GPU")
    return resolve_device("gpu")


@pytest.fixture
def on_gpu(gpu, tmp_path):
    def moved(model):
        save_model(model, tmp_path / "moved")
        return load_model(tmp_path / "moved", gpu.name)

    return moved


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_scores_match_the_cpu(on_gpu, activation):
    model = toy_model(activation=activation, hidden=8)
    x = model.encode(toy_table(300, seed=1)[0])
    np.testing.assert_allclose(on_gpu(model).score(x), model.score(x), rtol=1e-3, atol=1e-2)


def test_a_row_scores_the_same_in_any_block(on_gpu):
    model = on_gpu(toy_model())
    x = model.encode(toy_table(33_000, seed=1)[0])
    whole = model.score(x)
    for part in (slice(0, 0), slice(7, 8), slice(32_000, None)):
        assert np.array_equal(model.score(x[:, part]), whole[:, part])


@pytest.mark.parametrize("preset", ["default", "paper", "deep"])
def test_a_model_trained_on_the_gpu_agrees_with_the_cpu(gpu, preset, tmp_path):
    model = train(*toy_table(), TrainOptions(preset=preset, hidden=48, device="gpu"))
    assert model.detectors[0].device.name == "gpu"
    save_model(model, tmp_path / "model")
    columns, _ = toy_table(seed=1)
    on_cpu = named(load_model(tmp_path / "model", "cpu"), columns)
    assert np.mean(on_cpu == named(toy_model(preset=preset), columns)) > 0.99


def test_auto_takes_the_gpu_and_keeps_the_elm_there(mock, tmp_path):
    save_model(toy_model(), tmp_path / "model")
    model = load_model(tmp_path / "model")
    x = model.encode(toy_table(10)[0])
    model.detectors[0].score(x)
    mock.uploads.clear()
    model.detectors[0].score(x)
    assert mock.uploads == [x.shape]


def test_without_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert resolve_device("auto") is CPU
    with pytest.raises(ModelError, match=r"install stream-ids\[gpu\]"):
        resolve_device("gpu")


def test_with_cupy_but_no_driver(mock):
    def fail(*_):
        raise RuntimeError("cudaErrorInsufficientDriver")

    mock.ones = fail
    assert resolve_device("auto") is CPU
    with pytest.raises(ModelError, match=r"no working CUDA GPU.*InsufficientDriver"):
        resolve_device("gpu")
