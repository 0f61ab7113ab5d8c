"""Each table asks for the runs that it needs and gives Markdown."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from _markdown import table

from accuracy.runs import LOOSE_NOVELTY, VARIANTS, XGBOOST, Run
from accuracy.splits import TITLES, split
from stream_ids.models.decision import NORMAL

THRESHOLDS = (0.005, 0.01, 0.02, 0.04, 0.08)


@dataclass(frozen=True)
class Results:
    data: Path
    sets: list[str]
    seeds: list[int]
    result: Callable[[Run], dict[str, Any]]

    def each(self, figure: str, data: str, variant: str, **more: Any) -> list[float]:
        return [self.result(Run(data, variant, seed, **more))[figure] for seed in self.seeds]

    def mean(self, figure: str, data: str, variant: str, **more: Any) -> float:
        return float(np.mean(self.each(figure, data, variant, **more)))

    def percent(self, figure: str, data: str, variant: str, **more: Any) -> str:
        return f"{self.mean(figure, data, variant, **more):.2%}"

    def pair(self, data: str, variant: str, **more: Any) -> str:
        f1 = self.mean("macro_f1", data, variant, **more)
        return f"{self.percent('accuracy', data, variant, **more)} / {f1:.3f}"


def headline(r: Results) -> str:
    def row(data: str, variant: str) -> list[str]:
        accuracies, f1s = r.each("accuracy", data, variant), r.each("macro_f1", data, variant)
        return [
            TITLES[data],
            variant,
            f"{np.mean(accuracies):.3%} ± {50 * np.ptp(accuracies):.3f}",
            f"{np.mean(f1s):.3f} ± {np.ptp(f1s) / 2:.3f}",
            r.percent("false_positive_rate", data, variant),
            r.percent("detection_rate", data, variant),
            f"{r.mean('cpu_s', data, variant):.1f} s",
            f"{max(r.each('peak_mb', data, variant)):.0f} MB",
        ]

    head = ["Data", "Model", "Accuracy", "Macro-F1", "False positives", "Detection"]
    rows = [row(data, variant) for data in r.sets for variant in ("default", XGBOOST)]
    return table([*head, "Training CPU", "Peak memory"], rows)


def novelty(r: Results) -> str:
    figures = ("accuracy", "binary_accuracy", "false_positive_rate", "detection_rate")
    states = [
        ("off", "default", ""),
        ("0.1% (default)", "default", "novelty_"),
        ("0.3%", LOOSE_NOVELTY, "novelty_"),
    ]
    rows = [
        [TITLES[data], state, *(r.percent(prefix + name, data, variant) for name in figures)]
        for data in r.sets
        for state, variant, prefix in states
    ]
    head = ["Data", "Budget", "Accuracy", "Binary accuracy", "False positives", "Detection"]
    return table(head, rows)


def variants(r: Results) -> str:
    rows = [[variant, *(r.pair(data, variant) for data in r.sets)] for variant in VARIANTS]
    return table(["Accuracy / macro-F1", *(TITLES[data] for data in r.sets)], rows)


def elms(r: Results) -> str:
    figures = ("accuracy", "mean_elm_accuracy", "calibration_error")
    rows = [
        [TITLES[data], preset, *(r.percent(name, data, preset) for name in figures)]
        for data in r.sets
        for preset in ("paper", "default")
    ]
    head = ["Data", "Preset", "Accuracy", "Mean one-vs-rest accuracy", "Calibration error"]
    return table(head, rows)


def sweep(r: Results) -> str:
    """On UNSW-NB15, as in the paper's figure 5."""

    def cells(preset: str, threshold: float) -> list[str]:
        inputs = r.mean("inputs", "unsw", preset, threshold=threshold)
        return [f"{inputs:.1f}", r.pair("unsw", preset, threshold=threshold)]

    rows = [[str(t), *cells("paper", t), *cells("default", t)] for t in THRESHOLDS]
    return table(["Threshold", "Inputs kept", "paper", "Inputs kept", "default"], rows)


def hidden(r: Results) -> str:
    """One seed only: it takes a training run for every class."""
    figures = ("detection_rate", "novelty_detection_rate", "novelty_false_positive_rate")
    rows = []
    for data in r.sets:
        names, counts = np.unique(split(r.data, data, r.seeds[0])[1].labels, return_counts=True)
        for name, count in zip(names.tolist(), counts, strict=True):
            if name != NORMAL:
                found = r.result(Run(data, "default", r.seeds[0], hidden_class=name))
                rows.append(
                    [TITLES[data], name, f"{count:,}", *(f"{found[f]:.1%}" for f in figures)]
                )
    head = ["Data", "Hidden class", "Test rows", "Flagged, novelty off", "Flagged, novelty on"]
    return table([*head, "False positives, on"], rows)


TABLES = {each.__name__: each for each in (headline, novelty, variants, elms, sweep, hidden)}


def fill(page: str, name: str, text: str) -> str:
    """The page with a new table between this name's two marker comments."""
    pattern = rf"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)"
    return re.sub(pattern, lambda _: f"{text}\n", page, flags=re.DOTALL)
