import numpy as np
from support.halves import batch, half

from stream_ids.demo.simulator import simulate
from stream_ids.features.routing import partition_of
from stream_ids.flows.record import Flows, blank_rows
from stream_ids.pipeline import repeats
from stream_ids.pipeline.shard import Shard, by_partition
from stream_ids.runtime.snapshots import Snapshot


def test_a_record_read_twice_is_dropped_and_counts_once():
    flows = simulate(seconds=30)
    once = Shard(0, 1).push(flows, 0)
    shard = Shard(0, 1)
    parts = [shard.push(flows[:900], 0), shard.push(flows[400:], 0), shard.push(flows[:10], 0)]
    assert [part.repeats for part in parts] == [0, 500, 10]
    np.testing.assert_array_equal(np.hstack([part.features for part in parts]), once.features)


def test_the_rest_of_a_message_and_another_topic_are_no_repeats():
    flows = simulate(seconds=30)[:4]
    flows.rows["offset"], flows.rows["index"] = 5, range(4)
    shard = Shard(0, 1)
    shard.push(flows[:2], 0)
    assert shard.push(flows, 0).flows.rows["index"].tolist() == [2, 3]
    flows.rows["source"] = 2**64 - 1
    assert len(shard.push(flows, 0).flows) == 4


def test_a_restored_shard_goes_on_as_the_original():
    flows, original, restored = simulate(seconds=30), Shard(0, 1), Shard(0, 1)
    original.push(flows[:800], 0)
    lone = batch(half("192.0.2.1:40000", "192.0.2.2:80", "S"))
    assert not len(original.push(lone, 10).flows)
    restored.restore(Snapshot.of(0, original.state()).state())
    for step in (lambda shard: shard.push(flows[700:], 11), lambda shard: shard.tick(10)):
        expected, actual = step(original), step(restored)
        assert actual.flows.ids.tolist() == expected.flows.ids.tolist() != []
        np.testing.assert_array_equal(actual.features, expected.features)


def test_a_scan_from_a_low_port_is_forwarded_to_the_scanners_partition_once():
    probes = batch(*(half("192.0.2.1:53", f"198.51.100.{n}:8080", "S") for n in range(1, 40)))
    shards, kept, sent = [Shard(number, 4) for number in range(4)], [], []
    for number, flows in by_partition(probes, 4):
        shards[number].push(flows, 0)
        released = shards[number].tick(0)
        kept.append(released.flows)
        sent += [(number, *away) for away in by_partition(released.elsewhere, 4)]
    assert sent
    for sender, home, flows in sent:
        kept.append(shards[home].push_forwarded(flows, sender, 1, 0).flows)
        assert not len(shards[home].push_forwarded(flows, sender, 1, 0).flows)
    scored = Flows.concat(kept)
    assert sorted(scored.ids.tolist()) == sorted(probes.ids.tolist())
    assert len(set(partition_of(scored.rows, 4).tolist())) == 1


def test_marks_are_bounded_and_forgetting_one_drops_nothing(monkeypatch):
    monkeypatch.setattr(repeats, "MAX_MARKS", 3)
    marks, rows = repeats.Marks(), blank_rows(5)
    rows["source"], rows["offset"] = range(5), 7
    assert marks.fresh(rows).all()
    assert marks.fresh(rows[::-1].copy()).tolist() == [False, False, False, True, True]
    assert len(marks.table) == 3
