"""`stream-ids models`."""

import json
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from stream_ids.cli import labelled
from stream_ids.cli.terminal import progress
from stream_ids.errors import ModelError

if TYPE_CHECKING:
    from stream_ids.models.model import Model
    from stream_ids.pipeline.gate import Comparison
    from stream_ids.runtime.store.models import ModelRegistry

models = Typer(help="Look at models, and roll them out through Redis.", no_args_is_help=True)

Version = Annotated[
    str, Argument(metavar="VERSION", help="A version or its beginning, `active` or `candidate`.")
]
FIGURES = {
    "Detection rate": "detection_rate",
    "False-positive rate": "false_positive_rate",
    "Macro-F1": "macro_f1",
}


def _registry() -> "ModelRegistry":
    from stream_ids.runtime.settings import load_settings
    from stream_ids.runtime.store.models import ModelRegistry

    return ModelRegistry(load_settings())


@models.command("list")
def list_() -> None:
    """List the versions in the registry, newest first."""
    registry = _registry()
    roles = {registry.candidate(): "candidate", registry.active(): "active"}
    rows = [
        (
            entry.version,
            roles.get(entry.version, ""),
            time.strftime("%Y-%m-%d %H:%M", time.gmtime(entry.pushed_s)),
            ", ".join(entry.classes),
            entry.note,
        )
        for entry in registry.entries()
    ]
    if rows:
        print(labelled.aligned([("version", "", "pushed (UTC)", "classes", "note"), *rows]))
    if not registry.active():
        print("No version is active: the workers run STREAM_IDS_MODEL, or the starter model.")


@models.command()
def show(
    name: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help="A folder, `starter`, `active` (what the workers run), or from the registry "
            "a version or `candidate`.",
        ),
    ] = "active",
    out: Annotated[Path | None, Option(metavar="DIR", help="Also save it as a folder.")] = None,
) -> None:
    """Print what a model is and how it was trained, as JSON. Only the registry needs Redis."""
    from stream_ids.models.bundle import save_model

    model = _find(name)
    print(json.dumps(model.description(), indent=2))
    if out:
        save_model(model, out)


def _find(name: str) -> "Model":
    from stream_ids.models.bundle import load_model
    from stream_ids.runtime.settings import load_settings

    settings = load_settings()
    if name == "starter":
        return load_model(None, "cpu")
    if name == "active":
        if not (settings.redis_url and _registry().active()):
            return load_model(settings.model, "cpu")
    elif name != "candidate" and (Path(name).is_dir() or not re.fullmatch("[0-9a-f]+", name)):
        return load_model(name, "cpu")
    registry = _registry()
    return registry.load(registry.resolve(name))


@models.command()
def push(
    folder: Annotated[Path, Argument(metavar="DIR", help="A model folder.")],
    note: Annotated[str, Option(help="Shown in the list. Default: the folder's name.")] = "",
) -> None:
    """Store a model and print its version. The workers use it only once it is promoted."""
    from stream_ids.models.bundle import load_model

    model = load_model(folder, "cpu")
    _registry().push(model, note or folder.resolve().name)
    print(model.version)


@models.command()
def promote(
    version: Version,
    holdout: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Labelled flows that neither model has learnt. Default: those that the workers "
            "held out of the label topic.",
        ),
    ] = None,
    label: labelled.Label = None,
    force: Annotated[
        bool, Option("--force", help="Promote it even if worse, or untested.")
    ] = False,
) -> None:
    """Make a version the active one, unless it does worse on held-out flows."""
    from stream_ids.cli.outputs import stored_bytes
    from stream_ids.flows.files import expand
    from stream_ids.flows.tables.classes import Labelling
    from stream_ids.models.bundle import load_model
    from stream_ids.pipeline.datasets import Omissions, Reading, labelled_batches
    from stream_ids.pipeline.gate import check_compatible, compare

    registry = _registry()
    settings, replacing = registry.settings, registry.active()
    candidate = registry.load(registry.resolve(version))
    if candidate.version == replacing:
        print(f"{replacing} is already active.")
        return
    try:
        active = registry.load(replacing) if replacing else load_model(settings.model, "cpu")
    except ModelError:
        if not force:
            raise
        active = candidate  # there is nothing to compare with, and this is the way out
    check_compatible(candidate, active)

    paths, omissions = expand(holdout or ()), Omissions()
    provenance = candidate.provenance
    labelling = Labelling(label or provenance.get("label"), provenance.get("normal", ()))
    reading, inputs = (
        Reading(labelling, field_map=settings.field_map),
        active.inputs | candidate.inputs,
    )
    with progress("Comparing", stored_bytes(paths)) as advance:
        if paths:
            batches = labelled_batches(paths, inputs, reading, omissions, advance)
        else:
            batches = (batch for batch in registry.held_out() if inputs.keys() <= batch[0].keys())
        comparison = compare(active, candidate, batches)
    labelled.report_omissions(omissions)
    if comparison:
        print(_table(comparison), flush=True)
    objections = comparison.objections if comparison else []
    if not comparison and replacing:
        objections = ["there are no held-out flows to compare on (give --holdout FILE)"]
    if objections and not force:
        raise ModelError(f"not promoted, as {', and '.join(objections)}; --force overrides this")
    registry.activate(candidate, replacing)
    untested = "" if comparison else ", without a comparison"
    print(f"Promoted {candidate.version}{untested}. The workers switch within seconds.")


def _table(comparison: "Comparison") -> str:
    rows = [(f"On {comparison.active['rows']:,} held-out flows", "active", "candidate")]
    for title, figure in FIGURES.items():
        before, after = (side[figure] for side in (comparison.active, comparison.candidate))
        rows.append((title, *("-" if x is None else f"{x:.2%}" for x in (before, after))))  # type: ignore[arg-type]
    return labelled.aligned(rows, right=[1, 2])


@models.command()
def rollback() -> None:
    """Undo the latest promotion."""
    restored = _registry().rollback() or "STREAM_IDS_MODEL, or the starter model"
    print(f"The workers return to {restored} within seconds.")
