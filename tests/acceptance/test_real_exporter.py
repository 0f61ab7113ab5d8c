"""softflowd reads a capture file, nfacctd publishes to Kafka, and the worker scores."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress

from support.capture import Capture
from support.service import unavailable, wait_for

PHONE, RESOLVER, SCANNER, VICTIM = "10.0.0.9", "10.0.0.1", "203.0.113.66", "10.0.0.5"
VISITS, PROBES = 20, 300
# Two halves each for a visit, its lookup and a ping; one for a probe, and every third is refused.
RECORDS = 4 * VISITS + 2 + PROBES + PROBES // 3

NFACCTD_SETTINGS = """\
nfacctd_ip: 127.0.0.1
nfacctd_port: {port}
plugins: kafka
aggregate: peer_src_ip, src_host, dst_host, src_port, dst_port, proto, tcpflags, sampling_rate, \
timestamp_start, timestamp_end
timestamps_since_epoch: true
kafka_output: json
kafka_broker_host: {host}
kafka_broker_port: {broker_port}
kafka_topic: {topic}
kafka_refresh_time: 1
"""


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return path or unavailable(f"needs {name}: apt-get install softflowd pmacct")


def write_capture(path):
    capture = Capture(time.time() - 120)
    for visit in range(VISITS):
        capture.lookup((PHONE, 40000 + visit), (RESOLVER, 53))
        capture.web((PHONE, 50000 + visit), (f"198.51.100.{visit % 7 + 1}", 443), 2 + visit)
        capture.now_s += visit % 5
    capture.ping(PHONE, RESOLVER)
    # From port 53 the probes pass for replies at first, and are routed to the victim's partition.
    for probe in range(PROBES):
        capture.probe((SCANNER, 53), (VICTIM, 2000 + probe), refused=probe % 3 == 0)
    capture.save(path)


@contextmanager
def nfacctd(brokers, topic, folder):
    """Yield the loopback port that it listens on."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    host, broker_port = brokers.rsplit(":", 1)
    settings, log = folder / "nfacctd.conf", folder / "nfacctd.log"
    values = {"port": port, "host": host, "broker_port": broker_port, "topic": topic}
    settings.write_text(NFACCTD_SETTINGS.format(**values))
    with log.open("w") as output:
        command = [program("nfacctd"), "-f", settings]
        daemon = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        wait_for(lambda: "Purging cache - END" in log.read_text(), f"nfacctd, see {log}", 60)
        yield port
    finally:
        with suppress(ProcessLookupError):
            os.killpg(daemon.pid, signal.SIGKILL)  # with the plugin processes that it forked
        daemon.wait()


def test_every_exported_record_gets_a_verdict(service, kafka, tmp_path):
    softflowd, capture = program("softflowd"), tmp_path / "made-up.pcap"
    write_capture(capture)
    service.create_flow_topic()
    worker = service.start_worker(pair_wait_s=5)
    with nfacctd(kafka, service.flow_topic, tmp_path) as port:
        worker.ready()
        reading = ["-d", "-r", capture, "-a", "-c", "none", "-p", tmp_path / "softflowd.pid"]
        exporting = ["-n", f"127.0.0.1:{port}", "-v", "9"]
        subprocess.run([softflowd, *reading, *exporting], check=True, capture_output=True)
        wait_for(lambda: service.count(service.flow_topic) >= RECORDS, "nfacctd's records", 60)
    service.settle(RECORDS)

    verdicts = service.verdicts()
    assert service.count(service.flow_topic) == RECORDS
    assert len({verdict["flow_id"] for verdict in verdicts}) == len(verdicts) == RECORDS
    assert not service.rejects()

    # The ping's halves tie in time and lose their type, so either end may be its originator.
    with_ports = [verdict for verdict in verdicts if verdict["proto"] != "icmp"]
    senders = Counter(verdict["src_ip"] for verdict in with_ports)
    assert senders == {PHONE: 4 * VISITS, SCANNER: PROBES + PROBES // 3}
    labels = Counter((verdict["src_ip"], verdict["label"]) for verdict in with_ports)
    assert labels[PHONE, "normal"] == senders[PHONE]
    assert labels[SCANNER, "scan"] > 0.9 * senders[SCANNER]
