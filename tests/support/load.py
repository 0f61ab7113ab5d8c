"""A sensor that keeps publishing simulated flows while something is done to the workers."""

import threading
import time
from itertools import count, cycle

from stream_ids.demo.simulator import simulate
from stream_ids.demo.zeek_json import zeek_json
from stream_ids.flows import addresses
from stream_ids.flows.record import Flows

EPISODE_S = 300
BURST_S = 0.02


class Load(threading.Thread):
    """Keyed by originator. The flows' ids are 0, 1, 2 and so on, as text.

    `tamper(number, record)` returns the messages to send for a flow.
    """

    def __init__(self, service, rate, tamper=lambda number, record: [record]):
        super().__init__(daemon=True)
        self.rate, self.tamper, self.flows, self.failures = rate, tamper, 0, []
        self._topic, self._stopping = service.flow_topic, threading.Event()
        self._producer = service.producer(
            **{
                "message.timeout.ms": 0,
                "queue.buffering.max.messages": 0,
                "topic.metadata.refresh.interval.ms": 2000,
                "compression.type": "lz4",
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self.failures.append(error),
            }
        )
        self._office = simulate(seconds=EPISODE_S, start_s=time.time())

    def _records(self):
        office, numbers = self._office, count()
        keys = addresses.to_text(office.rows["src_hi"], office.rows["src_lo"]).tolist()
        for start in cycle(range(0, len(office), 1000)):
            rows = office.rows[start : start + 1000]
            ids = office.ids[start : start + 1000].copy()
            ids[:] = [b"%d" % next(numbers) for _ in rows]
            yield from zip(keys[start : start + 1000], zeek_json(Flows(rows, ids)), strict=True)
            rows["start_s"] += EPISODE_S

    def run(self):
        records, due_at = self._records(), time.monotonic()
        while not self._stopping.wait(max(0, due_at - time.monotonic())):
            burst = max(1, int(self.rate * BURST_S))
            due_at = max(due_at, time.monotonic() - 1) + burst / self.rate
            for _ in range(burst):
                key, record = next(records)
                for message in self.tamper(self.flows, record):
                    self._producer.produce(self._topic, message, key)
                self.flows += 1
            self._producer.poll(0)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()
        assert self._producer.flush(120) == 0
        assert not self.failures
