"""The `stream-ids` command. Each command imports its heavy libraries only when it runs."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Annotated

import typer

from stream_ids.errors import StreamIdsError

COMMANDS = (
    "demo",
    "scan",
    "train",
    "evaluate",
    "calibrate",
    "update",
    "fuse",
    "publish",
    "console",
    "check",
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("stream-ids"))
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def build() -> typer.Typer:
    cli = typer.Typer(
        help="Flow-based intrusion detection. Run the service with `faust -A stream_ids worker`.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    cli.callback()(_options)
    for name in COMMANDS:
        cli.command()(getattr(import_module(f"{__name__}.{name}"), name))
    cli.add_typer(import_module(f"{__name__}.models").models, name="models")
    return cli


def main() -> None:
    # Importing numba makes many lasting objects. Looking through them for garbage, then and again
    # at exit, would take a third of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        build()(prog_name="stream-ids")
    except (StreamIdsError, OSError) as error:
        sys.exit(f"stream-ids: {error}")
    except Exception as error:
        from redis import RedisError

        if isinstance(error, RedisError):
            sys.exit(f"stream-ids: Redis failed; check STREAM_IDS_REDIS_URL ({error})")
        raise
