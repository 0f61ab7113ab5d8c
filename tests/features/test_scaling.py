import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_ids.errors import ModelError
from stream_ids.features.scaling import MAX_CATEGORY_VALUES, MISSING_LEVEL, fit_scaler


def scaled(fitted, values, ranked=True):
    scaler = fit_scaler({"a": np.array(fitted)}, np.ones(len(fitted)), ranked)
    return scaler.encode({"a": np.array(values)})


@pytest.mark.parametrize("distinct", [1, 2, 3, 4, 5, 33, 64, 65, 128, 129, 5000])
def test_the_lookup_interpolates_between_the_knots(distinct):
    rng = np.random.default_rng(0)
    fitted = rng.lognormal(0, 4, distinct).astype(np.float32)
    scaler = fit_scaler({"a": fitted}, np.ones(distinct), ranked=True)
    values = np.r_[fitted, rng.lognormal(0, 5, 700), -1].astype(np.float32)
    expected = np.interp(values, scaler.knots[0], scaler.levels[0])
    np.testing.assert_allclose(scaler.encode({"a": values})[0], expected, atol=1e-6)


@given(st.lists(st.floats(), min_size=1), st.lists(st.floats(allow_nan=False)))
def test_any_numbers_keep_their_order_within_the_unit_range(fitted, values):
    x = scaled(fitted, sorted(values))[0]
    assert ((x >= 0) & (x <= 1 + 1e-6)).all()
    assert (np.diff(x) >= -1e-6).all()


def test_a_heavy_tail_is_spread_evenly_and_rare_values_stay_apart():
    values = np.sort(np.random.default_rng(0).lognormal(0, 4, 5000))
    np.testing.assert_allclose(scaled(values, values)[0], np.linspace(0, 1, 5000), atol=0.02)
    assert np.diff(scaled([0] * 9998 + [1, 2], [0, 1, 2])).min() > 0.2


def test_a_gap_is_a_value_of_its_own_only_if_training_had_gaps():
    assert scaled([1, 2, 3, np.nan], [np.nan]) == MISSING_LEVEL
    assert scaled([1, 2, 3], [np.nan]) == scaled([1, 2, 3], [2])


def test_categories_are_one_hot_and_an_unseen_value_is_none_of_them():
    x = scaled([b"udp", b"", b"tcp"], [b"tcp", b"", b"tcp6", b"zz"])
    assert x.T.tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0], [0, 0, 0]]


def test_only_the_commonest_categories_are_kept():
    x = scaled([b"%d" % n for n in range(500)] + [b"zz"] * 2, [b"zz"])
    assert (len(x), x.sum()) == (MAX_CATEGORY_VALUES, 1)


def test_min_max_and_codes():
    np.testing.assert_allclose(scaled([0, 1, 10], [-5, 5, 50], ranked=False), [[0, 0.5, 1]])
    assert scaled([b"a", b"b"], [b"b", b"a", b"c"], ranked=False).tolist() == [[1, 0.5, 0]]


def test_wrong_columns_are_named():
    columns = {"a": np.arange(2.0), "b": np.array([b"x", b"y"]), "c": np.arange(2.0)}
    scaler = fit_scaler(columns, np.ones(2), ranked=True)
    for changed, message in [
        ({"a": columns["a"]}, "missing: c, b"),
        (columns | {"c": np.ones(1)}, "column c does not have 2 rows"),
        (columns | {"b": columns["a"]}, "column b must be a category"),
        (columns | {"a": columns["b"]}, "column a must be a number"),
    ]:
        with pytest.raises(ModelError, match=message):
            scaler.encode(changed)
