"""The page that `evaluate --report` writes."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from stream_ids.alerts.reports.pages import render
from stream_ids.models.metrics import PrecisionRecall

CURVE_STEPS = 150


def evaluation_page(
    result: Mapping[str, Any],
    curves: Mapping[str, PrecisionRecall],
    features: Mapping[str, Mapping[str, float]],
) -> str:
    """`result` is what `evaluate --json` prints; `features` has each class's feature scores."""
    return render(
        "evaluation.html",
        result=result,
        # A report gets passed on, so it names files but not the folders that they were in.
        files=[PurePath(path).name for path in result["files"]],
        curves={name: points for name, curve in curves.items() if (points := _thinned(curve))},
        reliability=[(each["confidence"], each["accuracy"]) for each in result["calibration"]],
        features={
            name: sorted(scores.items(), key=lambda pair: -pair[1])
            for name, scores in features.items()
        },
    )


def _thinned(curve: PrecisionRecall) -> list[tuple[float, float]]:
    """The precision at evenly spaced recalls: a point for each pixel is enough."""
    recall, precision = curve.points()
    if not len(recall):
        return []
    steps = np.linspace(0, 1, CURVE_STEPS + 1)
    return list(zip(steps.tolist(), precision[recall.searchsorted(steps)].tolist(), strict=True))
