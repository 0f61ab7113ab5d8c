import re
import subprocess
import sys

import pytest
from support.service import ROOT


@pytest.mark.timeout(600)
def test_no_record_is_lost_through_a_short_form_of_every_fault(kafka, redis_url):
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/chaos", "--short"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    figures = {
        what: int(n.replace(",", "")) for n, what in re.findall(r"([\d,]+) (\w+)", done.stdout)
    }
    assert figures["records"] == figures["verdicts"] + figures["rejects"] + figures["skips"]
    assert min(figures["verdicts"], figures["rejects"], figures["skips"], figures["restarts"]) > 0
