"""Latency and CPU of one worker on traffic as it arrives."""

import time

import numpy as np
import psutil
from confluent_kafka import OFFSET_END, TopicPartition
from support.load import Load

from benchmarks.backlog import cpu_s
from benchmarks.inputs import spread
from stream_ids.runtime.clients import consumer

RUN_S, SETTLE_S = 15, 3


def _windows(process, runs, wait):
    """The share of a core that the process uses in each of some periods, with their bounds."""
    wait(SETTLE_S)
    for _ in range(runs):
        started, used_s = time.monotonic(), cpu_s(process)
        wait(RUN_S)
        yield (cpu_s(process) - used_s) / (time.monotonic() - started), started, time.monotonic()


def _under_load(service, process, rate, runs):
    reader, sent_at, latencies = consumer(service.settings, "latency"), [], []
    partitions = service.cluster.partitions([service.settings.verdict_topic])
    ends = service.cluster.ends(partitions)
    reader.assign([TopicPartition(*at, ends.get(at, OFFSET_END)) for at in partitions])

    def stamp(_number, record):
        sent_at.append(time.monotonic())
        return [record]

    def receive(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            starts = [sent_at[int(message.key())] for message in reader.consume(10_000, 0.005)]
            now = time.monotonic()
            latencies.extend((start, now - start) for start in starts)

    with Load(service, rate, stamp) as load:
        periods = list(_windows(process, runs, receive))
    while len(latencies) < load.flows:
        receive(0.1)
    reader.close()
    start, took_s = np.array(latencies).T
    p99_ms = [1000 * np.quantile(took_s[(start > a) & (start < b)], 0.99) for _, a, b in periods]
    return p99_ms, [share for share, *_ in periods]


def live(bench):
    """publish-to-verdict latency, and CPU when idle and under steady load"""
    with bench.service(session_timeout_s=15) as service:
        service.create_flow_topic(8)
        process = psutil.Process(service.start_worker().ready().process.pid)
        for rate in (10_000, 10):
            p99_ms, shares = _under_load(service, process, rate, bench.runs)
            yield f"At {rate:,} flows/s: p99 from publish to verdict, ms", spread(p99_ms)
            yield f"At {rate:,} flows/s: share of a core", spread(shares, ".1%")
        idle = [share for share, *_ in _windows(process, bench.runs, time.sleep)]
        yield "Idle: share of a core", spread(idle, ".1%")
