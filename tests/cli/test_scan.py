import json
import os
import subprocess
from ipaddress import ip_address

import numpy as np
import pytest
from support.service import BIN
from support.sightings import INSIDE, OUTSIDE, flows, in_time_order
from typer.testing import CliRunner

from stream_ids.cli import build
from stream_ids.demo.simulator import scenario
from stream_ids.demo.zeek_json import zeek_json
from stream_ids.errors import StreamIdsError
from stream_ids.flows.record import Flows


def write_log(path, records):
    ids = np.strings.add(b"C", np.arange(len(records)).astype("S9"))
    path.write_bytes(b"\n".join(zeek_json(Flows(records.rows, ids))) + b"\n")
    return path


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scans = (flows(600, src=OUTSIDE, ports=600), flows(400, src=INSIDE, ports=400))
    return write_log(tmp_path / "conn.log", in_time_order(*scans))


def scan(*arguments):
    return CliRunner().invoke(build(), ["scan", *map(str, arguments)], catch_exceptions=False)


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def test_every_output(log, tmp_path):
    with log.open("a") as file:
        file.write("{broken\n")
    outputs = {name: tmp_path / name for name in ("verdicts", "rejects", "blocklist", "report")}
    result = scan(log, "--incidents", "-", *(f"--{name}={path}" for name, path in outputs.items()))
    found, verdicts = parsed(result.stdout), parsed(outputs["verdicts"].read_text())
    assert result.exit_code == 0 and len(verdicts) == 1000
    assert [(i["src_ip"], i["severity"]) for i in found] == [(INSIDE, "medium"), (OUTSIDE, "low")]
    assert sum(i["flows"] for i in found) == sum(verdict["attack"] for verdict in verdicts)
    assert parsed(outputs["rejects"].read_text())[0]["position"]["offset"] == 1001
    assert outputs["blocklist"].read_text() == f"{OUTSIDE}\n"
    assert found[0]["title"] in outputs["report"].read_text()
    assert "1 record rejected" in result.stderr


def test_the_summary_alone_shows_the_first_incidents(log):
    crowd = write_log(log, flows(3000, src="10.1.0.0", sources=12, ports=2999))
    summary = scan(crowd).stdout
    assert "Incidents: 12 medium" in summary and "and 2 more" in summary
    assert summary.count("Scan from 10.1.0.") == 10


def test_rules_and_settings(log, tmp_path, monkeypatch):
    rules = tmp_path / "rules.toml"
    rules.write_text(f'[[rule]]\nname = "audit"\nreason = "ours"\nsrc = "{INSIDE}"')
    monkeypatch.setenv("STREAM_IDS_INCIDENT_FORMAT", "ecs")
    monkeypatch.setenv("STREAM_IDS_NEVER_BLOCK", "198.18.0.0/15")
    result = scan(log, "--rules", rules, "--incidents", "-", "--blocklist", "block")
    assert [incident["source"]["ip"] for incident in parsed(result.stdout)] == [OUTSIDE]
    assert "by audit" in result.stderr and (tmp_path / "block").read_text() == ""

    rules.write_text('[[rule]]\nname = "all"\nreason = "noise"')
    monkeypatch.setenv("STREAM_IDS_RULES_FILE", str(rules))
    with pytest.raises(StreamIdsError, match="rule 'all'"):
        scan(log)


def test_it_says_when_nothing_is_at_home(log, monkeypatch):
    assert "HOME_NETS" not in scan(log).stdout
    monkeypatch.setenv("STREAM_IDS_HOME_NETS", "192.0.2.0/24")
    assert "HOME_NETS" in scan(log).stdout


def test_no_output_overwrites_an_input_or_another_output(log, tmp_path):
    before, rules = log.read_bytes(), tmp_path / "rules.toml"
    rules.write_text("version = 1")
    os.link(log, "linked")
    for arguments in (
        [log, "--verdicts", log.name],
        [tmp_path, "--report", "linked"],
        [log, "--rules", rules, "--blocklist", rules],
        [log, "--incidents", "out", "--rejects", "./out"],
    ):
        with pytest.raises(StreamIdsError, match="would overwrite"):
            scan(*arguments)
    assert log.read_bytes() == before and rules.read_text() == "version = 1"


def test_an_output_taken_for_a_flag_does_not_destroy_a_log(log, tmp_path):
    (other := tmp_path / "other.log").write_bytes(before := log.read_bytes())
    with pytest.raises(StreamIdsError, match="would overwrite a flow log"):
        scan("--incidents", log, other)
    assert log.read_bytes() == before


@pytest.mark.parametrize("form", ["native", "ecs", "ocsf"])
def test_a_second_run_writes_over_its_own_outputs(log, monkeypatch, form):
    monkeypatch.setenv("STREAM_IDS_INCIDENT_FORMAT", form)
    log.write_text(log.read_text() + "{broken\n")
    names = ("verdicts", "incidents", "rejects", "blocklist", "report")
    for _ in range(2):
        assert scan(log, *(f"--{name}={name}" for name in names)).exit_code == 0


def test_an_output_that_cannot_be_made_is_named(log):
    with pytest.raises(StreamIdsError, match="cannot write --verdicts to no/v: No such file"):
        scan(log, "--verdicts", "no/v")


def test_it_says_when_the_records_hide_attacks(log):
    assert "cannot be seen" not in scan(log).stdout
    log.write_text(log.read_text().replace('"ts"', '"when"'))
    assert "100% of the flows have no time" in scan(log).stdout


def test_a_binary_file_is_not_taken_for_a_table(log):
    log.write_bytes(b"one,two\n" + np.random.default_rng(0).bytes(5000))
    assert scan(log).stderr.endswith("it is neither JSON nor a table\n")


def test_an_unreadable_file_costs_only_itself(log, tmp_path):
    (tmp_path / "cut.log.gz").write_bytes(b"\x1f\x8b\x08\0 cut short")
    result = scan("cut.log.gz", log, "--incidents", "-")
    assert result.exit_code == 1 and "cut.log.gz" in result.stderr
    assert len(parsed(result.stdout)) == 2


def test_a_scan_that_rejects_every_record_fails(log):
    log.write_text(log.read_text().replace('"id.resp_h":"', '"id.resp_h":"host-'))
    result = scan(log)
    assert result.exit_code == 1 and "1,000 bad_address" in result.stdout


def test_in_a_shell_pipeline(log):
    def shell(line):
        command = ["bash", "-o", "pipefail", "-c", f"{BIN / 'stream-ids'} scan {line}"]
        return subprocess.run(command, capture_output=True, text=True)

    write_log(log, flows(10_000))
    result = shell("- --verdicts - < conn.log | head -1")
    assert (result.returncode, result.stderr, len(parsed(result.stdout))) == (141, "", 1)
    before, result = log.read_bytes(), shell("- --verdicts conn.log < conn.log")
    assert result.returncode == 1 and "would overwrite" in result.stderr
    assert log.read_bytes() == before


@pytest.mark.parametrize(("name", "kind"), [("port_scan", "host"), ("spoofed_flood", "flood")])
def test_a_simulated_attack_of_100_000_flows_is_one_incident(log, name, kind):
    (incident,) = parsed(scan(write_log(log, scenario(name, 100_000)), "--incidents", "-").stdout)
    assert incident["kind"] == kind and incident["flows"] > 99_000
    assert incident["reasons"] and all(s["community_id"] for s in incident["samples"])


def test_the_slow_scanner_of_a_real_day_is_one_incident(shared_data):
    path = next(shared_data.glob("zeek/ctu-normal-40.*"))
    found = parsed(scan(path, "--incidents", "-").stdout)
    (slow,) = [incident for incident in found if incident["ports"] > 700 and incident["src_ip"]]
    assert len(found) <= 20 and ip_address(slow["src_ip"]).is_global
    assert slow["last_seen"] - slow["first_seen"] > 9 * 3600
