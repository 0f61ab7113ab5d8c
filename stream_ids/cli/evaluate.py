"""`stream-ids evaluate`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stream_ids.cli import labelled
from stream_ids.cli.labelled import aligned
from stream_ids.cli.terminal import printable, progress, stderr
from stream_ids.errors import InputError

if TYPE_CHECKING:
    from stream_ids.models.metrics import Evaluation
    from stream_ids.models.model import Model


def evaluate(
    files: labelled.Files,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--model", metavar="DIR", help="Default: the MODEL setting, else the starter."
        ),
    ] = None,
    label: labelled.Label = None,
    normal: labelled.Normal = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    no_novelty: Annotated[
        bool, typer.Option("--no-novelty", help="Never answer unknown_attack.")
    ] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write a page with charts; - is stdout."),
    ] = None,
    device: labelled.Device = None,
) -> None:
    """Measure a model against labelled flow logs or tables."""
    from stream_ids.cli.outputs import STDOUT, stored_bytes
    from stream_ids.flows.files import expand
    from stream_ids.models.bundle import load_model
    from stream_ids.models.metrics import Evaluation
    from stream_ids.pipeline.datasets import Omissions, Reading, labelled_batches
    from stream_ids.runtime.settings import load_settings

    settings, paths = load_settings(), expand(files)
    if report == STDOUT and as_json:
        raise InputError("--json and --report - both need standard output; give --report a file")
    if report and report != STDOUT:
        _check_report(report, paths)
    model = load_model(folder or settings.model, device or settings.device)
    reading = Reading(labelled.as_trained(model, label, normal), field_map=settings.field_map)
    evaluation, omissions = Evaluation(model.classes, model.labels), Omissions()
    with progress("Evaluating", stored_bytes(paths)) as advance:
        for columns, truth in labelled_batches(paths, model.inputs, reading, omissions, advance):
            scores = model.score(model.encode(columns))
            evaluation.add(truth, model.decide(scores, novelty=not no_novelty), scores)
    labelled.report_omissions(omissions)
    result = {
        "model": model.version,
        "files": [printable(str(path)) for path in paths],
        "novelty": not no_novelty and model.finds_novelty,
        "unlabelled": omissions.unlabelled,
        "rejected": omissions.rejects.total(),
        "skipped": omissions.skips.total(),
        **evaluation.summary(),
    }
    typer.echo(json.dumps(result) if as_json else _readable(result), err=report == STDOUT)
    if report == STDOUT:
        typer.echo(_page(result, evaluation, model).encode())
    elif report:
        report.write_text(_page(result, evaluation, model), "utf-8")
        stderr.print(f"Wrote {report}")


def _check_report(report: Path, inputs: list[Path]) -> None:
    from stream_ids.cli.outputs import refuse_flow_log

    if report.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"--report would overwrite the input {report}; choose another name")
    if report.is_dir() or not os.access(report if report.exists() else report.parent, os.W_OK):
        raise InputError(f"cannot write the report to {report}; give a file in a writable folder")
    refuse_flow_log("report", report)


def _page(result: Mapping[str, Any], evaluation: "Evaluation", model: "Model") -> str:
    from stream_ids.alerts.reports.evaluation import evaluation_page
    from stream_ids.models.ensemble import as_ensemble
    from stream_ids.models.fusion.fused import FusedModel

    experts = model.experts if isinstance(model, FusedModel) else {"": as_ensemble(model, "show")}
    features = {}
    for expert, ensemble in experts.items():
        for name in ensemble.classes:
            scores, title = ensemble.feature_scores(name), f"{expert}: {name}" if expert else name
            features[title] = {each: scores[each] for each in ensemble.selected_inputs(name)}
    return evaluation_page(result, evaluation.curves, features)


def _readable(result: Mapping[str, Any]) -> str:
    from stream_ids.alerts.reports.pages import percent, score
    from stream_ids.alerts.reports.words import counted

    baseline = percent(result["majority_accuracy"])
    figures = [
        ("Detection rate", percent(result["detection_rate"]), "attack rows that are flagged"),
        (
            "False-positive rate",
            percent(result["false_positive_rate"]),
            "normal rows that are flagged",
        ),
        ("Binary accuracy", percent(result["binary_accuracy"]), "attack or normal"),
        (
            "Accuracy",
            percent(result["accuracy"]),
            f"the right class; the majority class is {baseline}",
        ),
        ("Macro-F1", score(result["macro_f1"]), "each class counts the same"),
        ("Mean ELM accuracy", percent(result["mean_elm_accuracy"]), "one class against the rest"),
        ("Calibration error", percent(result["calibration_error"]), "confidence against accuracy"),
        ("Miss rate", percent(result["miss_rate"]), "wrong about attack or normal"),
        ("Specificity", percent(result["specificity"]), "normal rows that pass"),
        (
            "Positive predictive value",
            percent(result["positive_predictive_value"]),
            "flagged rows that are attacks",
        ),
        (
            "Negative predictive value",
            percent(result["negative_predictive_value"]),
            "passed rows that are normal",
        ),
        ("Prevalence", percent(result["prevalence"]), "rows that are attacks"),
    ]
    table = [
        (
            "class",
            "rows",
            "predicted",
            "precision",
            "recall",
            "F1",
            "false pos.",
            "flagged",
            "ELM acc.",
        )
    ]
    for name, each in result["classes"].items():
        table.append(
            (
                name,
                f"{each['rows']:,}",
                f"{each['predicted']:,}",
                percent(each["precision"]),
                percent(each["recall"]),
                score(each["f1"]),
                percent(each["false_positive_rate"]),
                percent(each["flagged"]),
                percent(each["elm_accuracy"]),
            )
        )
    novelty = "on" if result["novelty"] else "off"
    parts = [
        f"Model {result['model']} on {counted(result['rows'], 'labelled row')}, novelty {novelty}",
        aligned(figures, right=[1]),
        aligned(table, right=range(1, len(table[0]))),
    ]
    if fusion := result["fusion"]:
        parts.append(_fusion_table(fusion))
    if result["unseen_classes"]:
        parts.append(
            f"The model has no class for: {printable(', '.join(result['unseen_classes']))}.\n"
            "Those rows are always wrong in accuracy and macro-F1, but detected when flagged."
        )
        if not result["classes"]["normal"]["rows"]:
            parts.append("No row is normal. If one of those labels means normal, give --normal.")
    return "\n\n".join(parts)


def _fusion_table(fusion: Mapping[str, Any]) -> str:
    from stream_ids.alerts.reports.pages import percent

    table = [("experts that voted", "rows", "binary accuracy", "with a crisp OR")]
    for each in fusion["by_voters"]:
        rates = percent(each["binary_accuracy"]), percent(each["crisp_or_accuracy"])
        table.append((str(each["voters"]), f"{each['rows']:,}", *rates))
    return aligned(table, right=range(4))
