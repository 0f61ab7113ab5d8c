"""`stream-ids calibrate`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_ids.cli import labelled
from stream_ids.cli.terminal import printable, progress, stderr
from stream_ids.cli.update import ModelFolder, starting_model
from stream_ids.errors import InputError, ModelError

if TYPE_CHECKING:
    from stream_ids.alerts.rules import Rule
    from stream_ids.flows.record import Flows
    from stream_ids.pipeline.datasets import Omissions
    from stream_ids.runtime.settings import Settings

MIN_FLOWS = 100
MAX_BUDGET = 0.2
MAX_HOURS = 24 * 366
_CONDITIONS = {"src": "src", "dst": "dst", "port": "ports"}


def calibrate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the model to.")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="Your own flow logs, folders, or - for stdin."),
    ] = None,
    folder: ModelFolder = None,
    hours: Annotated[
        float | None,
        typer.Option(metavar="N", help="Read the last N hours of the flow topic, not files."),
    ] = None,
    budget: Annotated[
        str, typer.Option(metavar="SHARE", help="False alarms allowed, such as 0.1% or 0.001.")
    ] = "0.1%",
    benign: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GROUP", help="Vouch for flows: HOST, or src=HOST,dst=HOST,port=N. Repeatable."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    device: labelled.Device = None,
) -> None:
    """Adapt a model to your network, from its own unlabelled traffic."""
    from stream_ids.alerts.direction import Home
    from stream_ids.cli.calibration_text import readable
    from stream_ids.models.bundle import save_model
    from stream_ids.models.ensemble import as_ensemble
    from stream_ids.pipeline.calibration import adapt, report, sample
    from stream_ids.pipeline.datasets import Omissions
    from stream_ids.pipeline.inputs import are_flow_features
    from stream_ids.runtime.settings import load_settings

    if bool(files) == (hours is not None):
        raise InputError("give either flow logs, or --hours N to read the flow topic")
    if hours is not None and not 0 < hours <= MAX_HOURS:
        raise InputError(f"--hours must be above 0 and at most {MAX_HOURS}, not {hours:g}")
    settings, share, rules = load_settings(), _share(budget), list(map(_rule, benign or ()))
    labelled.check_out(out)
    model = as_ensemble(starting_model(folder, settings, device), "calibrate")
    if not are_flow_features(model.inputs):
        raise ModelError(
            "this model reads a table's own columns, and calibration needs flows, whose hosts and "
            "answers show what is safe to learn; teach it labelled rows with `stream-ids update`"
        )
    omissions = Omissions()
    if hours is None:
        batches = _from_files(files or [], settings, omissions)
    else:
        batches = _from_topic(hours, settings, omissions)
    drawn = sample.draw_sample(batches, model)
    labelled.report_omissions(omissions)
    if drawn.total < MIN_FLOWS:
        raise InputError(
            f"calibration needs at least {MIN_FLOWS} flows, and found {drawn.total}; "
            "a day of traffic is best"
        )
    result = adapt.calibrate(model, drawn, Home(settings.home_nets), share, rules)
    save_model(result.model, out)
    described = report.describe(result)
    typer.echo(json.dumps(described) if as_json else readable(described, out))


def _share(text: str) -> float:
    try:
        share = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        share = 0
    if not 0 < share <= MAX_BUDGET:
        raise InputError(
            f"--budget is {text!r}; give a share above 0 and up to {MAX_BUDGET:.0%}, "
            "such as 0.1% or 0.001"
        )
    return share


def _rule(text: str) -> "Rule":
    from stream_ids.alerts.rules import RuleError, parse_rule

    fields: dict[str, list[str]] = {}
    for part in text.split(","):
        key, _, value = part.strip().rpartition("=")
        if not value or (key or "src") not in _CONDITIONS:
            raise InputError(f"--benign {text!r}: write HOST, or any of src=HOST,dst=HOST,port=N")
        fields.setdefault(_CONDITIONS[key or "src"], []).append(value)
    try:
        return parse_rule({"name": text[:100], "reason": "confirmed as benign", **fields})
    except RuleError as error:
        raise InputError(f"--benign {str(error).removeprefix('rule ')}") from None


def _from_files(
    given: list[Path], settings: "Settings", omissions: "Omissions"
) -> Iterator["Flows"]:
    from stream_ids.cli.outputs import stored_bytes
    from stream_ids.flows.files import expand
    from stream_ids.pipeline.inputs import FlowModelDecoder

    decoder, paths = FlowModelDecoder(settings.field_map), expand(given)
    with progress("Reading", stored_bytes(paths)) as advance:
        for path in paths:
            # A sensor's folder also holds summaries and the sensor's own messages.
            if path not in given and not decoder.recognises(path):
                stderr.print(printable(f"Passed over {path}, which is not a flow log"))
                continue
            for decoded in decoder.read(path, advance):
                omissions.add_rejects(decoded.rejects, [path])
                omissions.skips += decoded.skips
                yield decoded.flows


def _from_topic(hours: float, settings: "Settings", omissions: "Omissions") -> Iterator["Flows"]:
    from stream_ids.flows.decoder import FlowDecoder
    from stream_ids.runtime.history import History

    decoder = FlowDecoder(settings.field_map)
    with progress("Reading", None) as advance:
        for batch in History(settings, hours).batches():
            decoded = decoder.decode(batch.values, batch.positions)
            omissions.rejects.update(each.reason for each in decoded.rejects)
            omissions.skips += decoded.skips
            advance(len(batch.values))
            yield decoded.flows
