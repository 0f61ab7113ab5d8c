"""The files that a command writes its results to."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from stream_ids.errors import InputError

STDOUT, STDIN = Path("-"), Path("/dev/stdin")


def _identity(path: Path) -> object:
    """The same for every name of one file, links included."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def refuse_flow_log(option: str, path: Path) -> None:
    """`--incidents *.log`, taken for a flag, would write over the first log and read the rest."""
    from stream_ids.flows.decoder import FlowDecoder

    found = False
    if path.is_file():
        with suppress(InputError):
            found = any(len(each.flows) or each.skips for each in FlowDecoder().read(path))
    if found:
        raise InputError(
            f"--{option} {path} would overwrite a flow log; give --{option} a new file's name"
        )


def _create(option: str, path: Path) -> BinaryIO:
    try:
        return path.open("wb")
    except OSError as error:
        raise InputError(f"cannot write --{option} to {path}: {error.strerror}") from None


@contextmanager
def open_outputs(inputs: Sequence[Path], **paths: Path | None) -> Iterator[dict[str, BinaryIO]]:
    """Open those that were given, by option name, unless that would destroy a log or an input."""
    given = {option: path for option, path in paths.items() if path}
    taken = {_identity(STDIN if path == STDOUT else path): "an input" for path in inputs}
    for option, path in given.items():
        if path != STDOUT and (path.is_file() or not path.exists()):
            use = taken.setdefault(_identity(path), f"--{option}")
            if use != f"--{option}":
                raise InputError(f"--{option} {path} would overwrite {use}; choose another file")
            refuse_flow_log(option, path)
    with ExitStack() as stack:
        try:
            yield {
                option: sys.stdout.buffer
                if path == STDOUT
                else stack.enter_context(_create(option, path))
                for option, path in given.items()
            }
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would flush again on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)


def stored_bytes(paths: Sequence[Path]) -> int | None:
    """The total for a progress bar; None if there is a pipe among them."""
    return sum(path.stat().st_size for path in paths) if all(map(Path.is_file, paths)) else None
