import numpy as np
import pytest
from support.conversations import EPOCH, answered, features, syn

from stream_ids.demo.simulator import simulate
from stream_ids.features.flow_features import flow_features
from stream_ids.features.host import HOST
from stream_ids.features.windows import HostWindows
from stream_ids.flows.record import COUNTED, join_rows

DAY = 86_400


@pytest.fixture(scope="module")
def office():
    return simulate(1, seconds=400, hosts=20).rows


def in_time_order(*parts):
    rows = join_rows(parts)
    return rows[np.argsort(rows["start_s"], kind="stable")]


@pytest.mark.parametrize("count", [1, 3, 30, 400, 20_000])
def test_distinct_ports_and_peers_are_counted(count):
    times, numbers = np.linspace(0, 100, count), np.arange(1, count + 1)
    ports, peers = features(syn(times, dst_port=numbers)), features(syn(times, dst_lo=numbers))
    for name in ("ports_5m", "failed_ports_5m", "failed_ports_1d", "failed_services_1d"):
        assert ports[f"host.{name}"][-1] == pytest.approx(count, rel=0.3)
    for name in ("peers_5m", "failed_peers_5m", "failed_services_1d"):
        assert peers[f"host.{name}"][-1] == pytest.approx(count, rel=0.3)
    assert ports["host.peers_5m"][-1] == peers["host.ports_5m"][-1] == 1
    assert ports["host.flows_5m"][-1] == count


def test_the_short_window_forgets_in_minutes_and_the_long_one_in_a_day():
    scan = syn(range(40), dst_port=np.arange(40))
    seen = features(join_rows([scan, answered(np.arange(100, DAY + 200, 100))]))
    after = {100: 40, 200: 41, 300: 42, DAY - 100: -3, DAY + 100: -1}
    assert seen["host.failed_ports_5m"][after[200]] > 30
    assert seen["host.failed_ports_5m"][after[300]] == 0
    assert seen["host.failed_ports_1d"][after[DAY - 100]] > 30
    assert seen["host.failed_ports_1d"][after[DAY + 100]] == 0


def test_a_slow_scan_shows_only_in_the_long_window():
    seen = features(syn(np.arange(50) * 900, dst_port=np.arange(50)))
    assert seen["host.flows_5m"].max() == 1
    assert seen["host.failed_ports_1d"][-1] == pytest.approx(50, rel=0.3)


@pytest.mark.parametrize("jump_s", [3600, 49 * DAY, -EPOCH + 5])
@pytest.mark.parametrize("where", [1, 50])
def test_a_lone_jump_does_not_move_the_clock(jump_s, where):
    steady = syn(np.arange(120) * 5, dst_port=np.arange(120) % 7)
    jumped = steady.copy()
    jumped["start_s"][where] += jump_s
    for name in ("host.flows_5m", "host.failed_ports_5m", "host.retries_1d"):
        np.testing.assert_equal(features(jumped)[name][61:], features(steady)[name][61:])


@pytest.mark.parametrize("change_s", [49 * DAY, -49 * DAY, -EPOCH])
def test_a_lasting_change_of_clock_is_followed(change_s):
    times = np.arange(200) * 10
    seen = features(join_rows([answered(times), answered(times + 2000 + change_s)]))
    assert 15 <= seen["host.flows_5m"][-100:].min() <= seen["host.flows_5m"][-100:].max() <= 30
    assert seen["host.service_interval_s"][-1] == pytest.approx(10, rel=0.05)


def test_late_rows_are_counted_without_turning_the_clock_back():
    times = np.arange(100.0)
    times[10::10] -= 7200
    assert features(syn(times))["host.flows_5m"][-1] == 100


def test_windows_slide_without_timestamps():
    seen = features(syn(range(2000), start_s=np.nan))
    assert 150 <= seen["host.flows_5m"][300:].min() <= seen["host.flows_5m"].max() <= 300
    assert not seen["host.service_regularity"].any()


def test_a_small_reordering_changes_no_count():
    rows = syn(np.linspace(0, 140, 200), dst_port=np.arange(200) % 90)
    swapped = rows[np.r_[np.arange(198) ^ 1, 198, 199]]
    for name, values in features(rows).items():
        if "service_" not in name:
            assert values[-1] == features(swapped)[name][-1], name


def test_regularity_and_similarity_tell_a_timer_from_chance():
    rng = np.random.default_rng(0)
    timer = features(answered(np.cumsum(rng.uniform(54, 66, 60))))
    sizes = rng.lognormal(9, 1.5, 60)
    chance = features(answered(np.cumsum(rng.exponential(60, 60)), resp_ip_bytes=sizes))
    assert timer["host.service_interval_s"][-1] == pytest.approx(60, rel=0.05)
    for name in ("host.service_regularity", "host.service_similarity"):
        assert timer[name][-1] > 0.9
        assert chance[name][-1] < 0.65


def test_a_beacon_is_tracked_through_heavy_browsing():
    peers = np.random.default_rng(0).integers(100, 400, 20_000)
    browsing = answered(np.arange(20_000) / 2, dst_lo=peers)
    rows = in_time_order(browsing, answered(np.arange(1000, 10_000, 300), dst_port=4444))
    assert features(rows)["host.service_visits"][rows["dst_port"] == 4444][-1] == 30


def test_the_rate_to_one_service():
    rate = features(syn(np.arange(6000) / 200))["host.service_flows_per_s"][3000:]
    assert 120 < rate.min() < rate.max() < 280


def test_batches_capacity_and_other_hosts_change_nothing(office):
    whole = flow_features(office, HostWindows(100_000))
    windows = HostWindows(len(np.unique(office[["src_hi", "src_lo"]])))
    cuts = np.sort(np.random.default_rng(0).integers(0, len(office), 300))
    pieces = [flow_features(part, windows) for part in np.split(office, cuts)]
    np.testing.assert_array_equal(np.hstack(pieces), whole)
    odd = office["src_lo"] % 2 == 1
    np.testing.assert_array_equal(flow_features(office[odd], HostWindows(5000)), whole[:, odd])


def test_counted_rows_read_the_window_and_leave_it_alone(office):
    once, twice = HostWindows(50), HostWindows(50)
    doubled = np.repeat(office, 2)
    doubled["traits"][1::2] |= COUNTED
    expected = flow_features(office, once)
    np.testing.assert_array_equal(flow_features(doubled, twice), np.repeat(expected, 2, axis=1))
    np.testing.assert_equal(twice.state(), once.state())


def test_a_counted_row_of_an_unknown_host_adds_no_host():
    windows = HostWindows(4)
    assert features(answered([0], traits=3 | COUNTED), windows)["host.flows_5m"] == 1
    assert len(windows) == 0


@pytest.mark.parametrize("max_hosts", [1, 40, 5000])
def test_restoring_continues_exactly(office, max_hosts):
    original, copy = HostWindows(max_hosts), HostWindows(max_hosts)
    flow_features(office[:5000], original)
    flow_features(office[-100:], copy)
    state = original.state()
    expected = flow_features(office[5000:], original)
    copy.restore(state)
    np.testing.assert_array_equal(flow_features(office[5000:], copy), expected)
    np.testing.assert_equal(copy.state(), original.state())


def test_state_holds_only_hosts_in_use():
    windows = HostWindows(262_144)
    flow_features(syn([0, 1], src_lo=[1, 2]), windows)
    assert HOST.itemsize <= 1024
    assert sum(values.nbytes for values in windows.state().values()) < 2200


def test_a_state_that_cannot_be_used_is_refused():
    windows = HostWindows(3)
    flow_features(syn([0, 1, 2], src_lo=[1, 2, 3]), windows)
    with pytest.raises(ValueError, match="do not fit"):
        HostWindows(2).restore(windows.state())
    with pytest.raises(ValueError, match="format"):
        windows.restore(windows.state() | {"version": np.array([99])})
    assert len(windows) == 3


def test_spoofed_sources_do_not_flush_established_hosts():
    windows, hosts = HostWindows(1000), np.arange(800)
    for _ in range(2):
        flow_features(answered(np.zeros(800), src_lo=hosts), windows)
    flood = features(syn(np.ones(100_000), src_lo=np.arange(10**6, 10**6 + 100_000)), windows)
    assert flood["host.flows_5m"].max() == 1
    assert len(windows) == 1000
    assert (features(answered(np.ones(800), src_lo=hosts), windows)["host.flows_5m"] == 3).all()


def test_a_full_table_gives_up_idle_hosts_before_active_ones():
    windows = HostWindows(64)
    for step in range(500):
        seen = features(answered([0, 0, 0], src_lo=[1000 + step, 1000 + step, 1]), windows)
        assert seen["host.flows_5m"][1] == 2
    assert seen["host.flows_5m"][2] > 400
