"""What the worker logs: its own news always, and a library's complaint at a limited rate."""

import logging
from collections import defaultdict

import faust

from stream_ids.runtime.stage import Every

REPEAT_AFTER_S = 10


class Throttle(logging.Filter):
    """While Kafka is away, each client would log every attempt to connect."""

    def __init__(self) -> None:
        super().__init__()
        self._places: dict[tuple, Every] = defaultdict(lambda: Every(REPEAT_AFTER_S))

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("stream_ids") or record.levelno < logging.WARNING:
            return True
        return self._places[record.name, record.lineno].due()


class QuietWorker(faust.Worker):
    def on_setup_root_logger(self, logger: logging.Logger, level: int) -> None:
        # The spinner would turn on debug records in every library, only to count them.
        self.spinner = None
        for handler in logger.handlers:
            handler.setLevel(logging.NOTSET)
            handler.addFilter(Throttle())
        # At debug level this one prints whole requests, and with them the SASL password.
        logging.getLogger("aiokafka.conn").setLevel(max(logger.level, logging.INFO))
        logging.getLogger("stream_ids").setLevel(min(logger.level, logging.INFO))
