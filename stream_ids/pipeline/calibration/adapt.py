"""Learn the vetted traffic, set the thresholds, and check them on a later slice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from stream_ids.alerts.direction import Home
from stream_ids.alerts.rules import Rule, RuleSet
from stream_ids.errors import InputError
from stream_ids.flows.record import Flows
from stream_ids.models.decision import NORMAL, Thresholds, strangeness
from stream_ids.models.ensemble import Ensemble
from stream_ids.models.summary import histogram
from stream_ids.models.thresholds import attack_shares, exceeded_by
from stream_ids.models.update import derived
from stream_ids.pipeline.calibration.facts import by_row, flow_table, group_table
from stream_ids.pipeline.calibration.lesson import Lesson
from stream_ids.pipeline.calibration.sample import VERDICT, WEIGHT, Sample
from stream_ids.pipeline.calibration.vetting import vet

# The vetted flows in order of time: learnt, then used for the thresholds, then only checked.
LEARN_UNTIL, TUNE_UNTIL = 0.6, 0.8
# Past this a threshold blinds the model, and it is better to say that the budget was missed.
MAX_ATTACK_THRESHOLD = 0.95
# So few alarms in a short capture are no reason to give up detection.
CHANCE_ALARMS = 5


@dataclass(frozen=True)
class Calibration:
    parent: Ensemble
    model: Ensemble
    sample: Sample
    budget: float
    groups: pl.DataFrame  # from `vet`
    aside: np.ndarray  # bool, for each row of the sample
    checked: np.ndarray  # the rows of the later slice
    verdicts: np.ndarray  # by the new model


def calibrate(
    model: Ensemble, sample: Sample, home: Home, budget: float, benign: Sequence[Rule] = ()
) -> Calibration:
    """`budget` is the share of benign flows that may be flagged; `benign` confirms flows."""
    flows = sample.flows
    table = flow_table(flows, home, len(model.classes), _matching(benign, flows))
    groups = vet(group_table(table))
    x, aside = model.encode(flows.columns), by_row(groups, pl.col("aside").is_not_null())
    lesson = Lesson.of(model, x, flows.columns[VERDICT], groups)
    in_order = np.argsort(flows.rows["start_s"], kind="stable")
    vetted = in_order[~aside[in_order]]
    cuts = [int(share * len(vetted)) for share in (LEARN_UNTIL, TUNE_UNTIL)]
    early, tuning, checked = np.split(vetted, cuts)
    # A confirmed group must be learnt even if all of it came late.
    late = table["confirmed"].to_numpy()[checked] & (np.arange(len(checked)) % 2 == 0)
    learnt = lesson.learn(np.r_[early, tuning, checked[late]])
    if len(early) and len(tuning):
        trial, counts = lesson.learn(early), flows.columns[WEIGHT][tuning]
        scores = trial.score(x.take(tuning, axis=1))
        learnt = replace(learnt, thresholds=within_budget(trial, scores, counts, budget))

    # The drift meter sees all traffic, so its reference includes what was set aside.
    summary = replace(learnt.summary, histogram=histogram(x, flows.columns[WEIGHT]))
    record = {"made_by": "calibrate", "rows": sample.total, "budget": budget}
    learnt = derived(replace(learnt, summary=summary), model, record)
    verdicts = learnt.decide(learnt.score(x)).labels
    return Calibration(model, learnt, sample, budget, groups, aside, checked[~late], verdicts)


def _matching(rules: Sequence[Rule], flows: Flows) -> np.ndarray:
    every = np.ones(len(flows), np.int32)
    confirmed = np.zeros(len(flows), bool)
    for rule in rules:
        matched = RuleSet([rule]).match(flows.rows, every, (NORMAL, "any"), 0) >= 0
        if not matched.any():
            raise InputError(f"no flow matches {rule.name!r}, which was confirmed as benign")
        confirmed |= matched
    return confirmed


def within_budget(
    model: Ensemble, scores: np.ndarray, counts: np.ndarray, budget: float
) -> Thresholds:
    """The model's thresholds, raised if need be. A budget is a ceiling, so none is lowered.

    Each of the two may spend a third of it, and the last third is for the traffic to change.
    """
    share, old = max(budget / 3, CHANCE_ALARMS / len(counts)), model.thresholds
    odds = attack_shares(model.decide(scores).probabilities.astype(np.float64))
    attack = max(old.attack, min(exceeded_by(odds, counts, share) + 1e-4, MAX_ATTACK_THRESHOLD))
    if counts @ (odds > attack) > max(share * counts.sum(), counts @ (odds > old.attack) / 2):
        attack = old.attack  # It would cost detection and leave most of the alarms.
    if old.novelty is None:
        return Thresholds(attack)
    return Thresholds(attack, max(old.novelty, exceeded_by(strangeness(scores), counts, share)))
