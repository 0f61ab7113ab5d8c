"""The stored form of a model: a JSON manifest and named tensors. docs/models.md describes it."""

import hashlib
import json
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np
import safetensors.numpy

from stream_ids.models.decision import Thresholds
from stream_ids.models.detector import Detector

if TYPE_CHECKING:
    from stream_ids.models.model import Model

FORMAT = "stream-ids-model"
FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = r"^weights[-0-9a-f]*\.safetensors$"
# Category values are bytes in no known encoding; this one maps each byte to one character.
CATEGORY_ENCODING = "latin-1"


class DetectorEntry(msgspec.Struct):
    name: str
    activation: str
    output: Literal["margin", "binary"]


class Manifest(msgspec.Struct):
    format: str
    format_version: int
    version: str
    classes: list[str]
    numbers: list[str]
    categories: list[tuple[str, list[str]]]
    one_hot: bool
    detectors: list[DetectorEntry]
    spare: DetectorEntry
    thresholds: Thresholds
    training: dict[str, Any]
    provenance: dict[str, Any]
    sha256: Annotated[
        dict[Annotated[str, msgspec.Meta(pattern=WEIGHTS_FILE)], str],
        msgspec.Meta(min_length=1, max_length=1),
    ]

    @property
    def weights_file(self) -> str:
        return next(iter(self.sha256))


def content_hash(fields: dict[str, Any]) -> str:
    """Of a manifest's fields, which include the tensors' checksum. Layout does not matter."""
    content = {name: value for name, value in fields.items() if name != "version"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def pack(model: "Model") -> tuple[Manifest, bytes]:
    """The manifest and the content of the weights file."""
    scaler = model.scaler
    tensors = {f"scaler.{name}": getattr(scaler, name) for name in ("knots", "levels", "missing")}
    tensors |= {f"softmax.{name}": array for name, array in vars(model.softmax).items()}
    tensors |= {"importances": model.importances, "spare.class_means": model.spare_means}
    tensors |= {f"summary.{name}": array for name, array in vars(model.summary).items()}
    tensors |= _tensors("spare", model.spare)
    for index, detector in enumerate(model.detectors):
        tensors |= _tensors(f"detector.{index}", detector)
    weights = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in tensors.items()})
    checksum = hashlib.sha256(weights).hexdigest()
    manifest = Manifest(
        format=FORMAT,
        format_version=FORMAT_VERSION,
        version="",
        classes=list(model.classes),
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
        provenance=model.provenance,
        sha256={f"weights-{checksum[:12]}.safetensors": checksum},
    )
    manifest.version = content_hash(msgspec.json.decode(msgspec.json.encode(manifest)))
    return manifest, weights


def _entry(detector: Detector) -> DetectorEntry:
    output: Literal["margin", "binary"] = "binary" if detector.hard else "margin"
    return DetectorEntry(detector.name, detector.layer.activation, output)


def _tensors(prefix: str, detector: Detector) -> dict[str, np.ndarray]:
    arrays = {name: getattr(detector.layer, name) for name in ("mask", "taps", "weights", "bias")}
    arrays |= {"beta": detector.beta, "factor": detector.factor}
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
