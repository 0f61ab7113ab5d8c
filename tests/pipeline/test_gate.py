import pytest
from support.experts import expert

from stream_ids.errors import ModelError
from stream_ids.models.bundle import load_model
from stream_ids.models.fusion.building import fuse
from stream_ids.pipeline.gate import Comparison, check_compatible


def objections(**changes):
    active = {"macro_f1": 0.9, "false_positive_rate": 0.1, "detection_rate": 0.95}
    return Comparison(active, active | changes).objections


def test_a_candidate_may_trade_a_little_detection_for_far_fewer_false_alarms():
    assert objections() == []
    assert objections(detection_rate=0.93, false_positive_rate=0.01) == []


@pytest.mark.parametrize(
    ("changes", "objection"),
    [
        ({"macro_f1": 0.89}, "macro-F1"),
        ({"false_positive_rate": 0.11, "detection_rate": 0.99}, "more false alarms"),
        ({"detection_rate": 0.9}, "loses more in detection"),
    ],
)
def test_each_way_of_being_worse_is_named(changes, objection):
    (found,) = objections(**changes)
    assert objection in found


def test_a_candidate_must_score_what_the_workers_read():
    both = fuse((name, expert(name)) for name in ("floods", "logins"))
    check_compatible(both, both)
    with pytest.raises(ModelError, match="every kind of record"):
        check_compatible(expert("logins"), both)
    with pytest.raises(ModelError, match="needs inputs that the workers do not read"):
        check_compatible(load_model(None), expert("logins"))
