"""One worker that always has a backlog, from ever new source addresses."""

import time
from itertools import count

import psutil

from stream_ids.demo.simulator import scenario, simulate
from stream_ids.demo.zeek_json import zeek_json
from stream_ids.flows.record import Flows

BACKLOG = 300_000
MEMORY_LIMIT_MB = 1000
RETENTION = {"retention.bytes": 64 << 20, "segment.bytes": 32 << 20}


def _template(record):
    """The record with a gap for its time."""
    return b'{"ts":%.3f,' + record.partition(b",")[2]


def soak(service, minutes):
    """Yield the state once a minute. One record in four comes from an address never seen before."""
    office = simulate()
    ordinary = list(map(_template, zeek_json(Flows(office.rows, office.ids))))[:15_000]
    flood = scenario("spoofed_flood", 1)
    probe = _template(zeek_json(Flows(flood.rows, flood.ids))[0])
    head, _, tail = probe.partition(b'"id.orig_h":"')
    probe = head + b'"id.orig_h":"2001:db8::%x:%x"' + tail.partition(b'"')[2]

    service.cluster.create(
        dict.fromkeys((service.flow_topic, service.settings.verdict_topic), (8, RETENTION))
    )
    worker, producer = (
        service.start_worker().ready(),
        service.producer(**{"compression.type": "lz4"}),
    )
    process, sources = psutil.Process(worker.process.pid), count()
    started, sent, peak_mb = time.monotonic(), 0, 0
    for minute in range(1, minutes + 1):
        while time.monotonic() - started < 60 * minute:
            peak_mb = max(peak_mb, process.memory_info().rss / 1e6)
            if sent - service.count(service.settings.verdict_topic) > BACKLOG:
                time.sleep(0.2)
                continue
            now_s = time.time()
            records = [each % now_s for each in ordinary]
            records += [probe % (now_s, *divmod(next(sources), 65_536)) for _ in ordinary[::3]]
            for record in records:
                producer.produce(service.flow_topic, record)
            producer.flush()
            sent += len(records)
        memory_mb = process.memory_info().rss / 1e6
        yield {
            "minute": minute,
            "records": sent,
            "sources": sent // 4,
            "MB": round(memory_mb),
            "peak MB": round(peak_mb),
        }
        assert peak_mb < MEMORY_LIMIT_MB
    service.settle(sent)
    assert service.count(service.settings.verdict_topic) == sent
