import json

import msgspec
import pytest
from support.experts import expert, logins, records
from support.tables import write_csv, write_jsonl
from support.toy_table import toy_table
from typer.testing import CliRunner

from stream_ids.alerts.messages import Verdict
from stream_ids.cli import build
from stream_ids.errors import StreamIdsError
from stream_ids.models.bundle import load_model, save_model


def run(*arguments):
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`fused` is a deep expert and two others, and `mixed.jsonl` has records of both kinds."""
    folder = tmp_path_factory.mktemp("fusion")
    for name in ("floods", "logins"):
        save_model(expert(name), folder / name)
    table = write_csv(folder / "toy.csv", records(*toy_table()))
    options = ("--preset", "deep", "--layers", 2, "--fill", "moving-average", "--hidden", 32)
    run("train", table, "--out", folder / "deep", *options)
    write_jsonl(folder / "mixed.jsonl", records(*toy_table(300, 1)) + records(*logins(100, 1)))
    run("fuse", folder / "deep", folder / "floods", "--out", folder / "fused")
    run("fuse", folder / "fused", folder / "logins", "--out", folder / "fused")
    return folder


def test_fuse_tunes_on_files_of_different_kinds(folder, tmp_path):
    tables = (folder / "toy.csv", write_csv(tmp_path / "logins.csv", records(*logins(30, 2))))
    options = [word for table in tables for word in ("--validation", table)]
    said = run("fuse", folder / "fused", "--out", tmp_path / "tuned", *options).stdout
    assert "with their fields: logins." in said
    model = load_model(tmp_path / "tuned")
    assert list(model.experts) == ["deep", "floods", "logins"]
    assert model.provenance["validation_rows"] == 1530
    assert "keep any tuning" in run("fuse", tmp_path / "tuned", "--out", tmp_path / "again").stdout


def test_evaluate_gives_the_papers_measures(folder, tmp_path):
    arguments = ("evaluate", folder / "mixed.jsonl", "--model", folder / "fused")
    found = json.loads(run(*arguments, "--json").stdout)
    assert found["accuracy"] > 0.97
    assert found["miss_rate"] == pytest.approx(1 - found["binary_accuracy"])
    by_voters = {each["voters"]: each["rows"] for each in found["fusion"]["by_voters"]}
    assert sum(by_voters.values()) == 400
    assert by_voters[1] >= 100 < by_voters[2]
    assert "with a crisp OR" in run(*arguments, "--report", tmp_path / "page.html").stdout
    page = (tmp_path / "page.html").read_text()
    assert "logins: guessing" in page
    assert "crisp OR" in page


def test_scan_advises_and_rejects_what_no_expert_can_read(folder, tmp_path):
    odd = [
        {"failures": 40},
        {"failures": "many", "duration": 1},
        {"failures": 40, "duration": None, "packets": "not for this kind of record"},
    ]
    rows = lines(folder / "mixed.jsonl") + odd
    outputs = {name: tmp_path / name for name in ("verdicts", "rejects", "incidents")}
    options = [word for name, path in outputs.items() for word in (f"--{name}", path)]
    run("scan", write_jsonl(tmp_path / "in.jsonl", rows), "--model", folder / "fused", *options)
    verdicts = msgspec.convert(lines(outputs["verdicts"]), list[Verdict])
    assert len(verdicts) == 401
    assert {(v.attack, v.action, v.risk > 0.5) for v in verdicts} == {
        (True, "block", True),
        (False, "allow", False),
    }
    assert (verdicts[-1].label, verdicts[-1].voters) == ("guessing", 1)
    assert [each["detail"] for each in lines(outputs["rejects"])] == [
        "the record lacks columns that the nearest expert needs: duration",
        "failures is 'many', which is not a number",
    ]
    guessing = next(each for each in lines(outputs["incidents"]) if each["label"] == "guessing")
    assert guessing["reasons"][0]["feature"] == "failures"


def test_a_suppressed_attack_is_allowed(folder, tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text('version = 1\n[[rule]]\nname = "a"\nreason = "b"\nlabels = ["guessing"]\n')
    options = ("--model", folder / "fused", "--rules", rules, "--verdicts", tmp_path / "out")
    run("scan", folder / "mixed.jsonl", *options)
    advice = {(each["label"], each["action"]) for each in lines(tmp_path / "out")}
    assert {pair for pair in advice if pair[0] in ("guessing", "flood")} == {
        ("guessing", "allow"),
        ("flood", "block"),
    }


def test_a_fused_model_is_not_updated(folder, tmp_path):
    with pytest.raises(StreamIdsError, match=r"update one of .*\(deep, floods, logins\)"):
        run("update", folder / "toy.csv", "--model", folder / "fused", "--out", tmp_path / "new")
    run("update", folder / "toy.csv", "--model", folder / "deep", "--out", tmp_path / "new")
    assert load_model(tmp_path / "new").provenance["parent"] == load_model(folder / "deep").version
