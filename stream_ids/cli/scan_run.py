"""What `scan` does once its options are read. Importing this is too slow for `--help`."""

import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from stream_ids.alerts.blocklist import block_list
from stream_ids.alerts.direction import Home
from stream_ids.alerts.exports import incident_json
from stream_ids.alerts.messages import Incident
from stream_ids.alerts.rejects import reject_json
from stream_ids.alerts.reports.scan import REPORTED, scan_page
from stream_ids.alerts.reports.timeline import Timeline
from stream_ids.alerts.rules import RuleSet, load_rules
from stream_ids.cli.outputs import STDOUT, open_outputs, stored_bytes
from stream_ids.cli.summary import SHOWN, Summary
from stream_ids.cli.terminal import printable, progress, stderr
from stream_ids.errors import InputError
from stream_ids.flows.files import expand
from stream_ids.flows.outcome import Decoded
from stream_ids.flows.record import source_id
from stream_ids.models.bundle import load_model
from stream_ids.models.model import Model
from stream_ids.pipeline.ranking import Ranking
from stream_ids.pipeline.scan import scan_files
from stream_ids.pipeline.score import Judged
from stream_ids.pipeline.triage import Triage
from stream_ids.runtime.settings import Settings, load_settings


def run(
    files: Sequence[Path],
    model_folder: Path | None,
    rules_file: Path | None,
    targets: Mapping[str, Path | None],
) -> bool:
    """Whether it went well. `targets` are the outputs, by option."""
    started, settings, paths = time.monotonic(), load_settings(), expand(files)
    rules_file, model_folder = rules_file or settings.rules_file, model_folder or settings.model
    rules = RuleSet(load_rules(rules_file) if rules_file else ())
    model = load_model(model_folder, settings.device)
    inputs = [*paths, *([rules_file] if rules_file else ())]
    inputs += model_folder.iterdir() if model_folder else ()
    every_incident = targets["incidents"] or targets["blocklist"]
    with (
        open_outputs(inputs, **targets) as outputs,
        TemporaryFile() if every_incident else nullcontext() as spool,
    ):
        scan = _Scan(settings, model, rules, paths, outputs, spool)
        with progress("Scanning", stored_bytes(paths)) as advance:
            for event in scan_files(paths, model, settings.field_map, advance):
                scan.take(event)
        first = scan.finish()
        if scan.summary.records or not scan.errors:
            lines = scan.summary.lines(time.monotonic() - started, first, scan.ranking.severities)
            print(*lines, sep="\n", file=sys.stderr if STDOUT in targets.values() else sys.stdout)
    return not scan.errors and bool(scan.scored or not scan.summary.rejects)


class _Scan:
    def __init__(
        self,
        settings: Settings,
        model: Model,
        rules: RuleSet,
        paths: Sequence[Path],
        outputs: Mapping[str, BinaryIO],
        spool: BinaryIO | None,
    ) -> None:
        self._settings, self._model, self._outputs = settings, model, outputs
        self._names = {source_id(str(path)): str(path) for path in paths}
        home = Home(settings.home_nets)
        self._triage, self._timeline = Triage(model, home, lambda: rules), Timeline(model.labels)
        self.summary = Summary(model, home, self._names)
        self.ranking = Ranking(model, REPORTED if "report" in outputs else SHOWN, spool)
        self.errors: list[str] = []
        self.scored = 0

    def take(self, event: Decoded | Judged | InputError) -> None:
        if isinstance(event, InputError):
            self.errors.append(str(event))
            stderr.print(printable(f"stream-ids: {event}"))
            return
        if isinstance(event, Judged):
            self._take_verdicts(event)
        else:
            self.summary.skips += event.skips
        self.summary.add_rejects(event.rejects)
        if out := self._outputs.get("rejects"):
            out.writelines(reject_json(reject, self._names)[1] + b"\n" for reject in event.rejects)

    def _take_verdicts(self, judged: Judged) -> None:
        triaged = self._triage(judged)
        self.scored += len(judged.flows)
        self.summary.add_verdicts(triaged)
        if triaged.evidence:
            self.ranking.add(triaged.evidence)
        if "report" in self._outputs:
            self._timeline.add(judged.flows.rows["start_s"], judged.decision.labels)
        if out := self._outputs.get("verdicts"):
            out.write(triaged.lines()[1])
            out.flush()

    def finish(self) -> list[Incident]:
        """Write what needs the whole input, and return the most severe incidents."""
        first, settings, summary = self.ranking.finish(), self._settings, self.summary
        if out := self._outputs.get("incidents"):
            form = settings.incident_format
            out.writelines(incident_json(each, form) + b"\n" for each in self.ranking.all())
        if out := self._outputs.get("blocklist"):
            advised = (address for each in self.ranking.all() for address in each.block)
            out.write(block_list(advised, settings.home_nets, settings.never_block).encode())
        if out := self._outputs.get("report"):
            page = scan_page(
                self._timeline,
                first,
                total_incidents=self.ranking.severities.total(),
                model=self._model.version,
                files=list(self._names.values()),
                rejects=summary.rejects,
                skips=summary.skips,
                directions=summary.directions,
                rule_hits=summary.rule_hits,
                missing=summary.missing,
                errors=self.errors,
            )
            out.write(page.encode(errors="replace"))
        return first
