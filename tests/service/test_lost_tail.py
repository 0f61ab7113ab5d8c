"""A broker that loses the end of a flow or routed partition, and gives those offsets out again."""

import json
import os
from contextlib import ExitStack

from support.service import Service, local_kafka, restart_kafka, wait_for

from stream_ids.demo.simulator import scenario
from stream_ids.demo.zeek_json import zeek_json
from stream_ids.flows.decoder import FlowDecoder
from stream_ids.runtime.ingest import Ingest
from stream_ids.runtime.metrics import Metrics

KEPT, LOST, NEW = 60, 40, 70


def test_new_records_at_reused_offsets_get_verdicts_with_new_ids(tmp_path):
    # With no `uid`, a flow's id is made from its position. The port tells the records apart.
    template = json.loads(zeek_json(scenario("port_scan", 1))[0])
    del template["uid"]
    ports = range(1, 1 + KEPT + LOST + NEW)
    records = [json.dumps(template | {"id.resp_p": port}) for port in ports]
    home = tmp_path / "kafka"
    with local_kafka(home, own=True) as brokers, ExitStack() as stack:
        services = [stack.enter_context(Service(brokers, tmp_path, partitions=1)) for _ in range(3)]
        running, stopped, crashed = services
        for service in services:
            service.create_flow_topic(1)
            service.produce(records[:KEPT])
            service.start_worker()
        sizes = {}
        for service in services:
            service.settle(KEPT)
            topic = service.topics.routed if service is crashed else service.flow_topic
            (segment,) = home.glob(f"data/{topic}-0/*.log")
            sizes[segment] = segment.stat().st_size
            service.produce(records[KEPT:-NEW])
        for service in services:
            service.settle(KEPT + LOST)
        crashed.workers[0].kill()
        assert stopped.workers[0].stop() == 0

        with restart_kafka(home):
            for segment, size in sizes.items():
                os.truncate(segment, size)
            (home / "data/.kafka_cleanshutdown").unlink()
        # Each partition grows back to its committed offset before a new worker reads it.
        for service in services:
            service.produce(records[-NEW:])
        stopped.start_worker()
        ingest = Ingest(crashed.settings, crashed.cluster, 1, FlowDecoder(), Metrics())
        ingest.start()
        stack.callback(ingest.stop)
        wait_for(lambda: crashed.count(crashed.topics.routed) > 1, "a block at the lost offset")
        crashed.start_worker()

        for service in services:
            service.settle(len(records) + (service is not crashed), timeout_s=60)
            verdicts = service.verdicts()
            assert sorted(verdict["dst_port"] for verdict in verdicts) == list(ports)
            assert len({verdict["flow_id"] for verdict in verdicts}) == len(records)
        assert f"lost the end of {crashed.topics.routed}[0]" in crashed.logs()
        for service in (running, stopped):
            (reject,) = service.rejects()
            assert reject["reason"] == "rewound"
            assert reject["position"]["source"] == service.flow_topic
            assert f"offsets {KEPT} to {KEPT + LOST - 1} " in reject["detail"]
