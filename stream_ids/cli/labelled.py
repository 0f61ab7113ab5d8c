"""What the commands that read labelled files share: options, and printing for a person."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_ids.cli.terminal import printable, stderr
from stream_ids.errors import ModelError

if TYPE_CHECKING:
    from stream_ids.flows.tables.classes import Labelling
    from stream_ids.models.model import Model
    from stream_ids.pipeline.datasets import Omissions

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help="Labelled flow logs or tables, folders, or - for stdin."
    ),
]
Label = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="The column with the class. Default: a known set's own, else label."
    ),
]
Normal = Annotated[
    list[str] | None,
    typer.Option(metavar="LABELS", help="Labels that mean normal, besides normal, benign and 0."),
]
Device = Annotated[
    str | None, typer.Option(metavar="auto|cpu|gpu", help="Default: the DEVICE setting.")
]


def split_names(given: Iterable[str] | None) -> list[str]:
    """The names in an option that may be repeated, or be a list with commas."""
    return [name.strip() for names in given or () for name in names.split(",")]


def as_trained(model: "Model", label: str | None, normal: Iterable[str] | None) -> "Labelling":
    """Labels are read as they were in training, unless the options say otherwise."""
    from stream_ids.flows.tables.classes import Labelling

    recorded = model.provenance
    return Labelling(
        label or recorded.get("label"), split_names(normal) or recorded.get("normal", ())
    )


def check_out(out: Path) -> None:
    from stream_ids.models.bundle import check_destination

    check_destination(out)
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ModelError(f"cannot save a model to {out}: {nearest} is not a folder to write in")


def aligned(rows: Sequence[Sequence[str]], right: Iterable[int] = ()) -> str:
    """An indented table, with the columns in `right` aligned as numbers."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    styles = [f"{'>' if place in right else '<'}{width}" for place, width in enumerate(widths)]
    return "\n".join(("  " + "  ".join(map(format, row, styles))).rstrip() for row in cells)


def report_omissions(omissions: "Omissions") -> None:
    if omissions.unlabelled:
        stderr.print(f"Rows without a label, not used: {omissions.unlabelled:,}")
    for title, counts in (("Skipped", omissions.skips), ("Rejected", omissions.rejects)):
        if counts:
            reasons = ", ".join(f"{count:,} {why}" for why, count in counts.most_common())
            stderr.print(printable(f"{title}: {reasons}"))
    for example in omissions.examples:
        stderr.print(f"  {printable(example)}")
