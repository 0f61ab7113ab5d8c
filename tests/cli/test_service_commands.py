"""`check` and `publish` where there is no broker."""

import os
import subprocess
from importlib.metadata import version

from support.service import BIN, free_port


def run(*arguments, **variables):
    environment = os.environ | {f"STREAM_IDS_{name}": value for name, value in variables.items()}
    command = [BIN / "stream-ids", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_version():
    assert run("--version").stdout.strip() == version("stream-ids")


def test_check_names_everything_that_is_wrong_and_no_password():
    nobody = f"127.0.0.1:{free_port()}"
    checked = run("check", BROKERS=nobody, REDIS_URL=f"redis://:hunter2@{nobody}", MODEL="absent")
    failed = [line.split()[1] for line in checked.stdout.splitlines() if line.startswith("FAIL")]
    assert (checked.returncode, failed) == (1, ["model", "broker", "redis"])
    assert "hunter2" not in checked.stdout + checked.stderr


def test_publish_says_in_one_line_that_kafka_is_away():
    published = run("publish", __file__, BROKERS=f"127.0.0.1:{free_port()}")
    (line,) = published.stderr.splitlines()
    assert published.returncode == 1
    assert "cannot reach Kafka" in line
