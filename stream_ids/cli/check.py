"""`stream-ids check`."""

from typer import Exit


def check() -> None:
    """Check the settings, device, model, broker, topics and Redis. Exits with 1 on a failure."""
    from stream_ids.cli.terminal import printable
    from stream_ids.runtime.checks import findings

    failed = False
    for level, subject, text in findings():
        print(f"{level:<5} {subject:<11} {printable(text)}", flush=True)
        failed |= level == "FAIL"
    if failed:
        raise Exit(1)
