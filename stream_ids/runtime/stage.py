"""A stage of the worker that runs in a thread of its own, and how the worker gives up."""

import logging
import os
import threading
import time
from typing import NoReturn

from stream_ids.errors import StreamIdsError

log = logging.getLogger(__name__)


def abort(error: Exception) -> NoReturn:
    """End the process at once, committing nothing more. Whoever comes next replays."""
    expected = isinstance(error, StreamIdsError)
    log.critical("Stopping: %s", error, exc_info=None if expected else error)
    logging.shutdown()
    os._exit(1)


class Every:
    """True at most once a period."""

    def __init__(self, period_s: float) -> None:
        self._period_s, self._next_s = period_s, 0.0

    def due(self) -> bool:
        if (now_s := time.monotonic()) < self._next_s:
            return False
        self._next_s = now_s + self._period_s
        return True


class Stage(threading.Thread):
    """Calls `step` until stopped, then `close`. Any error in either ends the process."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = threading.Event()
        self.healthy_at = time.monotonic()

    def step(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def beat(self) -> None:
        """Tell the watchdog that this stage made progress, or has nothing to do."""
        self.healthy_at = time.monotonic()

    def run(self) -> None:
        try:
            self.beat()
            while not self.stopping.is_set():
                self.step()
            self.close()
        except Exception as error:
            abort(error)

    def stop(self) -> None:
        self.stopping.set()
        if self.is_alive():
            self.join()
