"""Progress and messages for a person, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

LOG_EVERY_S = 10

# Markup is off because text from records must stay text.
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """Text from a record, with control characters spelled out so that a terminal ignores them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@contextmanager
def progress(what: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar, or an occasional line where there is no terminal."""
    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task(what, total=total)
        logged_at = time.monotonic()

        def advance(amount: float) -> None:
            nonlocal logged_at
            bar.advance(task, amount)
            if not stderr.is_terminal and time.monotonic() - logged_at > LOG_EVERY_S:
                logged_at = time.monotonic()
                stderr.print(f"{what}: {bar.tasks[0].percentage:.0f}%" if total else f"{what}...")

        yield advance
