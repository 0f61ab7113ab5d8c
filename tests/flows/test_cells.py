from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_ids.flows.cells import Column


@given(st.floats(-1e30, 1e30) | st.integers(-(10**25), 10**25))
def test_numbers_read_as_python_reads_them(number):
    read = Column.of_texts([repr(number)]).numbers()[0]
    assert read == pytest.approx(number, rel=1e-15, abs=1e-280)


@pytest.mark.parametrize(
    ("text", "with_points", "with_commas"),
    [
        ("1,234", 1234, 1.234),
        ("1.234", 1.234, 1234),
        ("0,25", 0.25, 0.25),
        ("1,234.5", 1234.5, 1234.5),
        ("1.234,5", 1234.5, 1234.5),
        ("1\u202f234", 1234, 1234),
        *(
            (text, np.nan, np.nan)
            for text in ("", "-", ".", "1e", "1e+", "1,2,3", "10.168.100.149")
        ),
    ],
)
def test_numbers_as_spreadsheets_write_them(text, with_points, with_commas):
    cells = Column.of_texts([text])
    read = [cells.numbers()[0], replace(cells, decimal_comma=True).numbers()[0]]
    np.testing.assert_equal(read, [with_points, with_commas])


@given(st.datetimes(datetime(1970, 1, 2), datetime(2200, 1, 1)), st.integers(-720, 840))
def test_iso_times_read_as_python_reads_them(naive, minutes):
    zoned = naive.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    texts = [str(naive), f"{naive.isoformat()}Z", zoned.isoformat(), f"{zoned:%FT%T.%f%z}"]
    expected = [naive.replace(tzinfo=UTC).timestamp()] * 2 + [zoned.timestamp()] * 2
    assert Column.of_texts(texts).times_s() == pytest.approx(expected, abs=1e-5)


def test_an_epoch_shows_its_unit_by_its_size():
    texts = ["1700000000.25", "1700000000250", "1700000000250000", "1700000000250000000"]
    assert Column.of_texts(texts).times_s() == pytest.approx([1700000000.25] * 4, abs=1e-5)


def test_lookup_keeps_apart_more_texts_than_it_has_slots():
    texts = [f"t{n % 9000}" for n in range(20_000)]
    assert Column.of_texts(texts).lookup(str, object).tolist() == texts


def test_text_is_cut_to_valid_utf8():
    assert Column.of_texts(["aé".encode(), b"\xff", b""]).text(2).tolist() == [b"a", b"", b""]
