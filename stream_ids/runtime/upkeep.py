"""What a worker does every few seconds, apart from the flows, so that they never wait for it."""

import logging
import os
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import prometheus_client
from redis import RedisError

from stream_ids.errors import BrokerError, SettingsError
from stream_ids.runtime.live_model import LiveModel
from stream_ids.runtime.live_rules import LiveRules
from stream_ids.runtime.metrics import Metrics, totals
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.stage import Every, Stage
from stream_ids.runtime.store.activity import ActivityStore
from stream_ids.runtime.store.rules import RuleStore

log = logging.getLogger(__name__)

PERIOD_S = 2
MEASURE_EVERY_S = 5


class Upkeep(Stage):
    """`measure` refreshes the gauges that cost something, and returns this worker's lag."""

    def __init__(
        self,
        settings: Settings,
        model: LiveModel,
        rules: LiveRules,
        metrics: Metrics,
        measure: Callable[[], int],
    ) -> None:
        super().__init__("upkeep")
        self._model, self._rules, self._metrics, self._measure = model, rules, metrics, measure
        self._stores = settings.redis_url and (RuleStore(settings), ActivityStore(settings))
        self._worker_name = f"{socket.gethostname()}-{os.getpid()}"
        self._reported: dict[prometheus_client.Counter, Counter[str]] = {}
        self._lag, self._may_measure, self._may_log = 0, Every(MEASURE_EVERY_S), Every(60)

    def step(self) -> None:
        self.stopping.wait(PERIOD_S)
        self._rules.reload_file()
        self.exchange()
        if self._may_measure.due() and not self.stopping.is_set():
            try:
                self._lag = self._measure()
                self._metrics.reachable.labels("kafka").set(1)
            except BrokerError:
                self._metrics.reachable.labels("kafka").set(0)

    def exchange(self) -> None:
        """Fetch the model and the rules from Redis, and report to it."""
        if not self._stores:
            return
        rules, activity = self._stores
        try:
            self._model.refresh()
            self._rules.reload_console(rules)
            rules.report(self._worker_name, self._rules.from_file, self._rules.refused)
            self._report(rules.add_hits, self._metrics.suppressed)
            metrics = self._metrics
            self._report(
                lambda records, rejects, labels, directions: activity.report(
                    self._worker_name,
                    self._model.current.version,
                    self._lag,
                    records=records.total(),
                    rejects=rejects.total(),
                    labels=labels,
                    directions=directions,
                ),
                *(metrics.records, metrics.rejects, metrics.verdicts, metrics.directions),
            )
            self._metrics.reachable.labels("redis").set(1)
        except (RedisError, SettingsError) as error:
            self._metrics.reachable.labels("redis").set(0)
            if self._may_log.due():
                log.warning("Redis: %s; verdicts go on with the present model and rules", error)

    def _report(self, send: Callable[..., None], *counters: prometheus_client.Counter) -> None:
        """Send what each counter has gained since the last send that succeeded."""
        now = {counter: totals(counter) for counter in counters}
        send(*(now[counter] - self._reported.get(counter, Counter()) for counter in counters))
        self._reported |= now

    def close(self) -> None:
        if self._stores:
            with suppress(RedisError):
                self._stores[1].leave(self._worker_name)
