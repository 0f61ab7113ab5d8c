"""Put records on the flow topic, as a sensor would."""

import time
from collections.abc import Sequence

from stream_ids.errors import BrokerError
from stream_ids.runtime.clients import Sender
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.settings import Settings

BURST_S = 0.01
DELIVERY_TIMEOUT_MS = 60_000
# Kafka's default limit on a message, less room for its key and headers.
MAX_MESSAGE_BYTES = 990_000


class Publisher:
    """Sends to the first flow topic, and creates it if it is missing."""

    def __init__(self, settings: Settings, rate: float | None = None) -> None:
        self.topic, self.sent, self._rate = settings.flow_topics[0], 0, rate
        Cluster(settings).create({self.topic: (settings.partitions, {})})
        self._sender = Sender(settings, message_timeout_ms=DELIVERY_TIMEOUT_MS)
        self._next_s = 0.0

    def send(self, messages: Sequence[tuple[bytes | None, bytes]]) -> None:
        step = max(1, int(self._rate * BURST_S) if self._rate else len(messages))
        for start in range(0, len(messages), step):
            keys, values = zip(*messages[start : start + step], strict=True)
            if self._rate:
                # After a pause in the input, make up for a moment of it and no more.
                self._next_s = max(self._next_s or time.monotonic(), time.monotonic() - 0.5)
                time.sleep(max(0, self._next_s - time.monotonic()))
                self._next_s += len(values) / self._rate
            if max(map(len, values)) > MAX_MESSAGE_BYTES:
                # The worker rejects the beginning of such a record as it would the whole.
                values = tuple(value[:MAX_MESSAGE_BYTES] for value in values)
            self._sender.send_all(self.topic, values, keys)
            self.sent += len(values)

    def flush(self) -> None:
        try:
            self._sender.flush()
        except BrokerError as error:
            raise BrokerError(f"{error}; not all of the records were published") from None
