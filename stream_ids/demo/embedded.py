"""The demo's services, on loopback: a broker, Redis and a real worker process."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Producer
from fakeredis import TcpFakeServer

from stream_ids.runtime.settings import PREFIX

STOP_WITHIN_S = 10


@contextmanager
def broker(topics: Sequence[str]) -> Iterator[str]:
    """librdkafka's built-in cluster. It keeps only 5 MiB a partition, so traffic must be paced."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 3})
    for topic in topics:
        host.list_topics(topic, timeout=10)  # asking creates it
    address = next(iter(host.list_topics(timeout=10).brokers.values()))
    yield f"{address.host}:{address.port}"


@contextmanager
def _process(
    command: Sequence[str], log: Path, environment: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen]:
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=log.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C is for the demo, which then ends its children
        )
    try:
        yield process
    finally:
        # Nothing of a demo is worth a graceful stop.
        process.kill()
        process.wait(STOP_WITHIN_S)


@contextmanager
def redis(folder: Path) -> Iterator[str]:
    """The real server where there is one."""
    if shutil.which("redis-server"):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        with _process(command, folder / "redis.log"):
            yield f"redis://127.0.0.1:{port}"
    else:
        with TcpFakeServer(("127.0.0.1", 0)) as server:
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"redis://127.0.0.1:{server.server_address[1]}"


@contextmanager
def worker(options: Mapping[str, object], log: Path) -> Iterator[subprocess.Popen]:
    """`options` are its settings, by field name."""
    environment = os.environ | {f"{PREFIX}{k.upper()}": str(v) for k, v in options.items()}
    command = [sys.executable, "-m", "faust", "-A", "stream_ids", "worker", "--without-web"]
    with _process(command, log, environment) as process:
        yield process
