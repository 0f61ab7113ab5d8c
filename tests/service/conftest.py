"""The chaos run is mostly waiting, so it goes on beside the other tests of this folder."""

import signal
import subprocess
import sys

import pytest
from support.service import ROOT


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: "chaos_run" in item.fixturenames)


@pytest.fixture(scope="session")
def chaos_run(kafka, redis_url, tmp_path_factory):
    """The process, and its output file. `kafka` and `redis_url` show that those can run here."""
    output = tmp_path_factory.mktemp("chaos") / "output"
    command = [sys.executable, ROOT / "scripts/chaos", "--short"]
    with output.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        yield process, output
        process.send_signal(signal.SIGINT)  # if it still runs, it ends what it started


@pytest.fixture(autouse=True)
def start_chaos_early(request):
    if any("chaos_run" in item.fixturenames for item in request.session.items):
        request.getfixturevalue("chaos_run")
