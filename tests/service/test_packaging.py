"""Installed outside the checkout, as users install it."""

import hashlib
import json
import site
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.parity import write_log
from support.service import ROOT

from stream_ids.demo.simulator import scenario


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, route):
    """Returns the new environment's site-packages."""
    source = f"git+file://{ROOT}"
    if route == "wheel":
        run("git", "clone", ROOT, folder / "clone")
        run(sys.executable, "-m", "build", "--outdir", folder / "dist", folder / "clone")
        (source,) = (folder / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", folder / route)
    pip = [sys.executable, "-m", "pip", "--python", folder / route / "bin/python"]
    run(*pip, "install", "--no-deps", "--no-compile", source)
    (packages,) = folder.glob(f"{route}/lib/*/site-packages")
    return packages


def contents(packages):
    paths = [*packages.glob("stream_ids/**/*"), *packages.glob("stream_ids-*/entry_points.txt")]
    return {
        path.relative_to(packages): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in paths
        if path.is_file()
    }


def test_scan_and_the_worker_run_from_an_installed_copy(service, tmp_path):
    with ThreadPoolExecutor() as pool:
        packages, from_git = pool.map(install, [tmp_path] * 2, ["wheel", "git"])
    # Both routes give the same files, so only one of them has to compile its kernels.
    assert contents(packages) == contents(from_git)
    home = tmp_path / "wheel"
    python = home / "bin/python"
    # The dependencies are borrowed. A path in a .pth file does not bring in the editable install.
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    where = run(python, "-c", "import stream_ids.agents as a; print(a.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(packages)
    # The README starts the worker in the clone, whose own package then hides the installed one.
    assert "aggregator" in run(python, "-m", "faust", "-A", "stream_ids", "agents", cwd=ROOT)

    log = write_log(tmp_path / "conn.log", scenario("port_scan", 200))
    report = ["--report", tmp_path / "report.html"]
    scanned = run(home / "bin/stream-ids", "scan", log, "--verdicts", "-", *report, cwd=tmp_path)
    assert [json.loads(line)["label"] for line in scanned.splitlines()].count("scan") > 100
    service.start_worker([python, "-m", "faust", "-A", "stream_ids", "worker"]).ready()
    assert service.cli("publish", log).returncode == 0
    service.settle(200)
    assert len(service.verdicts()) == 200
