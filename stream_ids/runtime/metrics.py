"""What a worker counts, for Prometheus."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.records = self._counter("records", "Records read from the flow topics.")
        self.verdicts = self._counter("verdicts", "Verdicts published.", "label")
        self.rejects = self._counter("rejects", "Records that got no verdict.", "reason")
        self.skips = self._counter("skips", "Records that are no flows.", "kind")
        self.repeats = self._counter("repeats", "Records read again after a crash, and dropped.")
        self.expired = self._counter("expired", "Records that retention deleted unread.")
        self.resent = self._counter("resent_blocks", "Feature blocks that had to be sent again.")
        self._cpu = self._counter("cpu_seconds", "CPU time by step of the pipeline.", "step")

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, namespace="stream_ids", registry=self.registry)

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = time.thread_time()
        yield
        self._cpu.labels(step).inc(time.thread_time() - started)
