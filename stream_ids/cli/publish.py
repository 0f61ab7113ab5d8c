"""`stream-ids publish`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def publish(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Logs, folders of them, or - for standard input."),
    ],
    rate: Annotated[
        float | None, Option(min=0.001, metavar="N", help="Records a second. Default: no limit.")
    ] = None,
) -> None:
    """Send the records of files to the flow topic, keyed by originator."""
    from stream_ids.cli.outputs import stored_bytes
    from stream_ids.cli.terminal import printable, progress, stderr
    from stream_ids.errors import InputError
    from stream_ids.flows.files import expand
    from stream_ids.pipeline.inputs import decoder_for_file
    from stream_ids.runtime.publisher import Publisher
    from stream_ids.runtime.settings import load_settings

    settings, paths, unreadable = load_settings(), expand(files), 0
    publisher = Publisher(settings, rate)
    with progress("Publishing", stored_bytes(paths)) as advance:
        for path in paths:
            try:
                for messages in decoder_for_file(path, settings.field_map).messages(path, advance):
                    publisher.send(messages)
            except InputError as error:
                unreadable += 1
                stderr.print(printable(f"stream-ids: {error}"))
    publisher.flush()
    print(f"Published {publisher.sent:,} records to the topic {publisher.topic}.")
    if unreadable:
        raise Exit(1)
