"""Chunk-by-chunk learning: under real drift, of a new class, and over many updates."""

from pathlib import Path

import numpy as np
from _markdown import table

from stream_ids.flows.outcome import LABEL
from stream_ids.flows.record import Flows
from stream_ids.flows.tables.classes import Labelling
from stream_ids.flows.tables.decoder import TableDecoder
from stream_ids.models.training import TrainOptions, train
from stream_ids.models.update import update
from stream_ids.pipeline.datasets import load_dataset

CHUNK_ROWS = 2000
# The share of the labels that arrives, and what earlier learning keeps at each chunk.
RUNS = {
    "frozen": (0.0, 1.0),
    "updated with 1% of the labels": (0.01, 1.0),
    "updated": (1.0, 1.0),
    "updated, forget 0.9": (1.0, 0.9),
}


def luflow(folder: Path) -> str:
    """Each chunk is judged before it is learnt from. Outliers have no label to learn."""
    july, *later = sorted(folder.glob("*.csv.gz"))
    data = load_dataset([july])
    first = train(data.columns, data.labels, TrainOptions(device="cpu"))
    decoder = TableDecoder(first.inputs, Labelling())
    days = {path.name[:10]: Flows.concat([d.flows for d in decoder.read(path)]) for path in later}
    rows = []
    for name, (share, forget) in RUNS.items():
        model, rng = first, np.random.default_rng(0)
        for day, flows in days.items():
            flagged = []
            for start in range(0, len(flows), CHUNK_ROWS):
                chunk = flows[start : start + CHUNK_ROWS]
                flagged.append(model.predict(chunk.columns).labels > 0)
                known = chunk[(chunk.columns[LABEL] != b"") & (rng.random(len(chunk)) < share)]
                if len(known):
                    inputs = {name: known.columns[name] for name in model.inputs}
                    model = update(model, inputs, known.columns[LABEL], forget=forget)
            labels, alarms = flows.columns[LABEL], np.concatenate(flagged)
            kinds = (~np.isin(labels, [b"", b"normal"]), labels == b"normal", labels == b"")
            rows.append((name, day, *(f"{alarms[kind].mean():.3%}" for kind in kinds)))
    return table(("July model", "Day", "Detection", "False positives", "Outliers flagged"), rows)


def new_class(folder: Path) -> str:
    """Train on 40% of NSL-KDD Train+ without a class, add its rows, and test on the other 60%."""
    data = load_dataset([next(folder.glob("*Train+*"))])
    first = np.random.default_rng(0).random(len(data.labels)) < 0.4

    def part(rows: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        return {name: values[rows] for name, values in data.columns.items()}, data.labels[rows]

    (columns, truth), rows = part(~first), []
    for name in ("probe", "r2l"):
        mine = data.labels == name
        model = train(*part(first & ~mine), TrainOptions(device="cpu"))
        for count in (0, 20, int((first & mine).sum())):
            shown = np.flatnonzero(first & mine)[:count]
            learnt = update(model, *part(shown), insist=count <= 200) if count else model
            given = np.array(learnt.labels)[learnt.predict(columns).labels]
            found, others = given[truth == name] == name, (given == truth)[truth != name]
            shares = (found, others, given[truth == "normal"] != "normal")
            rows.append((name, f"{count:,}", *(f"{share.mean():.2%}" for share in shares)))
    header = ("New class", "Rows given", "Its recall", "Accuracy on the rest", "False positives")
    return table(header, rows)


def stability(updates: int = 10_000) -> str:
    """Updates of 20 synthetic rows each, through the stored float32 form every time."""
    rng, rows = np.random.default_rng(0), []

    def draw(count: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        a, b, noise = rng.normal(size=(3, count))
        return {"a": a, "b": b}, np.where(a * b + 0.1 * noise > 0.3, "attack", "normal")

    columns, truth = draw(20_000)
    for preset, forget in (("paper", 1.0), ("default", 0.999)):
        model = first = train(*draw(2000), TrainOptions(preset, hidden=64, device="cpu"))
        chunks = [draw(20) for _ in range(updates)]
        for chunk in chunks:
            model = update(model, *chunk, forget=forget)
        gap = "does not apply"
        if preset == "paper":
            detector = first.detectors[0]
            x = np.hstack([first.encode(chunk[0]) for chunk in chunks])
            targets = np.where(np.concatenate([chunk[1] for chunk in chunks]) == "normal", 1, -1)
            batch = (
                detector.equations().plus(detector.layer, x, targets, np.ones(len(targets))).solve()
            )
            margins = [detector.layer.fused_margin(x, b) for b in (batch, model.detectors[0].beta)]
            gap = f"{np.abs(margins[0] - margins[1]).max():.1e}"
        right = [np.array(m.labels)[m.predict(columns).labels] == truth for m in (first, model)]
        rows.append((preset, str(forget), gap, *(f"{each.mean():.2%}" for each in right)))
    header = ("Preset", "Forget", "Largest gap to the batch margin", "Accuracy before", "After")
    return table(header, rows)
