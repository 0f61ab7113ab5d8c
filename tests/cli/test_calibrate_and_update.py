import json
import re
import time

import pytest
from support.conversations import syn
from support.network import as_flows, calls, jumpy_model, office, probes
from support.stored import fake_redis, made_up_incident, made_up_sample, own_settings
from support.tables import traffic, write_csv
from typer.testing import CliRunner

from stream_ids.cli import build
from stream_ids.demo.zeek_json import zeek_json
from stream_ids.errors import StreamIdsError
from stream_ids.models.bundle import load_model, save_model
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.store.incidents import IncidentStore
from stream_ids.runtime.store.models import ModelRegistry
from stream_ids.runtime.topics import Topics


def run(*arguments):
    result = CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(scope="module")
def lines():
    dead = calls("10.0.0.2", "203.0.113.9", kind=syn)
    return zeek_json(as_flows(*office(), calls("10.0.0.1", "10.0.5.5"), dead, probes("10.0.0.3")))


@pytest.fixture
def options(tmp_path):
    save_model(jumpy_model(), tmp_path / "jumpy")
    return "--model", tmp_path / "jumpy", "--out", tmp_path / "out"


@pytest.fixture(scope="module")
def table_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    rows = [row for row in traffic() if row["label"] != "dos"]
    run("train", write_csv(folder / "a.csv", rows), "--out", folder / "model", "--hidden", 32)
    return folder / "model"


def test_calibrate_shows_what_it_did_and_its_advice_works(lines, options, tmp_path):
    (log := tmp_path / "conn.log").write_bytes(b"\n".join([*lines, b"{broken"]))
    result = run("calibrate", log, *options)
    model = load_model(tmp_path / "out")
    assert model.provenance["parent"] == jumpy_model().version
    assert "Rejected: 1" in result.stderr
    expected = (
        "10.0.0.2 SUSPECT",
        "400 outside hosts",
        "steady and internal",
        "Thresholds: attack",
    )
    assert all(text in result.stdout for text in (*expected, "budget of 0.1%", model.version))
    advice = re.search(r"--benign \S+", result.stdout)[0].split()
    report = json.loads(run("calibrate", log, *options, *advice, "--json", "--budget", "2%").stdout)
    assert report["set_aside"]["hosts"] == [] and report["check"]["budget"] == 0.02


def test_calibrate_passes_over_the_other_files_of_a_sensors_folder(lines, options, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "conn.log").write_bytes(b"\n".join(lines))
    (other := folder / "notes.txt").write_text("listening on eth0\n")
    result = run("calibrate", folder, *options, "--json")
    assert json.loads(result.stdout)["flows"] == len(lines) and "notes.txt" in result.stderr
    with pytest.raises(StreamIdsError, match="not a flow log"):
        run("calibrate", folder, other, *options)


def test_calibrate_names_an_outside_guesser_and_warns_when_it_learns_little(tmp_path):
    guess = {"id.orig_h": "203.0.113.7", "id.resp_h": "10.0.0.5", "id.resp_p": 22, "proto": "tcp"}
    guess |= {"duration": 3, "conn_state": "SF", "history": "ShAdDaFf", "orig_pkts": 13}
    guess |= {"orig_ip_bytes": 1900, "resp_pkts": 14, "resp_ip_bytes": 2800}
    records = (guess | {"ts": 1.75e9 + 3 * n, "id.orig_p": 40000 + n} for n in range(150))
    (log := tmp_path / "conn.log").write_text("\n".join(map(json.dumps, records)))
    text = run("calibrate", log, "--out", tmp_path / "out").stdout
    assert "203.0.113.7 (outside)" in text and "0 flows could be taken as normal" in text


def test_calibrate_reads_the_last_hours_of_the_topic_and_commits_nothing(service, lines, options):
    service.create_flow_topic(3)
    producer, topic, now_ms = service.producer(), service.settings.flow_topics[0], time.time() * 1e3
    for age_ms, values in ((9e6, lines[:500]), (1e6, lines)):
        for number, line in enumerate(values):
            stamp = int(now_ms - age_ms + number)
            producer.produce(topic, line, partition=number % 2, timestamp=stamp)
    producer.flush()
    report = json.loads(service.cli("calibrate", "--hours", "1", "--json", *options).stdout)
    assert report["flows"] == len(lines) and report["set_aside"]["hosts"][0]["host"] == "10.0.0.2"
    cluster = Cluster(service.settings)
    group = Topics(service.settings).ingest_group
    assert cluster.committed(group, cluster.partitions([topic])) == {}


def test_update_adds_a_class_from_a_file(table_model, tmp_path):
    new = write_csv(tmp_path / "b.csv", [row for row in traffic() if row["label"] == "dos"])
    result = run("update", new, "--model", table_model, "--out", tmp_path / "out")
    assert re.search(r"dos .* 0\.0% +100\.0% +new class", result.stdout)
    test = write_csv(tmp_path / "c.csv", traffic(seed=5))
    figures = json.loads(run("evaluate", test, "--model", tmp_path / "out", "--json").stdout)
    assert figures["accuracy"] > 0.95


def test_a_word_for_normal_that_is_taken_for_an_attack_is_pointed_out(table_model, tmp_path):
    rows = [row | {"label": "clean"} for row in traffic() if row["label"] == "normal"]
    given = write_csv(tmp_path / "b.csv", rows), "--model", table_model
    assert "give --normal" in run("evaluate", *given).stdout
    command = "update", *given, "--out", tmp_path / "out"
    assert "--normal clean" in run(*command).stdout
    assert "--normal ok,clean" in run(*command, "--normal", "ok").stdout
    assert "WARNING" not in run(*command, "--normal", "clean").stdout


def test_update_learns_an_analysts_mark(table_model, tmp_path, monkeypatch):
    rows = [row for row in traffic() if row["label"] not in ("normal", "dos")][:1]
    inputs = [{name: row[name] for name in ("bytes", "rate", "service")} for row in rows]
    samples = tuple(made_up_sample(str(n), **values) for n, values in enumerate(inputs))
    command = ("update", "--from-console", "--model", table_model, "--out", tmp_path / "out")
    with fake_redis() as url:
        store = IncidentStore(settings := own_settings(url))
        monkeypatch.setenv("STREAM_IDS_REDIS_URL", url)
        monkeypatch.setenv("STREAM_IDS_APP_ID", settings.app_id)
        with pytest.raises(StreamIdsError, match="no marked incident"):
            run(*command)
        store.save([incident := made_up_incident("a", samples=samples)])
        store.mark(incident, "false")
        assert re.search(r"normal +1 +0\.0% +100\.0%", run(*command).stdout)


def test_update_builds_on_the_active_model(table_model, tmp_path, monkeypatch):
    with fake_redis() as url:
        registry, active = ModelRegistry(settings := own_settings(url)), load_model(table_model)
        registry.push(active)
        registry.activate(active, None)
        monkeypatch.setenv("STREAM_IDS_REDIS_URL", url)
        monkeypatch.setenv("STREAM_IDS_APP_ID", settings.app_id)
        run("update", table_model.with_name("a.csv"), "--out", tmp_path / "out")
    assert load_model(tmp_path / "out").provenance["parent"] == active.version


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["calibrate"], "either flow logs, or --hours"),
        (["calibrate", "--hours", "nan"], "--hours must be above 0"),
        (["calibrate", "LOG", "--budget", "1"], "such as 0.1%"),
        (["calibrate", "LOG", "--benign", "host=1"], "write HOST"),
        (["calibrate", "LOG", "--benign", "10.0.0.300"], "10.0.0.300"),
        (["calibrate", "LOG", "--benign", "0.0.0.0/0"], "match everything"),
        (["calibrate", "LOG"], "100 flows, and found 5"),
        (["update"], "give labelled files"),
        (["update", "LOG", "--forget", "2"], "--forget must be"),
        (["update", "--from-console"], "STREAM_IDS_REDIS_URL"),
    ],
)
def test_mistakes_are_named_and_write_nothing(arguments, message, lines, options, tmp_path):
    (log := tmp_path / "conn.log").write_bytes(b"\n".join(lines[:5]))
    with pytest.raises(StreamIdsError, match=message):
        run(*(log if each == "LOG" else each for each in arguments), *options)
    assert not (tmp_path / "out").exists()


def test_a_table_model_cannot_be_calibrated(table_model, tmp_path):
    with pytest.raises(StreamIdsError, match="stream-ids update"):
        run("calibrate", table_model.with_name("a.csv"), "--model", table_model, "--out", tmp_path)
