"""Publish and count what leaves the pipeline: verdicts and rejects."""

import logging
from collections.abc import Mapping, Sequence

from stream_ids.alerts.rejects import reject_json
from stream_ids.flows.outcome import Reject
from stream_ids.runtime.clients import Sender
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.stage import Every

log = logging.getLogger(__name__)


class Outlet:
    def __init__(self, settings: Settings, sender: Sender, metrics: Metrics) -> None:
        self._settings, self._sender, self._metrics = settings, sender, metrics
        self._may_log = Every(60)

    def verdicts(self, values: list[bytes], keys: list[bytes], labels: Mapping[str, int]) -> None:
        self._sender.send_all(self._settings.verdict_topic, values, keys)
        for label, count in labels.items():
            self._metrics.verdicts.labels(label).inc(count)

    def rejects(self, rejects: Sequence[Reject], source_names: Mapping[int, str]) -> None:
        for reject in rejects:
            key, value = reject_json(reject, source_names)
            self._sender.send(self._settings.reject_topic, value, key)
            self._metrics.rejects.labels(reject.reason).inc()
        if rejects and self._may_log.due():
            log.warning(
                "Records are being rejected, such as %r; all are on the topic %s",
                rejects[0].detail,
                self._settings.reject_topic,
            )
