"""The stored form of a model: a JSON manifest and named tensors. docs/models.md describes it."""

import dataclasses
import hashlib
import json
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

import msgspec
import numpy as np
import safetensors.numpy

from stream_ids.models.decision import Thresholds
from stream_ids.models.deep import DeepLayer
from stream_ids.models.detector import Detector
from stream_ids.models.fusion.mamdani import Membership

if TYPE_CHECKING:
    from stream_ids.models.ensemble import Ensemble
    from stream_ids.models.fusion.fused import FusedModel
    from stream_ids.models.model import Model

FORMAT = "stream-ids-model"
FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = r"^weights[-0-9a-f]*\.safetensors$"
# Category values are bytes in no known encoding; this one maps each byte to one character.
CATEGORY_ENCODING = "latin-1"


Checksums = Annotated[
    dict[Annotated[str, msgspec.Meta(pattern=WEIGHTS_FILE)], str],
    msgspec.Meta(min_length=1, max_length=1),
]


class DetectorEntry(msgspec.Struct, omit_defaults=True):
    name: str
    activation: str
    output: Literal["margin", "binary"]
    layers: int | None = None  # of a deep ELM


class Manifest(msgspec.Struct):
    format: str
    format_version: int
    version: str
    classes: list[str]
    provenance: dict[str, Any]
    sha256: Checksums

    @property
    def weights_file(self) -> str:
        return next(iter(self.sha256))


class EnsembleManifest(Manifest):
    numbers: list[str]
    categories: list[tuple[str, list[str]]]
    one_hot: bool
    detectors: list[DetectorEntry]
    spare: DetectorEntry
    thresholds: Thresholds
    training: dict[str, Any]


class ExpertEntry(msgspec.Struct):
    name: str
    membership: Membership
    radius: Annotated[float, msgspec.Meta(gt=0, le=1e6)]
    manifest: EnsembleManifest


class FusedManifest(Manifest):
    """Each expert's own weights file is one tensor of bytes in the fused model's."""

    experts: list[ExpertEntry]


def content_hash(fields: dict[str, Any]) -> str:
    """Of a manifest's fields, which include the tensors' checksum. Layout does not matter."""
    content = {name: value for name, value in fields.items() if name != "version"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def pack(model: "Model") -> tuple[Manifest, bytes]:
    """The manifest and the content of the weights file."""
    return _pack_fused(cast("FusedModel", model)) if model.fused else _pack(model.ensemble("store"))


def _pack(model: "Ensemble") -> tuple[EnsembleManifest, bytes]:
    scaler = model.scaler
    tensors = {f"scaler.{name}": getattr(scaler, name) for name in ("knots", "levels", "missing")}
    tensors |= {f"softmax.{name}": array for name, array in vars(model.softmax).items()}
    tensors |= {"importances": model.importances}
    tensors |= {f"summary.{name}": array for name, array in vars(model.summary).items()}
    tensors |= _tensors("spare", model.spare)
    for index, detector in enumerate(model.detectors):
        tensors |= _tensors(f"detector.{index}", detector)
    header, weights = _header(model, tensors)
    manifest = EnsembleManifest(
        **header,
        numbers=list(scaler.numbers),
        categories=[
            (name, [value.decode(CATEGORY_ENCODING) for value in known])
            for name, known in scaler.categories.items()
        ],
        one_hot=scaler.one_hot,
        detectors=[_entry(detector) for detector in model.detectors],
        spare=_entry(model.spare),
        thresholds=model.thresholds,
        training=model.training,
    )
    manifest.version = _version(manifest)
    return manifest, weights


def _pack_fused(model: "FusedModel") -> tuple[FusedManifest, bytes]:
    entries, tensors = [], {}
    for index, expert in enumerate(model.detectors):
        own, weights = _pack(expert.model)
        tensors[f"expert.{index}.weights"] = np.frombuffer(weights, np.uint8)
        tensors[f"expert.{index}.centres"] = expert.scope.centres
        entries.append(ExpertEntry(expert.name, expert.membership, expert.scope.radius, own))
    header, weights = _header(model, tensors)
    manifest = FusedManifest(**header, experts=entries)
    manifest.version = _version(manifest)
    return manifest, weights


def _header(model: "Model", tensors: dict[str, np.ndarray]) -> tuple[dict[str, Any], bytes]:
    """The fields that every manifest has, and the weights file."""
    weights = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in tensors.items()})
    checksum = hashlib.sha256(weights).hexdigest()
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "version": "",
        "classes": list(model.classes),
        "provenance": model.provenance,
        "sha256": {f"weights-{checksum[:12]}.safetensors": checksum},
    }
    return header, weights


def _version(manifest: Manifest) -> str:
    return content_hash(msgspec.json.decode(msgspec.json.encode(manifest)))


def _entry(detector: Detector) -> DetectorEntry:
    output: Literal["margin", "binary"] = "binary" if detector.hard else "margin"
    layer = detector.layer
    layers = len(layer.feeds) + 1 if isinstance(layer, DeepLayer) else None
    return DetectorEntry(detector.name, layer.activation, output, layers)


def _tensors(prefix: str, detector: Detector) -> dict[str, np.ndarray]:
    names = (
        field.name for field in dataclasses.fields(detector.layer) if field.name != "activation"
    )
    arrays = {name: getattr(detector.layer, name) for name in names}
    arrays |= {"beta": detector.beta, "factor": detector.factor}
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
