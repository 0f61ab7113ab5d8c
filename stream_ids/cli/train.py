"""`stream-ids train`."""

import shlex
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_ids.cli import labelled
from stream_ids.cli.labelled import aligned, split_names
from stream_ids.cli.terminal import printable, progress, stderr
from stream_ids.errors import ModelError

if TYPE_CHECKING:
    from stream_ids.models.ensemble import Ensemble
    from stream_ids.models.options import TrainOptions
    from stream_ids.pipeline.datasets import Dataset

_STRONGEST = 3
_WIDTH = 100


def train(
    files: labelled.Files,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the model to.")],
    label: labelled.Label = None,
    normal: labelled.Normal = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Use these columns even if they look like ids."),
    ] = None,
    drop: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Leave these columns out: names, or 'dns_*'."),
    ] = None,
    category: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Treat these columns as codes, not quantities."),
    ] = None,
    as_table: Annotated[
        bool, typer.Option("--as-table", help="Learn from a flow log's own columns.")
    ] = False,
    preset: Annotated[
        str,
        typer.Option(
            metavar="default|paper|deep",
            help="paper: Sharma et al.; deep: RTS-DELM.",
        ),
    ] = "default",
    weighted: Annotated[
        bool, typer.Option("--weighted", help="Give rare classes more weight (WELM).")
    ] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same model.")] = 0,
    hidden: Annotated[
        int | None,
        typer.Option("--hidden", "--width", metavar="N", help="Neurons in each ELM. Default: 512."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="X", help="The ExtraTrees score that a feature needs; 0 keeps all."),
    ] = None,
    c: Annotated[
        float | None,
        typer.Option("--c", "-C", metavar="X", help="The ridge term is I/C: less is smoother."),
    ] = None,
    activation: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Such as softlim, relu, sigmoid or tanh."),
    ] = None,
    layers: Annotated[
        int | None, typer.Option(metavar="N", help="The deep preset's hidden layers. Default: 3.")
    ] = None,
    fill: Annotated[
        str | None,
        typer.Option(
            metavar="none|mean|mode|moving-average",
            help="What replaces gaps in numbers. Default: mean for the deep preset, else none.",
        ),
    ] = None,
    device: labelled.Device = None,
) -> None:
    """Train a model on labelled flow logs, or on any labelled table."""
    from stream_ids.cli.outputs import stored_bytes
    from stream_ids.flows.files import expand
    from stream_ids.flows.tables.classes import Labelling
    from stream_ids.flows.tables.features import Choices
    from stream_ids.models.bundle import save_model
    from stream_ids.models.device import resolve_device
    from stream_ids.models.options import TrainOptions
    from stream_ids.pipeline.datasets import Reading, load_dataset
    from stream_ids.runtime.settings import load_settings

    settings, paths = load_settings(), expand(files)
    options = TrainOptions(
        preset=preset,
        weighted=weighted,
        seed=seed,
        hidden=TrainOptions.hidden if hidden is None else hidden,
        threshold=threshold,
        c=c,
        activation=activation,
        layers=layers,
        fill=fill,
        device=device or settings.device,
    )
    resolve_device(options.device)
    labelled.check_out(out)
    labelling = Labelling(label, split_names(normal))
    choices = Choices(split_names(keep), split_names(drop), split_names(category))
    reading = Reading(labelling, choices, as_table, settings.field_map)
    with progress("Reading", stored_bytes(paths)) as advance:
        dataset = load_dataset(paths, reading, advance)
    _describe_data(dataset)
    provenance = {"data": dataset.kind, "label": label, "normal": labelling.normal}
    model = _fit(dataset, replace(options, provenance=provenance))
    if duplicates := len(dataset.labels) - sum(model.training["rows"].values()):
        stderr.print(f"Duplicate rows, not used: {duplicates:,}")
    save_model(model, out)
    typer.echo(_summary(model, out))


def _describe_data(dataset: "Dataset") -> None:
    from stream_ids.alerts.reports.words import counted

    label = f", classes from {dataset.label_column}" if dataset.label_column else ""
    rows = counted(len(dataset.labels), "labelled row")
    stderr.print(printable(f"Read {rows} ({dataset.kind}{label})"))
    labelled.report_omissions(dataset.omissions)
    stderr.print(f"Features: {len(dataset.columns)}")
    if categories := [name for name, kind in dataset.inputs.items() if kind == "category"]:
        _print_names("as categories", categories)
    if dataset.left_out:
        stderr.print("Columns left out (--keep brings one back):")
    for reason in dict.fromkeys(dataset.left_out.values()):
        _print_names(reason, [name for name, why in dataset.left_out.items() if why == reason])


def _print_names(title: str, names: list[str]) -> None:
    text = printable(f"{title}: {', '.join(names)}")
    stderr.print(textwrap.fill(text, _WIDTH, initial_indent="  ", subsequent_indent="    "))


def _fit(dataset: "Dataset", options: "TrainOptions") -> "Ensemble":
    from stream_ids.models import training

    if not (dataset.labels == "normal").any():
        found = printable(", ".join(sorted(set(dataset.labels.tolist()))[:20]))
        raise ModelError(f"no row is normal; say which labels are with --normal. They are: {found}")
    with progress("Training", 1) as advance:
        shown = 0.0

        def on_progress(_stage: str, done: int, total: int) -> None:
            nonlocal shown
            advance(done / total - shown)
            shown = done / total

        return training.train(dataset.columns, dataset.labels, options, on_progress)


def _summary(model: "Ensemble", out: Path) -> str:
    from stream_ids.alerts.reports.pages import percent

    table = [("class", "rows", "features kept", "strongest")]
    for name in model.classes:
        kept = model.selected_inputs(name)
        strongest = [each for each in model.feature_scores(name) if each in kept][:_STRONGEST]
        table.append(
            (name, f"{model.training['rows'][name]:,}", str(len(kept)), ", ".join(strongest))
        )
    validation, folder = model.training["validation"], shlex.quote(str(out))
    checked = "Too few rows to hold any out for validation."
    if "accuracy" in validation:
        checked = (
            f"Validation accuracy: {percent(validation['accuracy'])} on "
            f"{validation['distinct_rows']:,} distinct held-out rows of the same data."
        )
    return (
        f"\n{aligned(table, right=(1, 2))}\n\n{checked}\n"
        f"Saved model {model.version} to {out}\n\n"
        "Next, try it on data that it has not seen:\n"
        f"  stream-ids evaluate FILE --model {folder} --report report.html\n"
        f"  stream-ids scan FILE --model {folder}"
    )
