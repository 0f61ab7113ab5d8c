"""Installed outside the checkout, as users install it."""

import json
import site
import subprocess
import sys
from pathlib import Path

import pytest
from support.parity import write_log
from support.service import ROOT

from stream_ids.demo.simulator import scenario


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_scan_and_the_worker_run_from_an_installed_copy(service, tmp_path, route):
    source = f"git+file://{ROOT}"
    if route == "wheel":
        run("git", "clone", ROOT, tmp_path / "clone")
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", tmp_path / "clone")
        (source,) = (tmp_path / "dist").glob("*.whl")
    home = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    python = home / "bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source)
    # The dependencies are borrowed. A path in a .pth file does not bring in the editable install.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    where = run(python, "-c", "import stream_ids.agents as a; print(a.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(packages)

    log = write_log(tmp_path / "conn.log", scenario("port_scan", 200))
    report = ["--report", tmp_path / "report.html"]
    scanned = run(home / "bin/stream-ids", "scan", log, "--verdicts", "-", *report, cwd=tmp_path)
    assert [json.loads(line)["label"] for line in scanned.splitlines()].count("scan") > 100
    service.start_worker([python, "-m", "faust", "-A", "stream_ids", "worker"]).ready()
    assert service.cli("publish", log).returncode == 0
    service.settle(200)
    assert len(service.verdicts()) == 200
