"""`stream-ids update`."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_ids.cli import labelled
from stream_ids.cli.labelled import aligned
from stream_ids.cli.terminal import printable, progress, stderr
from stream_ids.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from stream_ids.models.ensemble import Ensemble
    from stream_ids.models.model import Model
    from stream_ids.runtime.settings import Settings

    Batch = tuple[dict[str, np.ndarray], np.ndarray]

# So few rows are corrections, which the training data would otherwise outvote.
MAX_CORRECTIONS = 200

ModelFolder = Annotated[
    Path | None,
    typer.Option("--model", metavar="DIR", help="Default: the model that the workers would run."),
]


def update(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the model to.")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="Labelled flow logs or tables, folders, or -."),
    ] = None,
    folder: ModelFolder = None,
    from_console: Annotated[
        bool, typer.Option("--from-console", help="Learn the incidents that analysts marked.")
    ] = False,
    forget: Annotated[
        float,
        typer.Option(metavar="X", help="The share of its weight that earlier learning keeps."),
    ] = 1.0,
    label: labelled.Label = None,
    normal: labelled.Normal = None,
    device: labelled.Device = None,
) -> None:
    """Teach a model more labelled flows, or a new class, without its training data."""
    from stream_ids.cli.calibration_text import retention_text, saved_text
    from stream_ids.cli.outputs import stored_bytes
    from stream_ids.flows.files import expand
    from stream_ids.models.bundle import save_model
    from stream_ids.models.ensemble import as_ensemble
    from stream_ids.models.update import derived, retention
    from stream_ids.pipeline.datasets import Omissions, Reading, labelled_batches
    from stream_ids.runtime.settings import load_settings

    if not (files or from_console):
        raise InputError("give labelled files, or --from-console for the analysts' marks")
    if not 0 < forget <= 1:
        raise InputError(f"--forget must be above 0 and at most 1, not {forget:g}")
    settings = load_settings()
    labelled.check_out(out)
    parent = as_ensemble(starting_model(folder, settings, device), "update")
    course, labelling = _Course(parent, forget), labelled.as_trained(parent, label, normal)
    marks = _marks(settings, parent) if from_console else None
    if files:
        paths, omissions = expand(files), Omissions()
        reading = Reading(labelling, field_map=settings.field_map)
        with progress("Learning", stored_bytes(paths)) as advance:
            batches = labelled_batches(paths, parent.inputs, reading, omissions, advance)
            for number, chunk in enumerate(_chunks(batches)):
                few = number == 0 and len(chunk[1]) <= MAX_CORRECTIONS
                # Least-squares models promise the same result however the rows are cut up.
                course.learn(chunk, insist=few and not parent.detectors[0].exact)
        labelled.report_omissions(omissions)
    if marks:
        course.learn(marks, insist=True)
    record = {"made_by": "update", "rows": course.rows.total(), "forget": forget}
    model = derived(course.model, parent, record)
    save_model(model, out)
    parts = (
        course.table(),
        course.warning(labelling.normal),
        retention_text(retention(parent, model)),
    )
    typer.echo("\n\n".join(filter(None, (*parts, saved_text(model.version, out)))))


def starting_model(folder: Path | None, settings: "Settings", device: str | None) -> "Model":
    """With no folder, the workers' model: building on another would undo its lessons."""
    from stream_ids.models.bundle import load_model

    device = device or settings.device
    if folder is None and settings.redis_url:
        from redis import RedisError

        from stream_ids.runtime.store.models import ModelRegistry

        try:
            if version := (registry := ModelRegistry(settings)).active():
                stderr.print(f"Starting from the registry's active model, {version}")
                return registry.load(version, device)
        except RedisError as error:
            raise InputError(
                f"cannot ask Redis for the active model; give --model ({error})"
            ) from None
    return load_model(folder or settings.model, device)


def _marks(settings: "Settings", model: "Ensemble") -> "Batch":
    from redis import RedisError

    from stream_ids.runtime.store.labels import labelled_flows

    try:
        columns, labels = labelled_flows(settings, model.inputs)
    except RedisError as error:
        raise InputError(f"cannot read the analysts' marks from Redis: {error}") from None
    if not len(labels):
        raise InputError("no marked incident has flows for this model; mark some in the console")
    return columns, labels


def _chunks(batches: Iterable["Batch"]) -> Iterator["Batch"]:
    """Each solution has a fixed cost, so small batches are gathered."""
    from stream_ids.models.update import CHUNK_ROWS
    from stream_ids.pipeline.datasets import joined

    waiting: list[Batch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(len(labels) for _, labels in waiting) >= CHUNK_ROWS:
            yield joined(waiting)
            waiting = []
    if waiting:
        yield joined(waiting)


class _Course:
    """A model as it learns, and how many rows got their label before and after each chunk."""

    def __init__(self, parent: "Ensemble", forget: float) -> None:
        self.parent, self.model, self._forget = parent, parent, forget
        self.rows: Counter[str] = Counter()
        self._before: Counter[str] = Counter()
        self._after: Counter[str] = Counter()
        self._passed: Counter[str] = Counter()

    def learn(self, batch: "Batch", insist: bool) -> None:
        from stream_ids.models.update import update

        self.model = update(self.model, *batch, forget=self._forget, insist=insist)
        self._forget = 1.0
        x, labels = self.parent.encode(batch[0]), batch[1]
        before, after = (each.decide(each.score(x)).labels for each in (self.parent, self.model))
        for place, name in enumerate(self.model.classes):
            if (rows := labels == name).any():
                self.rows[name] += int(rows.sum())
                self._passed[name] += int((before[rows] == 0).sum())
                self._after[name] += int((after[rows] == place).sum())
                if name in self.parent.classes:
                    self._before[name] += int((before[rows] == place).sum())

    def warning(self, normal: Iterable[str]) -> str:
        """A word for normal that is not known as one would make alarms of ordinary traffic."""
        new = [name for name in self.rows if name not in self.parent.classes]
        doubtful = [name for name in new if 2 * self._passed[name] > self.rows[name]]
        # The option replaces the words that the model remembers, so the advice repeats them.
        advised = shlex.quote(printable(",".join([*normal, *doubtful])))
        named = printable(", ".join(doubtful))
        return bool(doubtful) * (
            f"WARNING: flows like those labelled {named} were normal, and are now attacks.\n"
            f"If a label means normal, run again with it named, as in --normal {advised}"
        )

    def table(self) -> str:
        from stream_ids.alerts.reports.words import counted

        table = [("class", "rows", "right before", "right after", "")]
        for name, count in self.rows.most_common():
            shares = (f"{right[name] / count:.1%}" for right in (self._before, self._after))
            new = "" if name in self.parent.classes else "new class"
            table.append((name, f"{count:,}", *shares, new))  # type: ignore[arg-type]
        return (
            f"Learnt {counted(self.rows.total(), 'row')}.\n{aligned(table, right=(1, 2, 3))}\n"
            "These are the rows that it learnt; measure it on others with `stream-ids evaluate`."
        )
