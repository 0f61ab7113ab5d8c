"""`stream-ids fuse`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_ids.cli import labelled
from stream_ids.cli.labelled import aligned
from stream_ids.cli.terminal import printable, progress
from stream_ids.errors import InputError

if TYPE_CHECKING:
    from stream_ids.models.fusion.fused import FusedModel
    from stream_ids.models.fusion.tuning import Tuned

_LISTED_CLASSES = 6


def fuse(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Models; a fused one brings its experts.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the model to.")],
    starter: Annotated[
        bool, typer.Option("--starter", help="Include the bundled starter model.")
    ] = False,
    validation: Annotated[
        list[Path] | None,
        typer.Option(
            "--validation",
            metavar="FILE",
            help="Labelled rows that no expert has seen, to tune the memberships on. Repeatable.",
        ),
    ] = None,
    label: labelled.Label = None,
    normal: labelled.Normal = None,
    device: labelled.Device = None,
) -> None:
    """Join models as experts that vote or abstain, into one that gives a risk and an action."""
    from stream_ids.cli.outputs import stored_bytes
    from stream_ids.flows.files import expand
    from stream_ids.models.bundle import load_model, save_model
    from stream_ids.models.fusion import building, tuning
    from stream_ids.pipeline.datasets import Omissions, Reading, labelled_batches
    from stream_ids.runtime.settings import load_settings

    settings = load_settings()
    if (label or normal) and not validation:
        raise InputError("--label and --normal say how to read --validation, which is not given")
    labelled.check_out(out)
    places: list[tuple[str, Path | None]] = [("starter", None)] * starter
    places += [(printable(folder.resolve().name), folder) for folder in folders]
    given = [(name, load_model(at, device or settings.device)) for name, at in places]
    model = building.fuse(given)
    outcome = (
        "Untuned: each expert keeps its own threshold, so their false alarms add up where several "
        "vote.\nGive labelled rows with --validation to tune them."
    )
    if validation:
        paths, omissions = expand(validation), Omissions()
        reading = Reading(labelled.as_trained(model, label, normal), field_map=settings.field_map)
        with progress("Tuning", stored_bytes(paths)) as advance:
            batches = labelled_batches(paths, model.inputs, reading, omissions, advance)
            tuned = tuning.tune(model, batches)
        labelled.report_omissions(omissions)
        model, outcome = tuned.model, _outcome(tuned)
    elif any(each.fused for _, each in given):
        outcome = (
            "The experts of a fused model keep any tuning that they had, and new ones are untuned."
            "\nGive labelled rows with --validation to tune all together."
        )
    save_model(model, out)
    typer.echo(
        f"{_experts(model)}\n\n{outcome}\nSaved model {model.version} to {out}\n\n"
        "Next, try it on data that it has not seen:\n"
        f"  stream-ids evaluate FILE --model {shlex.quote(str(out))}"
    )


def _experts(model: "FusedModel") -> str:
    table = [("expert", "version", "inputs", "yes above", "radius", "attack classes")]
    for expert in model.detectors:
        attacks = expert.model.classes[1:]
        table.append(
            (
                expert.name,
                expert.model.version,
                str(len(expert.model.inputs)),
                f"{expert.membership.middle:.3f}",
                f"{expert.scope.radius:.2f}",
                ", ".join(attacks[:_LISTED_CLASSES]) + ", ..." * (len(attacks) > _LISTED_CLASSES),
            )
        )
    return aligned(table, right=(2, 3, 4))


def _outcome(tuned: "Tuned") -> str:
    from stream_ids.models.fusion.tuning import MIN_ROWS_A_SIDE

    before, after = tuned.before, tuned.after
    lines = [
        f"On the validation rows, tuning took false alarms from {before.false_alarms:,} to "
        f"{after.false_alarms:,} of {tuned.normal_rows:,},\nand missed attacks from "
        f"{before.missed:,} to {after.missed:,} of {tuned.attack_rows:,}."
    ]
    if tuned.untuned:
        lines.append(
            f"Not tuned, for want of {MIN_ROWS_A_SIDE} normal and {MIN_ROWS_A_SIDE} attack rows "
            f"with their fields: {printable(', '.join(tuned.untuned))}."
        )
    return "\n".join(lines)
