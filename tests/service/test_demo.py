import os
import re
import signal
import subprocess
import urllib.request
from contextlib import suppress
from urllib.error import HTTPError

import psutil
from support.service import BIN, wait_for

DEMO = [BIN / "stream-ids", "demo"]


def page(url):
    with suppress(HTTPError):
        return urllib.request.urlopen(url).read()


def assert_all_have_verdicts(output):
    flows, verdicts = re.search(r"(\S+) simulated flows, (\S+) verdicts", output).groups()
    assert flows == verdicts != "0"


def test_every_simulated_flow_gets_a_verdict_without_redis_or_outside_settings():
    environment = os.environ | {"PATH": str(BIN), "STREAM_IDS_MODEL": "no-such-folder"}
    done = subprocess.run(
        [*DEMO, "--seconds", "5"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert_all_have_verdicts(done.stdout)


def test_it_shows_an_incident_and_ctrl_c_leaves_nothing_running():
    with subprocess.Popen(DEMO, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(line for line in demo.stdout if "console is at" in line).split()[-1]
            link = next(line for line in demo.stdout if f"{url}/incidents/" in line).strip()
            assert b"simulated" in wait_for(lambda: page(link), "the incident to reach Redis", 30)
            children = psutil.Process(demo.pid).children(recursive=True)
        finally:
            demo.send_signal(signal.SIGINT)
        assert_all_have_verdicts(demo.communicate(timeout=30)[0])
    assert demo.returncode == 0
    assert children
    assert not any(child.is_running() for child in children)
