"""Publish and count the records that get no verdict."""

import logging
from collections import Counter
from collections.abc import Sequence

from stream_ids.alerts.rejects import reject_json
from stream_ids.flows.outcome import Reject
from stream_ids.runtime.clients import Sender
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.stage import Every

log = logging.getLogger(__name__)


class RejectOutlet:
    def __init__(
        self, settings: Settings, cluster: Cluster, sender: Sender, metrics: Metrics
    ) -> None:
        self._topic, self._sender, self._metrics = settings.reject_topic, sender, metrics
        self._cluster, self._may_log = cluster, Every(60)

    def send(self, rejects: Sequence[Reject]) -> None:
        if not rejects:
            return
        topic_names = self._cluster.topic_names({reject.source for reject in rejects})
        for reject in rejects:
            key, value = reject_json(reject, topic_names)
            self._sender.send(self._topic, value, key)
        for reason, count in Counter(reject.reason for reject in rejects).items():
            self._metrics.rejects.labels(reason).inc(count)
        if self._may_log.due():
            example = rejects[0].detail
            log.warning("Rejecting records, such as %r; all are on %s", example, self._topic)
