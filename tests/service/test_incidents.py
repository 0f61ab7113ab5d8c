import json
import time
from contextlib import ExitStack, contextmanager

import numpy as np
from support.service import RedisServer, wait_for
from support.sightings import CONTROLLER, INSIDE, evidence, flows, in_time_order, starter

from stream_ids.alerts.exports import read_incident
from stream_ids.demo.simulator import scenario
from stream_ids.demo.zeek_json import zeek_json
from stream_ids.flows.place import PLACE, places
from stream_ids.flows.record import Flows
from stream_ids.runtime import incident_view
from stream_ids.runtime.clients import Sender
from stream_ids.runtime.evidence import evidence_messages
from stream_ids.runtime.incidents import incident_stages
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.store.incidents import IncidentStore


def told(service):
    messages = service.messages(service.settings.incident_topic)
    found = [(message.key(), read_incident(message.value())) for message in messages]
    assert all(key.decode() == incident.incident_id for key, incident in found)
    return [incident for _, incident in found]


def latest(service):
    return {incident.incident_id: incident for incident in told(service)}


@contextmanager
def running(service, settings):
    with ExitStack() as stack:
        for stage in incident_stages(settings, service.cluster, starter):
            stage.start()
            stack.callback(stage.stop)
        yield


def test_incidents_close_and_survive_a_restart_and_the_loss_of_redis(
    service, tmp_path, monkeypatch
):
    monkeypatch.setattr(incident_view, "TIDY_EVERY_S", 0.5)
    redis = RedisServer(tmp_path)
    options = {"redis_url": redis.url, "incident_format": "ocsf", "incident_idle_s": 3}
    settings = Settings(**service.options | options)
    service.cluster.create(service.topics.owned(1))
    sender, store = Sender(settings), IncidentStore(settings)

    def send(offset):
        block = flows(20, "c2", INSIDE, CONTROLLER)
        block = Flows(block.rows, block.ids, {**block.columns, PLACE: places(0, offset, 20)})
        for message in evidence_messages(next(evidence(block)), 1):
            sender.send(service.topics.evidence, message)
        sender.flush()

    def states():
        return [(incident.status, incident.flows) for incident in told(service)]

    with running(service, settings):
        send(0)
        wait_for(lambda: ("closed", 20) in states(), "the incident to close")
    key = (service.topics.evidence, 0)
    assert service.cluster.starts([key])[key] == 1

    send(0)
    send(1)
    with running(service, settings), redis:
        wait_for(lambda: ("closed", 40) in states(), "the incident to grow")
        (incident,) = latest(service).values()
        for _ in range(2):
            wait_for(lambda: store.get([incident.incident_id]) == [incident], "the view", 30)
            store.redis.flushall()
    assert [state for state in states() if state[0] == "closed"] == [("closed", 20), ("closed", 40)]


def test_a_scan_and_a_flood_are_one_incident_each_through_a_crash_of_the_owner(service, tmp_path):
    log = in_time_order(scenario("port_scan", 100_000), scenario("spoofed_flood", 100_000))
    log = Flows(log.rows, np.strings.add(b"C", np.arange(len(log)).astype("S9")))
    (tmp_path / "conn.log").write_bytes(b"\n".join(zeek_json(log)) + b"\n")
    scan = service.cli("scan", "conn.log", "--incidents", "-")
    assert scan.returncode == 0, scan.stderr
    scanned = scan.stdout.splitlines()
    expected = {each["incident_id"]: each["flows"] for each in map(json.loads, scanned)}
    assert len(expected) == 2 and min(expected.values()) > 99_000

    service.create_flow_topic()
    owner = service.start_worker()
    owner.wait_for_log("Grouping incidents")
    other = service.start_worker().ready()
    assert service.cli("publish", "conn.log").returncode == 0
    wait_for(lambda: service.count(service.topics.evidence) > 3, "evidence")
    max((owner, other), key=last_grouped_at).kill()
    service.settle(len(log))
    wait_for(lambda: {k: v.flows for k, v in latest(service).items()} == expected, "the counts", 60)
    time.sleep(2)
    assert {k: v.flows for k, v in latest(service).items()} == expected


def last_grouped_at(worker):
    return max((line for line in worker.log.splitlines() if "Grouping inc" in line), default="")
