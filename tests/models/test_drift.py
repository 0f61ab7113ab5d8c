import numpy as np
import pytest

from stream_ids.models import drift
from stream_ids.models.drift import DriftMeter
from stream_ids.models.training import TrainOptions, train
from stream_ids.models.update import update


def draw(count, seed, shift=0.0, apps=(b"web", b"mail")):
    rng = np.random.default_rng(seed)
    columns = {"size": rng.normal(shift, 1, count), "rate": rng.normal(size=count)}
    return columns | {"app": rng.choice(apps, count)}, np.where(
        columns["rate"] > 1, "dos", "normal"
    )


@pytest.fixture(scope="module")
def model():
    return train(*draw(3000, 0), TrainOptions(hidden=16, device="cpu"))


def drifted(model, *batches):
    meter = DriftMeter(model)
    for columns, _ in batches:
        meter.add(model.encode(columns))
    indexes = meter.read()
    assert indexes.keys() == model.inputs.keys()
    assert all(index < 0.1 or index > 0.25 for index in indexes.values())
    return {name for name, index in indexes.items() if index > 0.25}


def test_only_the_input_that_moved_is_named(model):
    assert drifted(model, draw(2000, 1)) == set()
    assert drifted(model, draw(2000, 1, shift=1)) == {"size"}
    assert drifted(model, draw(2000, 1, apps=(b"web", b"never seen"))) == {"app"}


def test_it_is_silent_until_it_has_seen_enough_and_counts_tiny_blocks(model):
    meter, x = DriftMeter(model), model.encode(draw(drift.MIN_SAMPLES, 1)[0])
    for row in range(x.shape[1]):
        assert meter.read() == {}
        meter.add(x[:, row : row + 1])
    assert meter.read()


def test_old_traffic_leaves_the_window(model, monkeypatch):
    monkeypatch.setattr(drift, "WINDOW", 1000)
    usual = [draw(7000, seed) for seed in range(20)]
    assert drifted(model, draw(2000, 1, shift=3), *usual[:2]) == {"size"}
    assert drifted(model, draw(2000, 1, shift=3), *usual) == set()


def test_an_update_moves_the_reference(model):
    moved = update(model, *draw(3000, 1, shift=2), forget=0.01)
    assert drifted(moved, draw(2000, 2, shift=2)) == set()
