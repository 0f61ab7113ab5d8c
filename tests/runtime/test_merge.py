import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_ids.runtime import merge


def lane(partition, times_ms, caught_up=False):
    made = merge.Lane(source=7, partition=partition)
    if times_ms:
        values = [b"%d@%d" % (partition, offset) for offset in range(len(times_ms))]
        made.add(values, np.arange(len(times_ms)), np.array(times_ms))
    made.caught_up = caught_up
    return made


def test_nothing_passes_a_partition_that_may_still_have_older_records():
    ahead, behind = lane(0, [10, 20, 30]), lane(1, [15])
    batch = merge.take([ahead, behind], 100)
    assert batch.values == [b"0@0", b"1@0"]
    assert batch.published_s == 0.01
    assert merge.take([ahead, behind], 100) is None
    assert (ahead.passed_offset, behind.passed_offset) == (1, 1)


def test_a_partition_that_is_caught_up_or_given_up_on_holds_nothing_back():
    assert merge.take([lane(0, [10, 20]), lane(1, [], caught_up=True)], 9).values == [
        b"0@0",
        b"0@1",
    ]
    lanes = [lane(0, [10]), lane(1, [])]
    assert merge.take(lanes, 9) is None
    merge.stop_waiting(lanes)
    assert merge.take(lanes, 9).values == [b"0@0"]


@given(
    st.lists(st.lists(st.integers(-1, 50), max_size=20), min_size=1, max_size=4), st.integers(1, 9)
)
def test_every_message_comes_once_with_its_position_in_its_partitions_order(times, limit):
    lanes = [lane(number, stamps, caught_up=True) for number, stamps in enumerate(times)]
    taken = []
    while batch := merge.take(lanes, limit):
        assert len(batch.values) <= limit
        places = batch.positions[["partition", "offset"]].tolist()
        assert batch.values == [b"%d@%d" % place for place in places]
        taken += places
    for number, stamps in enumerate(times):
        assert [offset for p, offset in taken if p == number] == list(range(len(stamps)))


def test_a_full_lane_is_paused_until_it_is_half_empty():
    full = merge.Lane(7, 0, caught_up=True)
    full.add([bytes(merge.BUFFER_BYTES // 96)] * 100, np.arange(100), np.zeros(100, int))
    assert full.should_pause(1)
    full.paused = True
    merge.take([full], 30)
    assert full.should_pause(1)
    merge.take([full], 30)
    assert not full.should_pause(1)
