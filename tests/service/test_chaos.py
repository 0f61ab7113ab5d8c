import re

import pytest


@pytest.mark.timeout(600)
def test_no_record_is_lost_through_a_short_form_of_every_fault(chaos_run):
    process, output = chaos_run
    assert process.wait() == 0, output.read_text()
    (line,) = re.findall(r"^all .*", output.read_text(), re.MULTILINE)
    figures = {what: int(n.replace(",", "")) for n, what in re.findall(r"([\d,]+) (\w+)", line)}
    assert figures["records"] == figures["verdicts"] + figures["rejects"] + figures["skips"]
    assert min(figures["verdicts"], figures["rejects"], figures["skips"], figures["restarts"]) > 0
