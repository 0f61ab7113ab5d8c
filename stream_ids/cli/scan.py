"""`stream-ids scan`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def scan(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Logs, folders of them, or - for standard input."),
    ],
    model: Annotated[
        Path | None, Option(metavar="DIR", help="A model folder. Default: the starter model.")
    ] = None,
    verdicts: Annotated[
        Path | None,
        Option(
            metavar="PATH", help="Write every verdict here as JSON Lines; - is standard output."
        ),
    ] = None,
    incidents: Annotated[
        Path | None,
        Option(metavar="PATH", help="Write every incident here as JSON Lines, most severe first."),
    ] = None,
    rejects: Annotated[
        Path | None,
        Option(
            metavar="PATH", help="Write the records that got no verdict here, with the reasons."
        ),
    ] = None,
    blocklist: Annotated[
        Path | None,
        Option(metavar="PATH", help="Write the addresses advised for blocking here, one a line."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a self-contained web page here.")
    ] = None,
    rules: Annotated[
        Path | None,
        Option(metavar="FILE.toml", help="Suppression rules. Default: STREAM_IDS_RULES_FILE."),
    ] = None,
) -> None:
    """Score flow logs, with no broker.

    Exits with 1 if a file could not be read to its end, or if there were only rejects.
    """
    from stream_ids.cli.scan_run import run

    targets = {
        "verdicts": verdicts,
        "incidents": incidents,
        "rejects": rejects,
        "blocklist": blocklist,
        "report": report,
    }
    if not run(files, model, rules, targets):
        raise Exit(1)
