"""Make a fused model from others."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from stream_ids.models.ensemble import as_ensemble
from stream_ids.models.fusion.expert import Expert
from stream_ids.models.fusion.fused import FusedModel
from stream_ids.models.fusion.mamdani import Membership
from stream_ids.models.fusion.scope import scope_of
from stream_ids.models.model import Model


def fuse(models: Iterable[tuple[str, Model]]) -> FusedModel:
    """From (name, model) pairs. A fused model brings its experts as they are tuned.

    A model that is given twice counts once. A new expert keeps its own verdicts: its membership
    crosses one half at its own threshold.
    """
    experts: dict[str, Expert] = {}
    for expert in (each for pair in models for each in _experts(*pair)):
        version = expert.model.version
        taken = expert.name in {other.name for other in experts.values()}
        experts.setdefault(
            version, replace(expert, name=f"{expert.name}-{version}") if taken else expert
        )
    return FusedModel.of(experts.values(), _provenance(list(experts.values())))


def _experts(name: str, model: Model) -> Iterator[Expert]:
    if isinstance(model, FusedModel):
        yield from model.detectors
    else:
        ensemble = as_ensemble(model, "fuse")
        yield Expert(name, ensemble, scope_of(ensemble.summary), Membership())


def _provenance(experts: list[Expert]) -> dict[str, Any]:
    """`evaluate` reads labels as they were read in training, as far as the experts agree."""
    records = [expert.model.provenance for expert in experts]
    labels = [record.get("label") for record in records]
    return {
        "made_by": "fuse",
        "label": labels[0] if labels.count(labels[0]) == len(labels) else None,
        "normal": sorted({name for record in records for name in record.get("normal", ())}),
    }
