from collections import deque
from types import SimpleNamespace

from stream_ids.demo.simulator import scenario
from stream_ids.runtime import blocks, rounds

FLOWS = scenario("port_scan", 100)


class Topic:
    """Stands in for a consumer."""

    def __init__(self):
        self.unread, self.end = deque(), 0

    def add(self, rows, forwarded=False, late_s=0):
        (block,) = blocks.Records.split(FLOWS[:rows], 1000, 1000 + late_s)
        block.forwarded_from = (1, self.end, 0) if forwarded else None
        offset, self.end = self.end, self.end + 1
        self.unread.append(
            SimpleNamespace(
                error=lambda: None,
                partition=lambda: 0,
                leader_epoch=lambda: 0,
                offset=lambda: offset,
                value=lambda: blocks.encode(block),
            )
        )

    def poll(self, _timeout_s):
        return self.unread.popleft() if self.unread else None


def offsets(reader):
    return [entry.offset for entry in reader.next(0)]


def test_a_round_is_filled_by_rows_and_the_block_that_does_not_fit_opens_the_next():
    topic = Topic()
    for rows in [4] * 12 + [10, 100]:
        topic.add(rows)
    reader = rounds.Rounds(topic, "routed", max_rows=50)
    assert [offsets(reader) for _ in range(4)] == [list(range(12)), [12], [13], []]


def test_forwarded_rows_wait_for_company_but_not_for_long(monkeypatch):
    monkeypatch.setattr(rounds, "HOLD_S", 60)
    topic = Topic()
    reader = rounds.Rounds(topic, "routed", max_rows=50)
    topic.add(30, forwarded=True)
    assert offsets(reader) == []
    topic.add(50)
    topic.add(30, forwarded=True)
    assert (offsets(reader), offsets(reader)) == ([0, 1], [])
    monkeypatch.setattr(rounds, "HOLD_S", 0)
    assert offsets(reader) == [2]


def test_a_backlog_waits_for_a_full_round_and_live_rows_do_not(monkeypatch):
    monkeypatch.setattr(rounds, "HOLD_S", 60)
    topic = Topic()
    reader = rounds.Rounds(topic, "routed", max_rows=50)
    found = []
    for late_s in (5, 5, 0.1):
        topic.add(25, late_s=late_s)
        found.append(offsets(reader))
    assert found == [[], [0, 1], [2]]
