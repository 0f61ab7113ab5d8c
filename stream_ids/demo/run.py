"""The demo: simulated traffic through a real worker, with its verdicts shown as they come."""

import math
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path
from subprocess import Popen
from typing import Any

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from stream_ids.alerts.messages import Incident, Verdict
from stream_ids.console.server import serving
from stream_ids.demo import embedded
from stream_ids.demo.simulator import simulate
from stream_ids.errors import SettingsError, StreamIdsError
from stream_ids.flows.producers.zeek import zeek_json
from stream_ids.flows.record import Flows
from stream_ids.runtime.clients import consumer
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.publisher import Publisher
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics

EPISODE_S = 600
STEP_S = 0.1
SHOW_EACH_LABEL_EVERY_S = 1.5
LAST_VERDICTS_WITHIN_S = 20
CONSOLE_PORT = 8080

Say = Callable[[str], None]


def _traffic() -> Iterator[list[bytes]]:
    """Each call gives the records of the flows that have ended since the last."""
    for seed in count():
        flows = simulate(seed, EPISODE_S, start_s=time.time())
        ends_s, sent = flows.rows["start_s"] + flows.rows["duration_s"], 0
        while sent < len(flows):
            ended = int(np.searchsorted(ends_s, time.time()))
            yield zeek_json(Flows(flows.rows, flows.ids)[sent:ended]) if ended > sent else []
            sent = ended


class Watcher:
    """Reads the verdict and incident topics as any consumer would, and shows a readable share."""

    def __init__(self, settings: Settings, say: Say) -> None:
        self.labels: Counter[str] = Counter()
        self.severities: dict[str, str] = {}
        self._shown_at: dict[str, float] = {}
        self._verdict_topic, self._say = settings.verdict_topic, say
        self._consumer = consumer(settings, "demo")
        partitions = Cluster(settings).partitions([settings.verdict_topic, settings.incident_topic])
        self._consumer.assign([TopicPartition(*at, OFFSET_BEGINNING) for at in partitions])

    def watch(self, seconds: float) -> None:
        for message in self._consumer.consume(10_000, seconds):
            if value := not message.error() and message.value():
                if message.topic() == self._verdict_topic:
                    self._verdict(msgspec.json.decode(value, type=Verdict))
                else:
                    self._incident(msgspec.json.decode(value, type=Incident))

    def _verdict(self, verdict: Verdict) -> None:
        self.labels[verdict.label] += 1
        if (
            time.monotonic() - self._shown_at.get(verdict.label, -math.inf)
            > SHOW_EACH_LABEL_EVERY_S
        ):
            self._shown_at[verdict.label] = time.monotonic()
            self._say(
                f"{time.strftime('%X')}  {verdict.label:<12} {verdict.confidence:4.0%}  "
                f"{verdict.proto:<5} {verdict.src_ip} -> {verdict.dst_ip} port {verdict.dst_port}"
            )

    def _incident(self, incident: Incident) -> None:
        if self.severities.get(incident.incident_id) != incident.severity:
            self.severities[incident.incident_id] = incident.severity
            self._say(f"{time.strftime('%X')}  INCIDENT ({incident.severity}): {incident.title}")

    def close(self) -> None:
        self._consumer.close()


def _check(worker: Popen, log: Path) -> None:
    if worker.poll() is not None:
        raise StreamIdsError(f"the demo's worker stopped:\n{log.read_text()[-4000:]}")


def _console(stack: ExitStack, settings: Settings) -> str:
    try:
        return stack.enter_context(serving(settings, "127.0.0.1", CONSOLE_PORT))
    except SettingsError:
        return stack.enter_context(serving(settings, "127.0.0.1", 0))


def run(seconds: float, say: Say) -> None:
    """Everything that this starts ends with it. It reads no settings but the defaults."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stream-ids-demo-")))
        defaults = Settings()
        topics = [*defaults.flow_topics, *Topics(defaults).owned(defaults.partitions)]
        options: dict[str, Any] = {
            "embedded_broker": True,
            "brokers": stack.enter_context(embedded.broker(topics)),
            "redis_url": stack.enter_context(embedded.redis(folder)),
        }
        settings, log = Settings(**options), folder / "worker.log"
        say("Starting a broker and a worker. The first run compiles kernels for about a minute.")
        worker = stack.enter_context(embedded.worker(options, log))
        watcher = stack.enter_context(closing(Watcher(settings, say)))
        url, publisher = _console(stack, settings), Publisher(settings)
        while "Scoring partitions" not in log.read_text():
            _check(worker, log)
            time.sleep(STEP_S)

        say(f"The traffic is simulated: an office under attack. The console is at {url}")
        say("A sample of the verdicts follows. Ctrl-C ends the demo.\n")
        traffic, ends_at = _traffic(), time.monotonic() + seconds
        with suppress(KeyboardInterrupt):
            while time.monotonic() < ends_at:
                publisher.send([(None, record) for record in next(traffic)])
                watcher.watch(STEP_S)
                _check(worker, log)
            ends_at += LAST_VERDICTS_WITHIN_S
            while watcher.labels.total() < publisher.sent and time.monotonic() < ends_at:
                watcher.watch(STEP_S)
        labels = ", ".join(f"{count:,} {label}" for label, count in watcher.labels.most_common())
        say(
            f"\n{publisher.sent:,} simulated flows, {watcher.labels.total():,} verdicts ({labels})."
        )
