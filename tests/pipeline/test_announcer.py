import pytest
from support.sightings import (
    CONTROLLER,
    DAY,
    HOUR,
    INSIDE,
    NOON,
    evidence,
    flows,
    incidents,
    starter,
)

from stream_ids.flows.place import PLACE, places
from stream_ids.flows.record import Flows
from stream_ids.pipeline.announcer import Announcer

START_S = 2e9


class Owner:
    """An announcer on a clock that the test winds."""

    def __init__(self, state=None, now_s=START_S):
        self.announcer, self.now_s = Announcer(), now_s
        if state:
            self.announcer.restore(state)

    def add(self, block, offset, partition=0, routed_id=1):
        columns = {**block.columns, PLACE: places(partition, offset, len(block))}
        (part,) = evidence(Flows(block.rows, block.ids, columns))
        return self.announcer.last_word(self.announcer.add(part, routed_id, self.now_s), starter())

    def wait(self, seconds, step_s=1):
        told = []
        for _ in range(seconds // step_s):
            told += self.announcer.due(starter(), self.now_s, self.now_s - HOUR)
            self.now_s += step_s
        return told


def beacon(count=20, **options):
    return flows(count, "c2", INSIDE, CONTROLLER, **options)


def states(told):
    return [(incident.status, incident.flows) for incident in told]


def test_an_incident_opens_grows_closes_and_reopens_under_the_id_that_scan_gives():
    owner = Owner()
    owner.add(beacon(), 0)
    told = owner.wait(3)
    owner.add(beacon(), 1)
    told += owner.wait(60) + owner.wait(3 * HOUR, 600)
    owner.add(beacon(at=NOON + 3 * HOUR), 2)
    told += owner.wait(3)
    assert states(told) == [("open", 20), ("open", 40), ("closed", 40), ("open", 60)]
    assert {incident.incident_id for incident in told} == {incidents(beacon())[0].incident_id}
    assert [i.revision for i in told] == sorted({i.revision for i in told})


def test_growth_is_told_ever_less_often():
    owner, told = Owner(), []
    for offset in range(600):
        owner.add(beacon(1), offset)
        told += owner.wait(1)
    told += owner.wait(100)
    assert 10 < len(told) < 45 and told[-1].flows == 600


def test_flow_time_closes_nothing():
    owner = Owner()
    owner.add(beacon(), 0)
    owner.add(flows(1, src="10.0.0.99", at=NOON + 49 * DAY), 1)
    assert states(owner.wait(60)) == [("open", 20), ("open", 1)]


def test_a_replay_in_other_blocks_counts_once_but_a_new_routed_topic_counts():
    owner = Owner()
    owner.add(beacon(10), 7)
    owner.add(beacon(5), 3, partition=255)
    owner.add(beacon(20), 7)
    owner.add(beacon(20), 6)
    assert owner.wait(3)[-1].flows == 25
    owner = Owner(owner.announcer.state(), owner.now_s)
    owner.add(beacon(20), 7)
    assert owner.wait(60) == []
    owner.add(beacon(20), 0, routed_id=2**64 - 1)
    assert owner.wait(60)[-1].flows == 45


@pytest.mark.parametrize(("pause_s", "merged"), [(1, 0), (10, 2)])
def test_the_start_of_a_flood_is_held_back_or_else_taken_back(pause_s, merged):
    owner = Owner()
    owner.add(Flows.concat([flows(30, sources=30), flows(1, src=INSIDE)]), 0)
    told = owner.wait(pause_s)
    owner.add(flows(900, src="198.18.9.0", sources=900), 1)
    last = {incident.incident_id: incident for incident in told + owner.wait(30)}
    assert sorted(states(last.values())) == [("merged", 0)] * merged + [("open", 931)]


def test_a_new_owner_takes_back_what_the_old_one_told_after_its_snapshot():
    new = Owner()
    new.add(flows(1, src=INSIDE), 0)
    new.announcer.resume()
    new.add(flows(900, sources=900), 1)
    assert sorted(states(new.wait(30))) == [("merged", 0), ("open", 901)]


def test_a_crowd_is_told_a_few_at_a_time_and_nothing_retired_is_lost():
    owner = Owner()
    owner.add(flows(2600, "c2", "10.1.0.0", CONTROLLER, sources=2600), 0)
    assert len(owner.wait(2)) == 50
    assert owner.add(beacon(1, at=NOON + 49 * DAY), 1) == []
    assert states(owner.add(beacon(200, at=NOON + 2 * HOUR), 2)) == [("closed", 1)] * 512
