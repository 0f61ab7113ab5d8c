"""Real brokers and worker processes on loopback, for tests, the benchmark and the chaos run."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from prometheus_client.parser import text_string_to_metric_families

from stream_ids.errors import BrokerError
from stream_ids.runtime.clients import connection
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
WORKER = (BIN / "faust", "-A", "stream_ids", "worker")


def unavailable(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def wait_for(condition, what, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def run_kafka_script(*arguments):
    command = [sys.executable, ROOT / "scripts/kafka", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@contextmanager
def local_kafka(folder, *options, own=False):
    """Yield the address of a new broker, or of the one that TEST_KAFKA names if any will do."""
    if not (options or own) and "TEST_KAFKA" in os.environ:
        yield os.environ["TEST_KAFKA"]
        return
    started = run_kafka_script("up", "--port", 0, "--dir", folder, *options)
    if started.returncode:
        unavailable(f"needs Kafka: {started.stderr}")
    try:
        yield started.stdout.splitlines()[-1]
    finally:
        run_kafka_script("down", "--wipe", "--dir", folder)


@contextmanager
def restart_kafka(folder):
    """A `local_kafka` is down for the length of the block."""
    port = (folder / "address").read_text().rpartition(":")[2]
    assert run_kafka_script("down", "--dir", folder).returncode == 0
    yield
    started = run_kafka_script("up", "--port", port, "--dir", folder)
    assert started.returncode == 0, started.stderr


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    """Keeps its data in `folder` across `stop` and `start`."""

    def __init__(self, folder, *options):
        self.folder, self.options, self.port = folder, options, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"

    def start(self):
        if not shutil.which("redis-server"):
            unavailable("needs redis-server")
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, *self.options]
        log_path = self.folder / "redis.log"
        with log_path.open("w") as log:
            self.process = subprocess.Popen(list(map(str, command)), cwd=self.folder, stdout=log)
        wait_for(lambda: "Ready to accept" in log_path.read_text(), "Redis", 20)
        return self

    def stop(self, *_):
        self.process.terminate()
        self.process.wait()

    __enter__, __exit__ = start, stop


class WorkerProcess:
    def __init__(self, command, environment, log_path):
        self.log_path = log_path
        with log_path.open("w") as log:
            self.process = subprocess.Popen(
                command, env=environment, cwd=log_path.parent, stdout=log, stderr=log
            )

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_for_log(self, text, times=1):
        def seen():
            exited = self.process.poll() is not None
            if not (found := self.log.count(text) >= times):
                assert not exited, f"the worker exited with {self.process.returncode}:\n{self.log}"
            return found

        wait_for(seen, f"{text!r} in {self.log_path}")

    def ready(self):
        self.wait_for_log("Scoring partitions")
        return self

    @property
    def url(self):
        self.wait_for_log("/metrics")
        return re.search(r"(http://\S+)/metrics", self.log)[1]

    def metrics(self):
        """{sample name: {label values: value}}"""
        with urllib.request.urlopen(f"{self.url}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        found = {}
        for sample in (sample for family in families for sample in family.samples):
            found.setdefault(sample.name, {})[",".join(sample.labels.values())] = sample.value
        return found

    def total(self, counter):
        return sum(self.metrics().get(f"stream_ids_{counter}_total", {}).values())

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Service:
    """One deployment with topics of its own. `options` are settings, by field name."""

    def __init__(self, brokers, folder, **options):
        name = f"t{uuid.uuid4().hex[:10]}"
        self.folder, self.workers = folder, []
        self.options = {
            "brokers": brokers,
            "app_id": name,
            "flow_topics": f"{name}.flows",
            "verdict_topic": f"{name}.verdicts",
            "incident_topic": f"{name}.incidents",
            "reject_topic": f"{name}.rejects",
            "session_timeout_s": 6,
        } | options
        self.settings = Settings(**self.options)
        self.topics, self.cluster = Topics(self.settings), Cluster(self.settings)
        self.flow_topic = self.settings.flow_topics[0]

    def environment(self, **options):
        """Names in capitals are variables as they stand."""
        return os.environ | {
            name if name.isupper() else f"STREAM_IDS_{name.upper()}": json.dumps(value)
            if type(value) is dict
            else str(value)
            for name, value in (self.options | options).items()
        }

    def start_worker(self, command=WORKER, **options):
        log_path = self.folder / f"{self.settings.app_id}-worker-{len(self.workers)}.log"
        self.workers.append(WorkerProcess(command, self.environment(**options), log_path))
        return self.workers[-1]

    def cli(self, *arguments, **options):
        return subprocess.run(
            [BIN / "stream-ids", *map(str, arguments)],
            env=self.environment(**options),
            cwd=self.folder,
            capture_output=True,
            text=True,
        )

    def create_flow_topic(self, partitions=8, **config):
        config = {name.replace("_", "."): value for name, value in config.items()}
        self.cluster.create({self.flow_topic: (partitions, config)})

    def producer(self, **config):
        options = {"enable.idempotence": True, "message.max.bytes": 50_000_000}
        return Producer(connection(self.settings) | options | config)

    def produce(self, values, partition=-1, **config):
        """Unkeyed, to the flow topic."""
        producer = self.producer(**config)
        for number, value in enumerate(values):
            producer.produce(self.flow_topic, value, partition=partition)
            if number % 50_000 == 0:
                producer.flush()
        assert producer.flush(60) == 0

    def count(self, topic):
        return sum(self.cluster.ends(self.cluster.partitions([topic])).values())

    def settle(self, outputs=0, timeout_s=120):
        """Wait for at least this many verdicts and rejects, and until all input is committed."""

        def settled():
            assert any(worker.process.poll() is None for worker in self.workers), self.logs()
            stages = {
                self.topics.ingest_group: self.settings.flow_topics,
                self.topics.enrich_group: [self.topics.routed],
            }
            published = self.count(self.settings.verdict_topic) + self.count(
                self.settings.reject_topic
            )
            return published >= outputs and not any(
                sum(self.cluster.lag(group, self.cluster.partitions(topics)).values())
                for group, topics in stages.items()
            )

        def settled_if_known():
            with suppress(BrokerError):  # a topic that was just created has no leader yet
                return settled()

        wait_for(settled_if_known, f"the workers that log to {self.folder}", timeout_s)

    def logs(self):
        return "\n".join(worker.log for worker in self.workers)

    def messages(self, topic):
        """Every message that is on a topic now."""
        options = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
        reader = Consumer(connection(self.settings) | options | {"fetch.wait.max.ms": 10})
        partitions = self.cluster.partitions([topic])
        reader.assign([TopicPartition(*partition, -2) for partition in partitions])
        ended = set()
        try:
            while len(ended) < len(partitions):
                for message in reader.consume(10_000, 0.05):
                    if not message.error():
                        yield message
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        ended.add(message.partition())
        finally:
            reader.close()

    def verdicts(self):
        return [json.loads(m.value()) for m in self.messages(self.settings.verdict_topic)]

    def rejects(self):
        return [json.loads(m.value()) for m in self.messages(self.settings.reject_topic)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        own = [
            name
            for name in self.cluster.partition_counts()
            if name.startswith(self.settings.app_id)
        ]
        if own:
            admin = AdminClient(connection(self.settings))
            for deletion in admin.delete_topics(own).values():
                deletion.result()
