"""The Faust application that `faust -A stream_ids worker` runs."""

import asyncio
import faulthandler
import sys
from typing import Any

import faust
from faust.app.base import BootStrategy
from faust.types import TP

from stream_ids.errors import BrokerError, StreamIdsError
from stream_ids.models.bundle import load_model
from stream_ids.models.model import Model
from stream_ids.runtime import blocks
from stream_ids.runtime.join import Join
from stream_ids.runtime.live_model import LiveModel
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.monitoring import serve
from stream_ids.runtime.settings import Settings, load_settings
from stream_ids.runtime.stage import abort
from stream_ids.runtime.topics import Topics
from stream_ids.runtime.worker import Worker

from .aggregator import aggregator_agent
from .codec import BlockCodec
from .connection import broker_options
from .detectors import detector_agent
from .logs import QuietWorker

# For the classes and experts that a model from the registry may add.
SPARE_AGENTS = 4


class WithoutWeb(BootStrategy):
    # `--web-port` and `--web-bind` go to our own server, which answers when the loop is stuck.
    enable_web = False


class Application(faust.App):
    BootStrategy = WithoutWeb

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(
            settings.app_id,
            **broker_options(settings),
            producer_acks=1,
            producer_max_batch_size=blocks.MAX_BLOCK_BYTES,
            # Delivery does not rest on Faust's acks, so a rebalance need not wait for them.
            stream_wait_empty=False,
            stream_buffer_maxsize=32,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_bind="127.0.0.1",
            Worker=QuietWorker,
        )
        self._settings, self._topics = settings, Topics(settings)
        self._metrics, self._join = Metrics(), Join()
        self._model = LiveModel(settings, model, self._metrics)
        self._worker: Worker | None = None

        features = self.topic(self._topics.features, value_serializer=BlockCodec(blocks.Features))
        scores = self.topic(self._topics.scores, value_serializer=BlockCodec(blocks.Scores))
        pool = len(model.detectors) + (SPARE_AGENTS if settings.redis_url else 0)
        for number in range(pool):
            agent = detector_agent(self._model, slice(number, None, pool), scores, self._metrics)
            self.agent(features, name=f"detector-{number}")(agent)
        self.agent(scores, name="aggregator")(aggregator_agent(self._join, self._metrics))
        self.on_partitions_revoked.connect(self._let_go)
        self.on_partitions_assigned.connect(self._take_over)  # type: ignore[arg-type]

    async def on_first_start(self) -> None:
        faulthandler.enable(sys.__stderr__ or 2)  # a crash in a C library says where
        # Not calling Faust's own leaves no data folder behind; there are no tables to keep.
        try:
            self._worker = Worker(self._settings, self._model, self._join, self._metrics)
            if self.conf.web_enabled:
                address = self.conf.web_bind, self.conf.web_port
                serve(self._metrics.registry, self._worker.probes, *address)
        except StreamIdsError as error:
            abort(error)
        self._worker.start()

    async def _let_go(self, *_: Any, **__: Any) -> None:
        assert self._worker
        await asyncio.to_thread(self._worker.enrich.release)

    async def _take_over(self, _app: Any, assigned: set[TP], *_: Any, **__: Any) -> None:
        assert self._worker
        features, scores = (
            sorted(at.partition for at in assigned if at.topic == topic)
            for topic in (self._topics.features, self._topics.scores)
        )
        if features != scores:
            abort(BrokerError(f"Faust assigned features {features} but scores {scores}"))
        self._worker.enrich.assign(features)

    async def on_stop(self) -> None:
        if self._worker:
            await asyncio.to_thread(self._worker.stop)
        await super().on_stop()


try:
    _settings = load_settings()
    app = Application(_settings, load_model(_settings.model, _settings.device))
except StreamIdsError as error:
    sys.exit(f"stream-ids: {error}")
