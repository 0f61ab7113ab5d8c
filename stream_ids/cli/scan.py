"""`stream-ids scan`."""

import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def scan(
    files: Annotated[list[Path], Argument(help="Logs, folders of them, or - for standard input.")],
    model: Annotated[
        Path | None, Option(metavar="DIR", help="A model folder. Default: the starter model.")
    ] = None,
    verdicts: Annotated[
        Path | None, Option(help="Write every verdict here as JSON Lines; - is standard output.")
    ] = None,
    rejects: Annotated[
        Path | None, Option(help="Write the records that got no verdict here, with the reasons.")
    ] = None,
) -> None:
    """Score flow logs, with no broker. Exits with 1 if a file could not be read to its end."""
    from stream_ids.alerts.direction import Home
    from stream_ids.alerts.rejects import reject_json
    from stream_ids.alerts.verdicts import VerdictWriter
    from stream_ids.cli.outputs import STDOUT, open_outputs, stored_bytes
    from stream_ids.cli.summary import Summary
    from stream_ids.cli.terminal import printable, progress, stderr
    from stream_ids.errors import InputError
    from stream_ids.flows.files import expand
    from stream_ids.flows.record import source_id
    from stream_ids.models.bundle import load_model
    from stream_ids.pipeline.inputs import are_flow_features
    from stream_ids.pipeline.scan import scan_files
    from stream_ids.pipeline.score import Judged
    from stream_ids.runtime.settings import load_settings

    started, settings, paths = time.monotonic(), load_settings(), expand(files)
    loaded = load_model(model or settings.model, settings.device)
    writer = VerdictWriter(loaded, Home(settings.home_nets), are_flow_features(loaded.inputs))
    names = {source_id(str(path)): str(path) for path in paths}
    summary, unreadable = Summary(loaded, names), 0
    with (
        open_outputs(paths, verdicts=verdicts, rejects=rejects) as outputs,
        progress("Scanning", stored_bytes(paths)) as advance,
    ):
        for event in scan_files(paths, loaded, settings.field_map, advance):
            if isinstance(event, InputError):
                unreadable += 1
                stderr.print(printable(f"stream-ids: {event}"))
                continue
            if isinstance(event, Judged):
                summary.add_verdicts(event)
                if verdicts:
                    outputs["verdicts"].write(writer.lines(event.flows, event.decision)[1])
                    outputs["verdicts"].flush()
            else:
                summary.skips += event.skips
            summary.add_rejects(event.rejects)
            if rejects:
                outputs["rejects"].writelines(
                    reject_json(r, names)[1] + b"\n" for r in event.rejects
                )
    if summary.records or not unreadable:
        reader = sys.stderr if STDOUT in (verdicts, rejects) else sys.stdout
        print(*summary.lines(time.monotonic() - started), sep="\n", file=reader)
    if unreadable:
        raise Exit(1)
