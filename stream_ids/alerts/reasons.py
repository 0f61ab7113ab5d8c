"""Why the model flagged an incident's flows, in words."""

import math
from collections.abc import Sequence

import numpy as np

from stream_ids.alerts.messages import Reason, Sample, Value
from stream_ids.alerts.reports.words import figure
from stream_ids.alerts.samples import has_inputs, input_columns
from stream_ids.features.catalogue import FEATURES
from stream_ids.models.model import Model

MAX_REASONS = 4
LEAST_WEIGHT = 0.02
# A whole and its part. Their values may be of different samples, and the part the larger.
_FLOW_COUNTS = ("host.flows_5m", "host.service_flows_5m")


def in_words(feature: str, value: Value) -> str:
    if feature not in FEATURES or not isinstance(value, float):
        name = FEATURES[feature].description if feature in FEATURES else feature
        return f"{name} is {'missing' if value is None else figure(value)}"
    unit, description = FEATURES[feature]
    description = description.partition(" (")[0]
    if unit == "flag":
        return description if value else f"not: {description}"
    if unit == "per second":
        unit, description = "count", f"{description} per second"
    amount = f"{value:.0%}" if unit == "share" else figure(value)
    amount += {"seconds": " s", "bytes": " bytes"}.get(unit, "")
    reads_on = description.startswith(("of ", "between ")) or (unit == "count" and value != 1)
    return f"{amount} {description}" if reads_on else f"{description}: {amount}"


def explain(model: Model, samples: Sequence[Sample]) -> tuple[Reason, ...]:
    """The inputs that raise the samples' detectors most above their score for a typical flow.

    Samples from an earlier model count if this one has their class and their inputs.
    """
    samples = [s for s in samples if s.label in model.labels and has_inputs(s, model.inputs)]
    if not samples:
        return ()
    # The scaler takes a missing value for the median of the training data.
    columns = input_columns([*(sample.inputs for sample in samples), {}], model.inputs)
    *rows, typical = model.encode(columns).T
    parts = [model.contributions(s.label, x, typical) for s, x in zip(samples, rows, strict=True)]
    totals = {name: sum(part[name] for part in parts) for name in model.inputs}
    whole = math.fsum(total for total in totals.values() if total > 0)
    reasons = []
    for name in sorted((n for n in totals if totals[n] > 0), key=lambda n: -totals[n]):
        value = samples[int(np.argmax([part[name] for part in parts]))].inputs[name]
        reasons.append(Reason(name, value, in_words(name, value), round(totals[name] / whole, 3)))
    return tuple((_telling(reasons) or reasons)[:MAX_REASONS])


def _telling(reasons: list[Reason]) -> list[Reason]:
    """Without what a flow lacks, a host's count of one, or a second share or count of flows."""
    kept: list[Reason] = []
    told: set[str] = set()
    for reason in reasons:
        unit = FEATURES[reason.feature].unit if reason.feature in FEATURES else None
        lone = unit == "count" and reason.feature.startswith("host.") and reason.value == 1
        twin = "flows" if reason.feature in _FLOW_COUNTS else "share" if unit == "share" else None
        dull = (unit and not reason.value) or lone or twin in told
        if reason.weight >= LEAST_WEIGHT and not dull:
            kept.append(reason)
            told |= {twin} if twin else set()
    return kept
