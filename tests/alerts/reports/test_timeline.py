import numpy as np

from stream_ids.alerts.reports.timeline import MAX_DRAWN, MAX_KEPT, Timeline

START_S = 1_700_000_000


def test_a_year_in_any_order_is_counted_exactly_in_bounded_memory():
    rng = np.random.default_rng(0)
    times_s, labels = START_S + rng.uniform(0, 365 * 86_400, 40_000), rng.integers(0, 2, 40_000)
    timeline = Timeline(["normal", "scan"])
    for part in np.array_split(np.arange(40_000), 10):
        timeline.add(times_s[part], labels[part])
        assert len(timeline._counts) <= 2 * MAX_KEPT
    series = timeline.series()
    expected = np.bincount(((times_s[labels == 1] - series.start_s) // series.step_s).astype(int))
    assert series.counts["scan"] == {bucket: n for bucket, n in enumerate(expected) if n}
    assert MAX_DRAWN / 3 < series.length <= MAX_DRAWN


def test_wrong_clocks_do_not_squeeze_the_chart():
    times_s = np.array([1, np.nan, np.inf, -5, 4e9, *range(START_S, START_S + 3000)])
    timeline = Timeline(["normal"])
    timeline.add(times_s, np.zeros(len(times_s), np.uint8))
    series = timeline.series()
    assert (series.step_s, series.totals) == (30, {"normal": 3000})
    assert timeline.totals.tolist() == [3005]


def test_records_without_times_have_no_series():
    timeline = Timeline(["normal"])
    timeline.add(np.full(3, np.nan), np.zeros(3, int))
    assert timeline.series() is None
