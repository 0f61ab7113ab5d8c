"""Compare the worker's verdicts with `scan`'s."""

import json
import time

from stream_ids.demo.zeek_json import zeek_json


def write_log(path, flows):
    path.write_bytes(b"\n".join(zeek_json(flows)) + b"\n")
    return path


def scan_verdicts(service, *files, **options):
    scanned = service.cli("scan", *files, "--verdicts", "-", **options)
    assert scanned.returncode == 0, scanned.stderr
    return [json.loads(line) for line in scanned.stdout.splitlines()]


def labels(verdicts):
    return sorted((verdict["flow_id"], verdict["label"]) for verdict in verdicts)


def agreement(verdicts, expected):
    return len(set(labels(verdicts)) & set(labels(expected))) / len(expected)


def produce_paced(service, records, per_s=1000):
    """Unkeyed and spread evenly, with the Kafka timestamps of traffic at this rate."""
    producer = service.producer(**{"sticky.partitioning.linger.ms": 0})
    start_ms = int(time.time() * 1000) - len(records) * 1000 // per_s
    for number, record in enumerate(records):
        producer.produce(service.flow_topic, record, timestamp=start_ms + number * 1000 // per_s)
        if number % 50_000 == 0:
            producer.flush()
    assert producer.flush(60) == 0
