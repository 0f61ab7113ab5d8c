"""A sample of bounded size that can stand for any amount of traffic."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from stream_ids.flows.record import Flows
from stream_ids.models.ensemble import Ensemble
from stream_ids.pipeline.enrich import Enricher

MAX_ROWS = 300_000
FLAGGED_ODDS = 10
VERDICT, WEIGHT, _ODDS, _PRIORITY = "verdict", "weight", "odds", "priority"


@dataclass(frozen=True)
class Sample:
    """`flows` have the features, `VERDICT` (a place in the model's labels) and `WEIGHT`.

    The weight is the number of flows that a row stands for: 1, unless `total` is over `MAX_ROWS`.
    """

    flows: Flows
    total: int


def draw_sample(batches: Iterable[Flows], model: Ensemble, most: int = MAX_ROWS) -> Sample:
    """Priority sampling. It favours flagged flows and quiet hosts, which a flood would bury."""
    enricher, rng = Enricher(), np.random.default_rng(0)
    parts: list[Flows] = []
    total, bar = 0, 0.0

    def add(flows: Flows) -> None:
        nonlocal total
        total += len(flows)
        if len(flows):
            verdicts = model.predict(flows.columns).labels
            busy = np.fmax(flows.columns["host.flows_5m"], 1)
            odds = np.where(verdicts > 0, FLAGGED_ODDS, 1) / np.sqrt(busy)
            priority = odds / (1 - rng.random(len(flows)))
            columns = {**flows.columns, VERDICT: verdicts, _ODDS: odds, _PRIORITY: priority}
            parts.append(Flows(flows.rows, np.zeros(len(flows), "S1"), columns)[priority > bar])

    def thin() -> None:
        nonlocal bar
        priorities = np.concatenate([part.columns[_PRIORITY] for part in parts] or [np.empty(0)])
        if len(priorities) > most:
            bar = np.partition(priorities, -most - 1)[-most - 1]
            for place, part in enumerate(parts):
                parts[place] = part[part.columns[_PRIORITY] > bar]
        parts[:] = [Flows.concat(parts)] if len(priorities) else []

    for flows in filter(len, batches):
        add(enricher.push(flows))
        if sum(map(len, parts)) > 1.25 * most or len(parts) > 1000:
            thin()
    add(enricher.finish())
    thin()
    if not parts:
        return Sample(Flows.empty(), 0)
    columns = dict(parts[0].columns)
    del columns[_PRIORITY]
    columns[WEIGHT] = np.maximum(1, bar / columns.pop(_ODDS))
    return Sample(Flows(parts[0].rows, parts[0].ids, columns), total)
