"""Calibration on the public captures, whose labels it never sees, and on simulated networks."""

from pathlib import Path

import numpy as np
from _markdown import table
from starter.examples import described, joined, read_capture
from starter.recipe import CAPTURES, NORMAL_DAYS, capture_path

from stream_ids.alerts.direction import Home
from stream_ids.demo.simulator import simulate
from stream_ids.flows.addresses import to_text
from stream_ids.flows.outcome import LABEL
from stream_ids.flows.record import Flows
from stream_ids.models.ensemble import Ensemble
from stream_ids.models.training import TrainOptions, train
from stream_ids.pipeline.calibration.adapt import Calibration, calibrate
from stream_ids.pipeline.calibration.report import describe
from stream_ids.pipeline.calibration.sample import draw_sample
from stream_ids.runtime.settings import Settings

MALWARE = {"Mirai": "iot23-34-1", "Remcos": "ctu-sme-11-win7"}
INFECTED = ("botnet-4", "iot23-34-1")
BUDGET = 0.001
BEFORE_AND_AFTER = (
    "False positives before",
    "Detection before",
    "False positives after",
    "Detection after",
)


def _calibrated(model: Ensemble, flows: Flows) -> Calibration:
    hidden = Flows(flows.rows, flows.ids)
    return calibrate(model, draw_sample([hidden], model), Home(Settings().home_nets), BUDGET)


def _is_attack(labels: np.ndarray) -> np.ndarray:
    return ~np.isin(labels, [b"", b"normal"])


def _tally(model: Ensemble, flows: Flows) -> np.ndarray:
    """False alarms, benign flows, detections and attack flows. The windows start empty."""
    examples = described(flows)
    flagged = model.predict(examples.columns).labels > 0
    benign, attack = flagged[examples.labels == b"normal"], flagged[_is_attack(examples.labels)]
    return np.array([benign.sum(), len(benign), attack.sum(), len(attack)])


def _rates(tally: np.ndarray) -> tuple[str, str]:
    alarms, benign, found, attacks = tally
    return f"{alarms / benign:.2%} ({alarms:,} of {benign:,})", f"{found / attacks:.2%}"


def on_captures(data: Path, starter: Ensemble) -> str:
    halves = []
    for name in NORMAL_DAYS:
        flows = read_capture(capture_path(data, name))
        halves.append((flows[: len(flows) // 2], flows[len(flows) // 2 :]))
    tallies = np.array(
        [
            [_tally(m, test) for m in (starter, _calibrated(starter, seen).model)]
            for seen, test in halves
        ]
    )
    named = zip((*NORMAL_DAYS, "pooled"), (*tallies, tallies.sum(axis=0)), strict=True)
    rows = [(name, *_rates(before), *_rates(after)) for name, (before, after) in named]
    header = ("Second half of", *BEFORE_AND_AFTER)
    return "\n\n".join(
        [table(header, rows), _poisoned(data, starter, halves), _infected(data, starter)]
    )


def _poisoned(data: Path, starter: Ensemble, halves: list[tuple[Flows, Flows]]) -> str:
    rows = []
    for malware, capture in MALWARE.items():
        source = read_capture(capture_path(data, capture))
        for share in (0.01, 0.2):
            aside, found, tally = [], [], np.zeros(4, int)
            for seen, test in halves:
                result = _calibrated(starter, _mixed(seen, source, share))
                planted = result.sample.flows.rows["source"] == source.rows["source"][0]
                aside.append(result.aside[planted].mean())
                found.append(np.divide(*_tally(result.model, source)[2:]))
                tally += _tally(result.model, test)
            before = np.divide(*_tally(starter, source)[2:])
            shares = (f"{value:.2%}" for value in (min(aside), before, min(found)))
            rows.append((f"{malware}, {share:.0%}", *shares, *_rates(tally)))
    header = (
        "Mixed in",
        "Set aside",
        "Its detection before",
        "After",
        "False positives",
        "Detection",
    )
    return table(header, rows)


def _mixed(flows: Flows, source: Flows, share: float) -> Flows:
    """Attack flows, picked evenly from `source` and spread over the time of `flows`."""
    attacks = source[_is_attack(source.columns[LABEL])]
    count = round(len(flows) * share / (1 - share))
    planted = attacks[np.linspace(0, len(attacks) - 1, count).astype(int)]
    planted.rows["start_s"] = np.quantile(flows.rows["start_s"], np.linspace(0, 1, count))
    planted.rows["offset"] = np.arange(count)
    places = np.r_[np.arange(len(flows)), np.linspace(0, len(flows), count)]
    return Flows.concat([flows, planted])[np.argsort(places, kind="stable")]


def _infected(data: Path, starter: Ensemble) -> str:
    rows = []
    for name in INFECTED:
        flows = read_capture(capture_path(data, name))
        result = _calibrated(starter, flows)
        hosts = [host for host in describe(result)["set_aside"]["hosts"] if host["suspect"]]
        own = np.isin(_sources(result), [host["host"].encode() for host in hosts])
        found = (np.divide(*_tally(model, flows)[2:]) for model in (starter, result.model))
        suspects = ", ".join(host["host"] for host in hosts) or "none"
        learnt = f"{(own & ~result.aside).sum():,} of {own.sum():,}"
        rows.append((name, suspects, learnt, *(f"{share:.2%}" for share in found)))
    return table(("Capture", "Suspects", "Their flows learnt", "Detection before", "After"), rows)


def _sources(result: Calibration) -> np.ndarray:
    rows = result.sample.flows.rows
    return to_text(rows["src_hi"], rows["src_lo"])


def unlearning(data: Path) -> str:
    """A model that knows only the real captures meets a simulated office under attack."""
    real = joined([described(read_capture(capture_path(data, name))) for name in CAPTURES])
    real = real.take(real.labels != b"")
    model, rows = train(real.columns, real.labels, TrainOptions(device="cpu")), []
    for seed in (11, 12, 13):
        flows = simulate(seed, seconds=4 * 3600, hosts=30)
        seen, test = flows[: len(flows) // 2], flows[len(flows) // 2 :]
        result = _calibrated(model, seen)
        tallies = (_tally(each, test) for each in (model, result.model))
        rows.append((str(seed), *(rate for tally in tallies for rate in _rates(tally))))
    header = ("Office", *BEFORE_AND_AFTER)
    return table(header, rows)
