"""A worker that dies after one half of each conversation gives the verdicts that `scan` does."""

import json
import time

from support.service import wait_for

WAIT_S = 8
CLIENTS = 60


def goflow2(src, src_port, dst, dst_port, flags, packets, second):
    time_ns = (1_750_000_000 + second) * 10**9
    ends = {"src_addr": src, "src_port": src_port, "dst_addr": dst, "dst_port": dst_port}
    times = {"time_flow_start_ns": time_ns, "time_flow_end_ns": time_ns}
    counts = {"packets": packets, "bytes": 44 * packets**2}
    return json.dumps({"type": "IPFIX", "proto": "TCP", "tcp_flags": flags} | ends | times | counts)


def conversations():
    """(request, reply): visits to a web server, and a refused scan from port 53."""
    for n in range(CLIENTS):
        client, server = (f"10.0.0.{n + 1}", 50000 + n), ("198.51.100.7", 443)
        yield goflow2(*client, *server, 0x1B, 6, n), goflow2(*server, *client, 0x1B, 9, n)
        scanner, target = ("203.0.113.66", 53), ("10.0.1.5", 3000 + n)
        yield goflow2(*scanner, *target, 0x02, 1, n), goflow2(*target, *scanner, 0x14, 1, n)


def essence(verdicts):
    names = ("src_ip", "src_port", "dst_ip", "dst_port", "half", "label", "confidence")
    # The verdict's own position names a topic or a file. Repeats are dropped by it.
    unique = {verdict["flow_id"]: verdict for verdict in verdicts}.values()
    return sorted(
        tuple(verdict[name] for name in names) + tuple(verdict.get("missing", ()))
        for verdict in unique
    )


def test_a_crash_between_two_halves_changes_no_verdict(service, tmp_path):
    requests, replies = zip(*conversations(), strict=True)
    (tmp_path / "flows.jsonl").write_text("\n".join(requests + replies))
    scanned = service.cli("scan", "flows.jsonl", "--verdicts", "-")
    expected = essence(map(json.loads, scanned.stdout.splitlines()))
    assert len(expected) == 4 * CLIENTS, scanned.stderr

    service.create_flow_topic(1)
    worker = service.start_worker(pair_wait_s=WAIT_S).ready()
    service.produce(requests)
    flow_partitions = service.cluster.partitions([service.flow_topic])
    wait_for(
        lambda: not any(service.cluster.lag(service.topics.ingest_group, flow_partitions).values()),
        "ingest to commit the requests",
    )
    worker.kill()
    assert not service.verdicts()
    service.produce(replies)
    time.sleep(WAIT_S)  # by the clock alone, the requests have now waited in vain
    service.start_worker(pair_wait_s=WAIT_S)
    service.settle(len(expected))

    assert essence(service.verdicts()) == expected
