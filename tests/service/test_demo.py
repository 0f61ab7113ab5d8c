import os
import re
import signal
import subprocess
import urllib.request

import psutil
from support.service import BIN

DEMO = [BIN / "stream-ids", "demo"]


def test_every_simulated_flow_gets_a_verdict_without_redis_or_outside_settings():
    environment = os.environ | {"PATH": str(BIN), "STREAM_IDS_MODEL": "no-such-folder"}
    done = subprocess.run(
        [*DEMO, "--seconds", "5"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    flows, verdicts = re.search(r"(\S+) simulated flows, (\S+) verdicts", done.stdout).groups()
    assert flows == verdicts != "0"


def test_it_shows_an_incident_and_ctrl_c_leaves_nothing_running():
    with subprocess.Popen(DEMO, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(line for line in demo.stdout if "console is at" in line).split()[-1]
            assert any("INCIDENT" in line for line in demo.stdout)
            assert urllib.request.urlopen(url).status == 200
            children = psutil.Process(demo.pid).children(recursive=True)
        finally:
            demo.send_signal(signal.SIGINT)
        assert "simulated flows" in demo.communicate(timeout=30)[0]
    assert demo.returncode == 0
    assert children
    assert not any(child.is_running() for child in children)
