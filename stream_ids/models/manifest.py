"""The stored form of a model: a JSON manifest and named tensors. docs/models.md describes it."""

import dataclasses
import hashlib
import json
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
import safetensors.numpy

from stream_ids.models.decision import Thresholds
from stream_ids.models.deep import DeepLayer
from stream_ids.models.detector import Detector
from stream_ids.models.fusion.mamdani import Membership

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


_Kind = TypeVar("_Kind", bound=Manifest)


def seal(kind: type[_Kind], tensors: dict[str, np.ndarray], **fields: Any) -> tuple[_Kind, bytes]:
    """A manifest with these fields, its checksum and its version; and the weights file."""
    weights = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in tensors.items()})
    checksum = hashlib.sha256(weights).hexdigest()
    checksums = {f"weights-{checksum[:12]}.safetensors": checksum}
    manifest = kind(FORMAT, FORMAT_VERSION, version="", sha256=checksums, **fields)
    manifest.version = content_hash(msgspec.json.decode(msgspec.json.encode(manifest)))
    return manifest, weights


def detector_entry(detector: Detector) -> DetectorEntry:
    output: Literal["margin", "binary"] = "binary" if detector.hard else "margin"
    layer = detector.layer
    layers = len(layer.feeds) + 1 if isinstance(layer, DeepLayer) else None
    return DetectorEntry(detector.name, layer.activation, output, layers)


def detector_tensors(prefix: str, detector: Detector) -> dict[str, np.ndarray]:
    names = (
        field.name for field in dataclasses.fields(detector.layer) if field.name != "activation"
    )
    arrays = {name: getattr(detector.layer, name) for name in names}
    arrays |= {"beta": detector.beta, "factor": detector.factor}
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
