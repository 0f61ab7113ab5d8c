"""`stream-ids console`."""

from typing import Annotated

from typer import Option


def console(
    host: Annotated[
        str, Option(help="Any address but loopback needs STREAM_IDS_CONSOLE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8080,
) -> None:
    """Serve the analyst's web page: incidents, rules and models. Needs Redis."""
    import signal
    import threading

    from stream_ids.console.server import serving
    from stream_ids.runtime.settings import load_settings

    stop = threading.Event()
    with serving(load_settings(), host, port) as url:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        print(f"The console is at {url}", flush=True)
        stop.wait()
