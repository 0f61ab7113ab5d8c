"""`stream-ids demo`."""

import math
import os
import signal
from functools import partial
from threading import Event
from typing import Annotated

from typer import Option


def demo(
    seconds: Annotated[
        float | None, Option(min=0, metavar="N", help="End after this much traffic.")
    ] = None,
) -> None:
    """Run a broker, a worker and the console on simulated traffic, all on this machine."""
    from stream_ids.demo.run import run
    from stream_ids.runtime.settings import PREFIX

    # The demo must never reach a real deployment's broker or Redis.
    for name in [name for name in os.environ if name.upper().startswith(PREFIX)]:
        del os.environ[name]
    stop = Event()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: stop.set())
    run(math.inf if seconds is None else seconds, partial(print, flush=True), stop)
