"""The worker on real Kafka: one verdict for each record, and the same one as `scan`."""

import json
from importlib.resources import files

import jsonschema
import numpy as np
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from support.parity import agreement, labels, produce_paced, scan_verdicts, write_log
from support.service import wait_for

from stream_ids.demo.simulator import scenario, simulate
from stream_ids.demo.zeek_json import zeek_json
from stream_ids.runtime.clients import connection
from stream_ids.runtime.cluster import Cluster


def validate(messages, name):
    schema = json.loads(files("stream_ids.schemas").joinpath(f"{name}.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for message in messages:
        validator.validate(message)


def by_id(verdicts):
    return sorted(verdicts, key=lambda verdict: verdict["flow_id"])


def test_it_waits_for_the_topic_and_scores_the_neighbours_of_bad_records(service, tmp_path):
    log = write_log(tmp_path / "conn.log", simulate(seconds=60))
    worker = service.start_worker(block_rows=97).ready()
    worker.wait_for_log("Waiting for the flow topic")
    assert "does not exist" in service.cli("check").stdout

    service.create_flow_topic(1, max_message_bytes=20_000_000)
    records = log.read_bytes().splitlines()
    bad = {
        10: (b'{"ts":', "malformed"),
        20: (b"", "empty"),
        30: (None, "empty"),
        40: (b'{"uid":"' + b"x" * 10_000_000 + b'"}', "oversized"),
        50: (b'{"a":' * 10_000 + b"1" + b"}" * 10_000, "malformed"),
    }
    for offset, (record, _) in bad.items():
        records.insert(offset, record)
    dns = b'{"_path":"dns","ts":1.0,"uid":"D1","id.orig_h":"192.0.2.1","query":"example.org"}'
    service.produce([*records, dns])
    service.settle(len(records))

    verdicts, rejects = service.verdicts(), service.rejects()
    assert by_id(verdicts) == by_id(scan_verdicts(service, log))
    assert {"normal", "scan"} <= {verdict["label"] for verdict in verdicts}
    validate(verdicts, "verdict")
    keys = [message.key().decode() for message in service.messages(service.settings.verdict_topic)]
    assert sorted(keys) == sorted(verdict["flow_id"] for verdict in verdicts)
    assert {r["position"]["offset"]: r["reason"] for r in rejects} == {
        offset: reason for offset, (_, reason) in bad.items()
    }
    assert {reject["position"]["source"] for reject in rejects} == {service.flow_topic}
    validate(rejects, "reject")
    counted = [worker.total(name) for name in ("records", "verdicts", "rejects", "skips")]
    assert counted == [len(records) + 1, len(verdicts), len(bad), 1]
    assert service.cli("check").returncode == 0


def test_the_public_logs_get_scans_labels_while_a_worker_joins_and_leaves(service, shared_data):
    logs = sorted((shared_data / "zeek").iterdir())
    expected = scan_verdicts(service, *logs)
    first = service.start_worker(block_rows=1500).ready()
    assert service.cli("publish", *logs[:3]).returncode == 0
    second = service.start_worker()
    assert service.cli("publish", *logs[3:6]).returncode == 0
    second.ready()
    assert service.cli("publish", *logs[6:]).returncode == 0
    wait_for(lambda: second.total("verdicts"), "the second worker's verdicts")
    assert first.stop() == 0
    service.settle(len(expected))

    verdicts = service.verdicts()
    assert labels(verdicts) == labels(expected)
    assert service.rejects() == []
    validate(verdicts[::20], "verdict")


def test_an_unkeyed_backlog_is_merged_by_time(service, tmp_path):
    log = write_log(tmp_path / "conn.log", simulate(seconds=1800))
    expected = scan_verdicts(service, log)
    service.create_flow_topic(8)
    produce_paced(service, log.read_bytes().splitlines())
    service.start_worker().ready()
    service.settle(len(expected))
    assert agreement(service.verdicts(), expected) >= 0.99


def test_windows_outlive_a_crash_and_a_clean_restart_repeats_nothing(service, tmp_path):
    log = write_log(tmp_path / "conn.log", simulate(seconds=120))
    thirds = np.array_split(np.array(log.read_bytes().splitlines(), object), 3)
    service.create_flow_topic(1)
    published = 0
    for part, end in zip(thirds, ("stop", "kill", "stop"), strict=True):
        worker = service.start_worker().ready()
        service.produce(part)
        service.settle(published := published + len(part))
        getattr(worker, end)()
    assert by_id(service.verdicts()) == by_id(scan_verdicts(service, log))
    routed = service.cluster.partitions([service.topics.routed])
    assert service.cluster.starts(routed) == service.cluster.ends(routed)


def test_records_that_retention_took_unread_are_reported(service):
    records = zeek_json(scenario("workstation", 100))
    service.create_flow_topic(1)
    service.produce(records[:10])
    worker = service.start_worker().ready()
    service.settle(10)
    worker.stop()
    service.produce(records[10:])
    admin = AdminClient(connection(service.settings))
    for deletion in admin.delete_records([TopicPartition(service.flow_topic, 0, 60)]).values():
        deletion.result()

    worker = service.start_worker().ready()
    service.settle(51)
    (reject,) = service.rejects()
    assert (reject["reason"], reject["position"]["offset"]) == ("expired", 10)
    assert worker.total("expired") == 50
    assert len(service.verdicts()) == 50


def test_a_worker_can_name_the_topic_of_a_record_that_another_one_read(service):
    service.create_flow_topic(1)
    in_epoch_3 = service.cluster.source(service.flow_topic) + 3
    assert Cluster(service.settings).topic_names({in_epoch_3, 1}) == {
        in_epoch_3: service.flow_topic
    }


def test_transaction_markers_are_no_loss_and_a_remade_topic_is_no_repeat(service):
    records = zeek_json(scenario("workstation", 60))
    service.create_flow_topic(1)
    producer = service.producer(**{"transactional.id": service.flow_topic})
    producer.init_transactions(60)
    for part in (records[:10], records[10:20]):
        producer.begin_transaction()
        for record in part:
            producer.produce(service.flow_topic, record)
        producer.commit_transaction(60)
    worker = service.start_worker().ready()
    service.settle(20)
    worker.stop()

    admin = AdminClient(connection(service.settings))
    admin.delete_topics([service.flow_topic])[service.flow_topic].result()
    wait_for(lambda: not service.cluster.partitions([service.flow_topic]), "the deletion")
    service.create_flow_topic(1)
    service.produce(records[20:])
    service.start_worker().ready()
    service.settle(60)
    assert (len(service.verdicts()), service.rejects()) == (60, [])
