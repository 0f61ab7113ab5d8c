"""A broker that loses the end of a flow partition, and gives those offsets out again."""

import json
import os

from support.service import Service, local_kafka, restart_kafka

from stream_ids.demo.simulator import scenario
from stream_ids.flows.producers.zeek import zeek_json

KEPT, LOST, NEW = 60, 40, 70


def test_new_records_at_reused_offsets_get_verdicts_with_new_ids(tmp_path):
    # With no `uid`, a flow's id is made from its position. The port tells the records apart.
    template = json.loads(zeek_json(scenario("port_scan", 1))[0])
    del template["uid"]
    ports = range(1, 1 + KEPT + LOST + NEW)
    records = [json.dumps(template | {"id.resp_p": port}) for port in ports]
    home = tmp_path / "kafka"
    with (
        local_kafka(home, own=True) as brokers,
        Service(brokers, tmp_path, partitions=1) as running,
        Service(brokers, tmp_path, partitions=1) as stopped,
    ):
        sizes = {}
        for service in (running, stopped):
            service.create_flow_topic(1)
            service.produce(records[:KEPT])
            (segment,) = home.glob(f"data/{service.flow_topic}-0/*.log")
            sizes[segment] = segment.stat().st_size
            service.produce(records[KEPT:-NEW])
            service.start_worker()
        for service in (running, stopped):
            service.settle(KEPT + LOST)
        assert stopped.workers[0].stop() == 0

        with restart_kafka(home):
            for segment, size in sizes.items():
                os.truncate(segment, size)
            (home / "data/.kafka_cleanshutdown").unlink()
        # The partition grows past the committed offset before this worker sees it again.
        stopped.produce(records[-NEW:])
        stopped.start_worker()
        running.produce(records[-NEW:])

        for service in (running, stopped):
            service.settle(len(records) + 1, timeout_s=60)
            verdicts, (reject,) = service.verdicts(), service.rejects()
            assert sorted(verdict["dst_port"] for verdict in verdicts) == list(ports)
            assert len({verdict["flow_id"] for verdict in verdicts}) == len(records)
            assert reject["reason"] == "rewound"
            assert reject["position"]["source"] == service.flow_topic
            assert f"offsets {KEPT} to {KEPT + LOST - 1} " in reject["detail"]
