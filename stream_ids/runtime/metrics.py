"""What a worker counts, for Prometheus."""

import collections
import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

LATENCY_BUCKETS_S = (0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)


def totals(counter: Counter) -> collections.Counter[str]:
    """A counter's values, by its label."""
    samples = (sample for family in counter.collect() for sample in family.samples)
    return collections.Counter(
        {"".join(s.labels.values()): int(s.value) for s in samples if s.name.endswith("_total")}
    )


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
        self.directions = self._counter("directions", "Verdicts by direction.", "direction")
        self.suppressed = self._counter("suppressed", "Attack verdicts that a rule marked.", "rule")
        self.lag = self._gauge("lag_messages", "Unread on this worker's flow partitions.")
        self.routed_lag = self._gauge("lag_blocks", "Undelivered on its routed partitions.")
        self.model_refused = self._gauge("model_refused", "1 if the active version is unusable.")
        self.last_record = self._gauge("last_record_timestamp_seconds", "By producer.", "producer")
        self.model = self._gauge("model_info", "1 for the model in use.", "version")
        self.drift = self._gauge(
            "input_drift", "Population stability index of each input.", "input"
        )
        self.reachable = self._gauge("reachable", "1 if it answered when last asked.", "service")
        self.latency = Histogram(
            "stream_ids_latency_seconds",
            "From a record's Kafka timestamp to its verdict, for the oldest record of each block.",
            buckets=LATENCY_BUCKETS_S,
            registry=self.registry,
        )

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="stream_ids", registry=self.registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, namespace="stream_ids", registry=self.registry)

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = time.thread_time()
        yield
        self._cpu.labels(step).inc(time.thread_time() - started)
