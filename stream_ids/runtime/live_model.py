"""The model that a worker scores with, which follows the registry without a restart."""

import logging
import math
import time
from weakref import WeakValueDictionary

from stream_ids.errors import ModelError
from stream_ids.models.model import Model
from stream_ids.pipeline.gate import check_compatible
from stream_ids.pipeline.warm_up import warm_up
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.store.models import ModelRegistry

log = logging.getLogger(__name__)

RETRY_S = 30


class LiveModel:
    def __init__(self, settings: Settings, configured: Model, metrics: Metrics) -> None:
        self.configured, self._metrics = configured, metrics
        self._device = settings.device
        self._registry = ModelRegistry(settings) if settings.redis_url else None
        self._tried: str | None = None
        self._retry_at = math.inf
        # A model stays here for as long as a block that is out with the detectors refers to it.
        self._in_use: WeakValueDictionary[str, Model] = WeakValueDictionary()
        self._adopt(configured)

    def _adopt(self, model: Model) -> None:
        self.current = self._in_use.setdefault(model.version, model)
        self._metrics.model.clear()
        self._metrics.model.labels(model.version).set(1)

    def find(self, version: str) -> Model | None:
        return self._in_use.get(version)

    def refresh(self) -> None:
        """A Redis that has lost its data changes nothing, and neither does a bad model."""
        if not self._registry or (wanted := self._registry.active()) is None:
            return
        if wanted == self._tried and time.monotonic() < self._retry_at:
            return
        try:
            model = self._registry.load(wanted, self._device) if wanted else self.configured
            check_compatible(model, self.configured)
            warm_up(model)
        except ModelError as error:
            log.error("Keeping model %s: %s", self.current.version, error)
            self._metrics.model_refused.set(1)
            self._retry_at = time.monotonic() + RETRY_S
        else:
            self._adopt(model)
            self._metrics.model_refused.set(0)
            self._retry_at = math.inf
            log.info("Switched to model %s", model.version)
        self._tried = wanted
