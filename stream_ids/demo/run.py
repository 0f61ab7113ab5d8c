"""The demo: simulated traffic through a real worker, with its verdicts shown as they come."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from subprocess import Popen
from threading import Event
from typing import Any

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from stream_ids.alerts.messages import Incident, Verdict
from stream_ids.alerts.reports.words import when
from stream_ids.console.incidents import address_of
from stream_ids.console.server import serving
from stream_ids.demo import embedded
from stream_ids.demo.simulator import simulate
from stream_ids.demo.zeek_json import zeek_json
from stream_ids.errors import SettingsError, StreamIdsError
from stream_ids.flows.record import Flows
from stream_ids.runtime.clients import consumer
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.publisher import Publisher
from stream_ids.runtime.settings import PREFIX, Settings
from stream_ids.runtime.topics import Topics

EPISODE_S = 600
FIRST_SEED = 35  # every class of attack is under way within 20 s
APP_ID = "simulated"  # which the console shows on every page
# On the embedded broker a block takes up to 3 s through Faust, and only a few are out at a time.
# Traffic in smaller steps would make more blocks than that, and verdicts would fall ever behind.
STEP_S = 1.0
POLL_S = 0.1
SHOW_EACH_LABEL_EVERY_S = 1.5
LAST_VERDICTS_WITHIN_S = 20
CONSOLE_PORT = 8080

Say = Callable[[str], None]


def _traffic() -> Iterator[list[bytes]]:
    """Each call gives the records of the flows that have ended since the last."""
    for seed in count(FIRST_SEED):
        flows = simulate(seed, EPISODE_S, start_s=time.time())
        ends_s, sent = flows.rows["start_s"] + flows.rows["duration_s"], 0
        while sent < len(flows):
            ended = int(np.searchsorted(ends_s, time.time()))
            yield zeek_json(Flows(flows.rows, flows.ids)[sent:ended]) if ended > sent else []
            sent = ended


class Watcher:
    """Reads the verdict and incident topics as any consumer would, and shows a readable share."""

    def __init__(self, settings: Settings, console_url: str, say: Say) -> None:
        self.labels: Counter[str] = Counter()
        self._severities: dict[str, str] = {}
        self._show_at: dict[str, float] = {}
        self._verdict_topic, self._url, self._say = settings.verdict_topic, console_url, say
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
        if time.monotonic() >= self._show_at.get(verdict.label, 0):
            self._show_at[verdict.label] = time.monotonic() + SHOW_EACH_LABEL_EVERY_S
            port = "" if verdict.proto in ("icmp", "icmp6") else f" port {verdict.dst_port}"
            self._show(
                f"{verdict.label:<12} {verdict.confidence:4.0%}  "
                f"{verdict.proto:<5} {verdict.src_ip} -> {verdict.dst_ip}{port}"
            )

    def _incident(self, incident: Incident) -> None:
        if self._severities.get(incident.incident_id) != incident.severity:
            self._severities[incident.incident_id] = incident.severity
            link = self._url + address_of(incident.incident_id)
            self._show(f"INCIDENT ({incident.severity}): {incident.title}\n{'':10}{link}")

    def _show(self, text: str) -> None:
        self._say(f"{when(time.time(), '%H:%M:%S')}  {text}")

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


def run(seconds: float, say: Say, stop: Event) -> None:
    """Everything that this starts ends with it. It reads no settings but the defaults."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stream-ids-demo-")))
        defaults = Settings(app_id=APP_ID)
        topics = [*defaults.flow_topics, *Topics(defaults).owned(defaults.partitions)]
        options: dict[str, Any] = {
            "app_id": APP_ID,
            "embedded_broker": True,
            "brokers": stack.enter_context(embedded.broker(topics)),
            "redis_url": stack.enter_context(embedded.redis(folder)),
        }
        settings, log = Settings(**options), folder / "worker.log"
        say("Starting a broker and a worker. The first run compiles kernels for about a minute.")
        worker = stack.enter_context(embedded.worker(options, log))
        url, publisher = _console(stack, settings), Publisher(settings)
        watcher = stack.enter_context(closing(Watcher(settings, url, say)))
        while "Scoring partitions" not in log.read_text():
            _check(worker, log)
            if stop.wait(POLL_S):
                return

        say(f"The traffic is simulated: an office under attack. The console is at {url}")
        say("To try the commands on its Models page, first run this in another terminal:")
        say(f"  export {PREFIX}REDIS_URL={options['redis_url']} {PREFIX}APP_ID={APP_ID}")
        say("A sample of the verdicts follows, with UTC times. Ctrl-C ends the demo.\n")
        traffic, ends_at = _traffic(), time.monotonic() + seconds
        while time.monotonic() < ends_at and not stop.is_set():
            publisher.send([(None, record) for record in next(traffic)])
            watcher.watch(STEP_S)
            _check(worker, log)
        say("Waiting for the last verdicts.")
        ends_at = time.monotonic() + LAST_VERDICTS_WITHIN_S
        while watcher.labels.total() < publisher.sent and time.monotonic() < ends_at:
            watcher.watch(POLL_S)
        labels = ", ".join(f"{count:,} {label}" for label, count in watcher.labels.most_common())
        say(
            f"\n{publisher.sent:,} simulated flows, {watcher.labels.total():,} verdicts ({labels})."
        )
