from dataclasses import replace

import numpy as np
import pytest

from stream_ids.demo.simulator import scenario
from stream_ids.errors import ModelError
from stream_ids.models.bundle import load_model
from stream_ids.pipeline.enrich import Enricher
from stream_ids.pipeline.score import score

POISON = 7.0


class Fussy:
    """A detector that raises on a block with a poisoned row, or on every block."""

    def __init__(self, inner, always=False):
        self.inner, self.name, self.always = inner, inner.name, always

    def score(self, x):
        if self.always or (x[0] == POISON).any():
            raise ArithmeticError("no")
        return self.inner.score(x)


@pytest.fixture(scope="module")
def block():
    model, flows = load_model(None), Enricher().push(scenario("port_scan", 50))
    return model, flows, model.encode(flows.columns)


def fussy(model, always=False):
    return replace(model, detectors=(Fussy(model.detectors[0], always), *model.detectors[1:]))


@pytest.mark.parametrize("poisoned", [[3, 40], list(range(50))])
def test_only_the_rows_on_which_a_detector_raises_are_rejected(block, poisoned):
    model, flows, x = block
    spoilt = x.copy()
    spoilt[0, poisoned] = POISON
    judged = score(fussy(model), flows, spoilt)
    assert [reject.offset for reject in judged.rejects] == flows.rows["offset"][poisoned].tolist()
    assert "raised ArithmeticError" in judged.rejects[0].detail
    expected = np.delete(score(model, flows, x).decision.probabilities, poisoned, axis=1)
    np.testing.assert_array_equal(judged.decision.probabilities, expected)


def test_a_detector_that_fails_on_everything_stops_the_run(block):
    model, flows, x = block
    with pytest.raises(ModelError, match="fails on every row"):
        score(fussy(model, always=True), flows, x)
