"""The files that a command writes its results to."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from stream_ids.errors import InputError

STDOUT, STDIN = Path("-"), Path("/dev/stdin")


def _identity(path: Path) -> object:
    """The same for every name of one file, links included."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


@contextmanager
def open_outputs(inputs: Sequence[Path], **paths: Path | None) -> Iterator[dict[str, BinaryIO]]:
    """Open those that were given, by option name, unless that would destroy an input."""
    given = {option: path for option, path in paths.items() if path}
    taken = {_identity(STDIN if path == STDOUT else path): "an input" for path in inputs}
    for option, path in given.items():
        if path != STDOUT and (path.is_file() or not path.exists()):
            use = taken.setdefault(_identity(path), f"--{option}")
            if use != f"--{option}":
                raise InputError(f"--{option} {path} would overwrite {use}; choose another file")
    with ExitStack() as stack:
        try:
            yield {
                option: sys.stdout.buffer
                if path == STDOUT
                else stack.enter_context(path.open("wb"))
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
