"""What can be chosen about training. docs/models.md explains each option."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import msgspec

from stream_ids.errors import ModelError
from stream_ids.models.layer import ACTIVATIONS

MAX_HIDDEN = 4096
MAX_LAYERS = 8
FILLS = ("none", "mean", "mode", "moving-average")
PRESETS: dict[str, dict[str, Any]] = {
    "default": {"threshold": 0.01, "c": 0.1, "activation": "softlim", "novelty": True},
    "paper": {"threshold": 0.02, "c": 100.0, "activation": "relu", "novelty": False},
}
PRESETS["deep"] = PRESETS["default"] | {"layers": 3, "fill": "mean"}


@dataclass(frozen=True)
class TrainOptions:
    """An option left as None takes the preset's value."""

    preset: str = "default"
    weighted: bool = False  # WELM, scheme W2
    seed: int = 0
    hidden: int = 512  # neurons in each ELM
    threshold: float | None = None  # the ExtraTrees score that an input needs; 0 keeps all
    c: float | None = None  # the ridge term is I/C
    activation: str | None = None
    device: str = "auto"
    novelty: bool | None = None
    novelty_budget: float = 0.001  # the share of benign validation rows that novelty may flag
    layers: int | None = None  # the deep preset's hidden layers, which share the neurons
    fill: str | None = None  # what replaces a gap in a number; "none" keeps it apart
    provenance: dict[str, Any] = field(default_factory=dict)  # any JSON, kept in the manifest

    def __post_init__(self) -> None:
        depths = range(1, MAX_LAYERS + 1)
        rules = {
            "preset": (self.preset in PRESETS, f"one of {', '.join(PRESETS)}"),
            "seed": (isinstance(self.seed, Integral) and self.seed >= 0, "a whole number from 0"),
            "hidden": (
                isinstance(self.hidden, Integral) and 1 <= self.hidden <= MAX_HIDDEN,
                f"a whole number from 1 to {MAX_HIDDEN}",
            ),
            "threshold": (self.threshold is None or 0 <= self.threshold <= 1, "from 0 to 1"),
            "c": (self.c is None or 1e-9 <= self.c <= 1e9, "from 1e-9 to 1e9"),
            "activation": (
                self.activation is None or self.activation in ACTIVATIONS,
                f"one of {', '.join(ACTIVATIONS)}",
            ),
            "layers": (
                self.layers is None or (self.preset == "deep" and self.layers in depths),
                f"from 1 to {MAX_LAYERS}, with the deep preset",
            ),
            "fill": (self.fill is None or self.fill in FILLS, f"one of {', '.join(FILLS)}"),
            "novelty_budget": (0 < self.novelty_budget <= 0.5, "above 0 and at most 0.5"),
        }
        for name, (holds, wanted) in rules.items():
            if not holds:
                raise ModelError(f"{name} must be {wanted}, not {getattr(self, name)!r}")
        as_json(self.provenance)

    def resolved(self, inputs: int = 1) -> Self:
        preset = dict(PRESETS[self.preset])
        if self.preset != "paper":
            # The scores add up to 1, so in a wide table even useful inputs score low.
            preset["threshold"] = min(preset["threshold"], 0.5 / max(inputs, 1))
        return replace(self, **{k: v for k, v in preset.items() if getattr(self, k) is None})


def as_json(values: dict[str, Any]) -> dict[str, Any]:
    """The values as they will read back from a manifest."""
    try:
        return msgspec.json.decode(msgspec.json.encode(values, enc_hook=lambda v: v.tolist()))
    except (TypeError, AttributeError, UnicodeError) as error:
        raise ModelError(f"provenance must be JSON data: {error}") from None
