"""Train a model: scale, then for each class select features and fit an ELM, then the softmax."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from stream_ids.errors import ModelError
from stream_ids.features.scaling import Columns, Scaler, fit_scaler
from stream_ids.models import novelty, softmax
from stream_ids.models.decision import UNKNOWN_ATTACK, Softmax, Thresholds, decide
from stream_ids.models.detector import Detector
from stream_ids.models.device import CPU, Device, resolve_device
from stream_ids.models.ensemble import Ensemble
from stream_ids.models.fitting import FINAL_STEPS, Elm, Problem, least_squares, squared_hinge
from stream_ids.models.growth import grow
from stream_ids.models.neurons import MAX_RIVALS, layer_from_pairs, random_layer
from stream_ids.models.options import TrainOptions, as_json
from stream_ids.models.preparation import filled, filling, first_of_their_kind
from stream_ids.models.samples import (
    Samples,
    check_classes,
    check_input,
    make_samples,
    number_classes,
    w2_weights,
)
from stream_ids.models.selection import feature_mask, input_scores
from stream_ids.models.stacking import fit_deep
from stream_ids.models.summary import summarise
from stream_ids.models.thresholds import attack_threshold, novelty_threshold

__all__ = ["Progress", "TrainOptions", "train"]

Progress = Callable[[str, int, int], None]  # (what is being done, steps done, steps in all)
MAX_THREADS = 8
SPARE_ROWS = 20_000


def train(
    columns: Columns,
    labels: np.ndarray,
    options: TrainOptions | None = None,
    on_progress: Progress | None = None,
    *,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Ensemble:
    """A column is numbers (NaN: missing) or of dtype S (a category). Benign rows are "normal".

    A row of weight 2 counts as two rows. Validation holds out rows of one group together.
    """
    options = (options or TrainOptions()).resolved(len(columns))
    device = resolve_device(options.device)
    report = on_progress or (lambda *_: None)
    columns, labels = {k: np.asarray(v) for k, v in columns.items()}, np.asarray(labels)
    weights = np.ones(labels.shape) if weights is None else np.asarray(weights, np.float64)
    groups = None if groups is None else np.asarray(groups)
    check_input(columns, labels, weights, groups)
    used = weights > 0
    if options.preset == "deep":
        used[used] = first_of_their_kind({k: v[used] for k, v in columns.items()}, labels[used])
    if not used.all():
        columns = {name: values[used] for name, values in columns.items()}
        labels, weights = labels[used], weights[used]
        groups = None if groups is None else groups[used]
    classes, y = number_classes(labels)
    check_classes(classes, y)

    steps = len(classes) + bool(options.novelty) + 2
    report("scaling", 0, steps)
    columns, scaler = _scaled(columns, weights, options)
    samples = make_samples(scaler.encode(columns), y, weights, groups, _rng(options, 0))
    if not np.ptp(samples.x, axis=1).any():
        raise ModelError("every feature column is constant or empty, so there is nothing to learn")
    job = _Job(options, scaler, samples, device)

    # One BLAS thread each: the result then does not depend on the number of cores.
    threads = min(os.cpu_count() or 1, MAX_THREADS) if device is CPU else 1
    with threadpool_limits(1):
        pool = ThreadPoolExecutor(threads)
        try:
            tasks = [pool.submit(job.fit_class, *item) for item in enumerate(classes)]
            tasks += [pool.submit(job.fit_novelty)] if options.novelty else []
            spare_task = pool.submit(job.fit_spare)
            fits: list[_Fit] = []
            for name, task in zip((*classes, UNKNOWN_ATTACK), tasks, strict=False):
                report(f"detector {name}", 1 + len(fits), steps)
                fits.append(task.result())
            spare = spare_task.result()
        finally:
            pool.shutdown(cancel_futures=True)
        report("softmax", steps - 1, steps)
        scores = np.stack([fit.trial_scores for fit in fits])
        layer = job.fit_softmax(scores[: len(classes)])
    thresholds, validation = job.validate(scores, layer)
    report("done", steps, steps)
    recorded = {k: v for k, v in vars(options).items() if v is not None}
    del recorded["provenance"], recorded["device"]
    rows = dict(zip(classes, np.bincount(y), strict=True))
    return Ensemble(
        classes=classes,
        scaler=scaler,
        detectors=tuple(fit.detector for fit in fits),
        softmax=layer,
        thresholds=thresholds,
        importances=np.stack([fit.importances for fit in fits[: len(classes)]]),
        spare=spare,
        summary=summarise(samples.x, samples.y, samples.weights),
        training=as_json({"options": recorded, "rows": rows, "validation": validation}),
        provenance=as_json(options.provenance),
    )


def _scaled(
    columns: Columns, weights: np.ndarray, options: TrainOptions
) -> tuple[dict[str, np.ndarray], Scaler]:
    """The columns with their gaps filled, if that is asked for, and a scaler for them."""
    columns, stand_ins = filled(columns, options.fill or "none")
    scaler = fit_scaler(columns, weights, ranked=options.preset != "paper")
    return columns, filling(scaler, stand_ins) if stand_ins else scaler


def _rng(options: TrainOptions, *purpose: int) -> np.random.Generator:
    return np.random.default_rng([options.seed, *purpose])


class _Fit(NamedTuple):
    detector: Detector
    trial_scores: np.ndarray  # of every sample, from before the ELM saw the held-out ones
    importances: np.ndarray


@dataclass(frozen=True)
class _Job:
    options: Any  # resolved TrainOptions
    scaler: Scaler
    samples: Samples
    device: Device

    @property
    def paper(self) -> bool:
        return bool(self.options.preset == "paper")

    def fit_class(self, label: int, name: str) -> _Fit:
        options, samples, sources = self.options, self.samples, self.scaler.sources
        rng = _rng(options, 1, label)
        importances = input_scores(samples.x, samples.y, label, sources, rng)
        mask = feature_mask(importances, options.threshold, sources)
        weights = w2_weights(samples.y, samples.weights) if options.weighted else samples.weights
        problem = self._problem(samples.x, samples.y == label, weights)
        if self.paper:
            layer = random_layer(mask, options.hidden, options.activation, rng)
            trial = final = least_squares(problem.without(samples.held_out), layer)
        elif options.layers:
            shape = options.activation, options.hidden, min(options.layers, options.hidden)
            trial, final = fit_deep(problem, samples.held_out, mask, *shape, rng)
        else:
            trial, final = self._grow(problem, samples.held_out, mask, options.hidden, rng)
        scores = self._detector(name, trial, self.paper).score(samples.x)
        return _Fit(self._detector(name, final, self.paper), scores, importances)

    def fit_novelty(self) -> _Fit:
        samples, rng = self.samples, _rng(self.options, 2)
        rows = rng.permutation(np.flatnonzero(samples.y == 0))[: novelty.MAX_BENIGN_ROWS]
        benign = samples.x.take(rows, axis=1)
        copies = [novelty.corrupted(benign, self.scaler, rng) for _ in range(novelty.COPIES)]
        x = np.hstack([benign, *copies])
        corrupt = np.arange(x.shape[1]) >= len(rows)
        problem = self._problem(x, corrupt, np.where(corrupt, 1.0, len(copies)))
        held_out = np.tile(samples.held_out[rows], 1 + len(copies))
        mask = np.arange(len(x), dtype=np.uint32)
        trial, final = self._grow(problem, held_out, mask, self.options.hidden, rng)
        scores = self._detector(UNKNOWN_ATTACK, trial).score(samples.x)
        return _Fit(self._detector(UNKNOWN_ATTACK, final), scores, np.empty(0))

    def fit_spare(self) -> Detector:
        samples, options, rng = self.samples, self.options, _rng(self.options, 3)
        classes = samples.y.max() + 1
        members = [np.flatnonzero(samples.y == label) for label in range(classes)]
        picks = [rng.permutation(rows)[: SPARE_ROWS // classes] for rows in members]
        rows = np.concatenate(picks)
        x, y = samples.x.take(rows, axis=1), samples.y[rows]
        weights = samples.weights[rows]
        weights *= (np.bincount(samples.y, samples.weights) / np.bincount(y, weights))[y]
        # A new class lies where no known one does, so the rivals are corrupted rows.
        anchors = rng.integers(len(rows), size=options.hidden)
        rivals = len(rows) + rng.integers(len(rows), size=(options.hidden, MAX_RIVALS))
        both = np.hstack([x, novelty.corrupted(x, self.scaler, rng)])
        mask = np.arange(len(x), dtype=np.uint32)
        layer = layer_from_pairs(both, mask, anchors, rivals, options.activation, rng)
        elm = least_squares(self._problem(x, np.zeros(len(rows), bool), weights), layer)
        return self._detector("spare", elm)

    def fit_softmax(self, scores: np.ndarray) -> Softmax:
        samples = self.samples
        sizes = np.bincount(samples.y, samples.weights)
        rows = ~samples.held_out if self.paper else samples.held_out
        data = (scores[:, rows], samples.y[rows], samples.weights[rows])
        if self.paper:
            layer = softmax.fit_by_adam(*data, _rng(self.options, 4))
        else:
            layer = softmax.tilted(softmax.fit_regularised(*data), sizes)
        rows = self._judged()
        statistics = softmax.with_statistics(
            layer, scores[:, rows], samples.y[rows], samples.weights[rows]
        )
        return replace(statistics, class_weights=sizes)

    def validate(self, scores: np.ndarray, layer: Softmax) -> tuple[Thresholds, dict[str, Any]]:
        samples = self.samples
        benign = self._judged() & (samples.y == 0)
        data = (scores.compress(benign, axis=1), samples.weights[benign], layer)
        thresholds = Thresholds() if self.paper else Thresholds(attack_threshold(*data))
        if self.options.novelty:
            limit = novelty_threshold(*data, thresholds.attack, self.options.novelty_budget)
            thresholds = replace(thresholds, novelty=limit)
        rows = samples.held_out
        validation: dict[str, Any] = {"distinct_rows": rows.sum()}
        if rows.any():
            right = decide(scores, layer, Thresholds(thresholds.attack)).labels == samples.y
            validation["accuracy"] = np.average(right[rows], weights=samples.weights[rows])
        return thresholds, validation

    def _judged(self) -> np.ndarray:
        """The held-out rows, and all rows of classes too small to have any held out."""
        y, held_out = self.samples.y, self.samples.held_out
        return held_out | (np.bincount(y, held_out) == 0)[y]

    def _problem(self, x: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Problem:
        targets = np.where(positive, np.float32(1), np.float32(-1))
        return Problem(x, targets, weights, self.options.c, self.device)

    def _grow(
        self,
        problem: Problem,
        held_out: np.ndarray,
        mask: np.ndarray,
        neurons: int,
        rng: np.random.Generator,
    ) -> tuple[Elm, Elm]:
        """An ELM that has not seen the held-out rows, and the same one finished on all rows."""
        activation = self.options.activation
        trial = grow(problem.without(held_out), mask, activation, neurons - neurons // 8, rng)
        final = grow(problem, mask, activation, neurons, rng, trial)
        slack = problem.slack(final.layer, final.beta)
        return trial, squared_hinge(problem, final.layer, final.beta, slack, FINAL_STEPS)

    def _detector(self, name: str, elm: Elm, hard: bool = False) -> Detector:
        factor = elm.equations.packed_factor()
        return Detector(name, elm.layer, elm.beta, factor, len(self.samples.x), hard, self.device)
