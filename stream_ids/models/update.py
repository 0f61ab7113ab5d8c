"""Learn from more labelled rows, in closed form and without the original training data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from stream_ids.errors import ModelError
from stream_ids.features.scaling import Columns
from stream_ids.models.ensemble import Ensemble
from stream_ids.models.online import OnlineElms, Rows
from stream_ids.models.options import as_json
from stream_ids.models.refit import refitted_softmax
from stream_ids.models.samples import check_input, number_classes
from stream_ids.models.sequels import sequels
from stream_ids.models.summary import histogram, summarise

CHUNK_ROWS = 50_000
SAMPLED_ROWS = 4000  # of each class in a chunk, where a sample serves as well as all rows
INSIST_WEIGHTS = (8, 32, 128, 512, 2048, 8192)
INSIST_CONFIDENCE = 0.9
_THREADS = ThreadpoolController()


def update(
    model: Ensemble,
    columns: Columns,
    labels: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    forget: float = 1.0,
    insist: bool = False,
    provenance: Mapping[str, Any] | None = None,
) -> Ensemble:
    """A new version that has also learnt these rows. A label that it never saw becomes a class.

    A row of weight 2 counts as two training rows. What was learnt before keeps the share `forget`
    of its weight. `insist` is for a few corrections, which training would otherwise outvote: it
    raises each row's weight until the row gets its label.
    """
    columns, labels = {k: np.asarray(v) for k, v in columns.items()}, np.asarray(labels)
    weights = np.ones(labels.shape) if weights is None else np.asarray(weights, np.float64)
    check_input(columns, labels, weights, None)
    if not 0 < forget <= 1:
        raise ModelError(f"forget must be above 0 and at most 1, not {forget}")
    used, learnt = np.flatnonzero(weights), model
    # Each solution has a fixed cost, so a remainder is shared out and not solved on its own.
    for number, rows in enumerate(np.array_split(used, max(len(used) // CHUNK_ROWS, 1))):
        chunk = {name: values[rows] for name, values in columns.items()}
        rest = (labels[rows], weights[rows], forget if number == 0 else 1.0)
        learnt = (
            _insist(learnt, chunk, *rest) if insist else learn(learnt, model.encode(chunk), *rest)
        )
    return derived(learnt, model, {"made_by": "update", "rows": len(used), **(provenance or {})})


def derived(model: Ensemble, parent: Ensemble, provenance: Mapping[str, Any]) -> Ensemble:
    """`model` with its parent on record. The record does not grow from version to version."""
    origin = parent.provenance.get("origin") or {"version": parent.version, **parent.provenance}
    # `evaluate` reads labels as they were read in training.
    kept = {k: v for k, v in parent.provenance.items() if k in ("data", "label", "normal")}
    record = {**kept, **provenance, "parent": parent.version, "origin": origin}
    return replace(model, provenance=as_json(record))


# At these sizes more BLAS threads only spin, and would make the result depend on the cores.
@_THREADS.wrap(limits=1)
def learn(
    model: Ensemble, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, forget: float = 1.0
) -> Ensemble:
    """One chunk of encoded rows."""
    classes, y = number_classes(labels, model.classes)
    known, rng = len(model.classes), np.random.default_rng(len(y))
    rows = Rows(x, y, weights)
    sample, summary = rows.sample(SAMPLED_ROWS, rng), model.summary.faded(forget, y)
    landmarks = Rows(summary.landmarks, summary.labels, summary.weights)
    sizes = np.where(np.isin(range(known), y), forget, 1) * model.softmax.class_weights

    online, distinct = OnlineElms(model, forget, landmarks), rows.merged()
    added = [online.new_class(classes[c], c, sample, rng) for c in range(known, len(classes))]
    detectors = [*(online.known_class(label, distinct) for label in range(known)), *added]
    novelty = [online.novelty(detector, sample, rng) for detector in model.detectors[known:]]
    return replace(
        model,
        classes=classes,
        detectors=(*detectors, *novelty),
        softmax=refitted_softmax(model, detectors, sample, landmarks, sizes, rng),
        importances=np.vstack([model.importances, *map(online.importances, added)]),
        spare=online.spare(sample),
        summary=summary.joined(summarise(x, y, weights)),
        training=_with_rows(model, classes, y),
    )


def _insist(
    model: Ensemble, columns: Columns, labels: np.ndarray, weights: np.ndarray, forget: float
) -> Ensemble:
    x, (_, y) = model.encode(columns), number_classes(labels, model.classes)
    later = [model.encode(each) for each in sequels(columns, len(y))]
    copies, taught = 1 + len(later), np.hstack([x, *later])
    shares = np.r_[weights, np.tile(weights / copies, copies - 1)]
    boosts, unsure = np.ones(len(shares)), np.ones(len(shares), bool)
    for boost in INSIST_WEIGHTS:
        boosts[unsure] = boost
        learnt = learn(model, taught, np.tile(labels, copies), shares * boosts, forget)
        decision = learnt.decide(learnt.score(taught))
        unsure = (decision.labels != np.tile(y, copies)) | (decision.confidence < INSIST_CONFIDENCE)
        if not unsure.any():
            break
    # The boosts say how much the rows matter, not how common they are.
    usual = forget * model.summary.histogram + histogram(x, weights)
    training = _with_rows(model, learnt.classes, y)
    return replace(learnt, summary=replace(learnt.summary, histogram=usual), training=training)


def _with_rows(model: Ensemble, classes: tuple[str, ...], y: np.ndarray) -> dict[str, Any]:
    before, counts = model.training["rows"], np.bincount(y, minlength=len(classes)).tolist()
    rows = {name: before.get(name, 0) + n for name, n in zip(classes, counts, strict=True)}
    return model.training | {"rows": rows}


def retention(before: Ensemble, after: Ensemble) -> dict[str, float]:
    """For each attack class, how much of what `before` flagged in training `after` still flags.

    It is estimated on the landmarks, and shows when learning benign rows has cost detection.
    """
    summary, shares = before.summary, {}
    was, still = (m.decide(m.score(summary.landmarks)).labels > 0 for m in (before, after))
    for label, name in enumerate(before.classes[1:], 1):
        if (members := was & (summary.labels == label)).any():
            shares[name] = float(np.average(still[members], weights=summary.weights[members]))
    return shares
