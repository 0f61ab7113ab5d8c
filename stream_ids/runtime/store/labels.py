"""Analysts' marks as training rows."""

from collections.abc import Mapping

import numpy as np

from stream_ids.alerts.messages import Sample
from stream_ids.alerts.samples import has_inputs, input_columns
from stream_ids.models.decision import UNKNOWN_ATTACK
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.store.incidents import IncidentStore, Mark


def taught_class(sample: Sample, mark: Mark) -> str | None:
    """None where the mark teaches nothing, as for a true attack of no named class."""
    label = {"false": "normal", "true": mark.label or sample.label}.get(mark.judgement)
    return None if label == UNKNOWN_ATTACK else label


def labelled_flows(
    settings: Settings, inputs: Mapping[str, str]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The columns that `inputs` (a model's) names, and the class of each row.

    Flows that were scored by a model with other inputs are left out. Where a flow is a sample of
    two incidents, the later mark holds.
    """
    rows = {
        sample.flow_id: (sample.inputs, label)
        for incident, mark in sorted(IncidentStore(settings).marked(), key=lambda m: m[1].marked_s)
        for sample in incident.samples
        if (label := taught_class(sample, mark)) and has_inputs(sample, inputs)
    }
    columns = input_columns([values for values, _ in rows.values()], inputs)
    return columns, np.array([label for _, label in rows.values()], str)
