import json
from html.parser import HTMLParser

import pytest
from support.tables import traffic, write_csv
from typer.testing import CliRunner

from stream_ids.cli import build
from stream_ids.errors import StreamIdsError
from stream_ids.models.bundle import load_model

HOSTILE = '<script>x</script>\x1b[2j[bold]"><img>'


def run(*arguments):
    result = CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def train(path, *options):
    out = path.with_name("model")
    return out, run("train", path, "--out", out, "--hidden", 32, *options)


def figures(*arguments):
    return json.loads(run("evaluate", "--json", *arguments).stdout)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    rows = [{"id": i} | row for i, row in enumerate(traffic())]
    rows[0]["rate"] = "fast"
    return train(write_csv(tmp_path_factory.mktemp("trained") / "train.csv", rows))


def test_train_says_what_it_used_and_what_it_left(trained):
    folder, result = trained
    model = load_model(folder)
    assert model.classes == ("normal", "dos", "port_scan")
    assert model.inputs == {"bytes": "number", "rate": "number", "service": "category"}
    for expected in ("239 labelled rows", "line 2: rate is 'fast'", "row number: id"):
        assert expected in result.stderr
    for expected in (model.version, "Validation accuracy", f"--model {folder}"):
        assert expected in result.stdout


def test_the_options_reach_the_model_and_evaluate_remembers_the_labels(tmp_path):
    rows = traffic(classes=("fine", "dos"))
    path = write_csv(tmp_path / "t.csv", [{"Kind": row.pop("label"), **row} for row in rows])
    options = "--preset paper --weighted --seed 3 --threshold 0 -C 7 --activation tanh --device cpu"
    folder, _ = train(path, "--label", "kind", "--normal", "fine", *options.split())
    expected = {"preset": "paper", "weighted": True, "seed": 3, "threshold": 0, "c": 7}
    expected |= {"activation": "tanh", "hidden": 32}
    assert expected.items() <= load_model(folder).training["options"].items()
    assert list(figures(path, "--model", folder)["classes"]) == ["normal", "dos"]


def test_a_bad_destination_is_found_before_any_reading(tmp_path):
    unreadable = tmp_path / "picture"
    unreadable.write_bytes(b"\x89PNG")
    for out in (tmp_path, unreadable / "model"):
        with pytest.raises(StreamIdsError, match=r"not a model|cannot save a model"):
            run("train", unreadable, "--out", out)


def test_data_without_normal_rows_is_refused_with_its_labels(tmp_path):
    with pytest.raises(StreamIdsError, match=r"--normal.* dos, fine"):
        train(write_csv(tmp_path / "t.csv", traffic(classes=("fine", "dos"))))


def test_a_class_that_the_model_lacks_is_wrong_but_detected(trained, tmp_path, monkeypatch):
    rows = traffic(seed=1, classes=("normal", "dos", "worm", ""))
    path = write_csv(tmp_path / "test.csv", rows)
    labels = [row["label"] for row in rows]
    monkeypatch.setenv("STREAM_IDS_MODEL", str(trained[0]))

    result = figures(path, "--no-novelty")
    assert (result["unlabelled"], result["rows"]) == (labels.count(""), 240 - labels.count(""))
    assert result["accuracy"] == pytest.approx(1 - labels.count("worm") / result["rows"], abs=0.03)
    assert result["macro_f1"] == pytest.approx(2 / 3, abs=0.03)
    assert min(result["binary_accuracy"], result["detection_rate"]) > 0.97
    assert result["false_positive_rate"] < 0.03
    assert min(result["elm_accuracy"][name] for name in ("normal", "dos")) > 0.97
    assert (result["unseen_classes"], result["novelty"]) == (["worm"], False)
    assert "no class for: worm" in run("evaluate", path).stdout


def test_the_report_is_checked_first_and_never_overwrites_an_input(trained, tmp_path):
    path = write_csv(tmp_path / "test.csv", traffic())
    for report in (path, tmp_path / "absent" / "report.html"):
        with pytest.raises(StreamIdsError, match="report"):
            run("evaluate", path, "--model", trained[0], "--report", report)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_hostile_names_stay_text_in_a_self_contained_report_and_in_the_terminal(tmp_path):
    rows = [{HOSTILE: row.pop("bytes"), **row} for row in traffic(classes=("normal", HOSTILE))]
    path, report = write_csv(tmp_path / "t.csv", rows), tmp_path / "report.html"
    folder, training = train(path)
    evaluation = run("evaluate", path, "--model", folder, "--report", report)
    for result in (training, evaluation):
        assert "\\x1b[2j[bold]" in result.stdout
        assert "\x1b" not in result.output

    page = Page(report.read_text("utf-8"))
    assert HOSTILE in page.text
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    # A precision-recall curve for each class, and the calibration curve.
    assert page.tags.count("polyline") == 3


@pytest.mark.parametrize("normal", ["False", "0.0"])
def test_a_tables_labels_are_read_as_a_flow_logs_are(normal, tmp_path):
    spelling = {"normal": normal, "dos": "Brute-Force"}
    rows = [row | {"label": spelling.get(row["label"], "brute force")} for row in traffic()]
    folder, _ = train(write_csv(tmp_path / "a.csv", rows))
    assert load_model(folder).classes == ("normal", "brute_force")


def test_train_calls_a_pipe_by_its_name(tmp_path):
    command = ["train", "-", "--out", str(tmp_path), "--hidden", "32"]
    with pytest.raises(StreamIdsError, match="no rows in standard input"):
        CliRunner().invoke(build(), command, input="a,label\n", catch_exceptions=False)
    text = write_csv(tmp_path.with_suffix(".csv"), traffic()).read_text() + "1,2\n"
    assert "standard input, line" in CliRunner().invoke(build(), command, input=text).stderr


def test_a_report_of_dash_is_standard_output(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = "evaluate", write_csv(tmp_path / "a.csv", traffic()), "--model", trained[0]
    result = run(*command, "--report", "-")
    assert result.stdout.startswith("<!doctype html>") and "Macro-F1" in result.stderr
    assert not (tmp_path / "-").exists()
    with pytest.raises(StreamIdsError, match="both need standard output"):
        run(*command, "--report", "-", "--json")
