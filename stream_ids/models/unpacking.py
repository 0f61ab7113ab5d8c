"""Rebuild a model from its stored form, trusting none of it: the kernels do not check bounds."""

import hashlib
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from stream_ids.errors import ModelError
from stream_ids.features.scaling import KNOTS, Scaler
from stream_ids.models import manifest as stored
from stream_ids.models.decision import NORMAL, UNKNOWN_ATTACK, Softmax
from stream_ids.models.deep import DeepLayer
from stream_ids.models.detector import Detector
from stream_ids.models.device import Device
from stream_ids.models.ensemble import Ensemble, as_ensemble
from stream_ids.models.fusion.expert import Expert
from stream_ids.models.fusion.fused import FusedModel
from stream_ids.models.fusion.scope import TILE, Scope
from stream_ids.models.layer import ACTIVATIONS, HiddenLayer
from stream_ids.models.model import Model
from stream_ids.models.summary import BINS, Summary


def unpack(manifest: stored.Manifest, weights: bytes, device: Device) -> Model:
    _require(
        hashlib.sha256(weights).hexdigest() == manifest.sha256[manifest.weights_file],
        f"{manifest.weights_file} does not match its checksum: it is damaged or from another model",
    )
    build: Any = _fused if isinstance(manifest, stored.FusedManifest) else _ensemble
    model = build(manifest, _Tensors(weights), device)
    # A stored model keeps its version even if a later release would write it differently.
    vars(model)["version"] = manifest.version
    return model


def _fused(manifest: stored.FusedManifest, tensors: "_Tensors", device: Device) -> FusedModel:
    experts = []
    for index, entry in enumerate(manifest.experts):
        weights = tensors.get(f"expert.{index}.weights", "uint8", None).tobytes()
        model = as_ensemble(unpack(entry.manifest, weights, device), "fuse")
        shape = (None, len(model.scaler.sources), TILE)
        scope = Scope(tensors.get(f"expert.{index}.centres", "float32", *shape), entry.radius)
        experts.append(Expert(entry.name, model, scope, entry.membership))
    return FusedModel.of(experts, manifest.provenance)


def _ensemble(manifest: stored.EnsembleManifest, tensors: "_Tensors", device: Device) -> Ensemble:
    classes, names = manifest.classes, [entry.name for entry in manifest.detectors]
    count = len(classes)
    _require(
        classes[:1] == [NORMAL] and len({*classes, UNKNOWN_ATTACK}) == count + 1 > 2,
        f"its classes must be distinct, {NORMAL} and at least one attack",
    )
    _require(names in (classes, [*classes, UNKNOWN_ATTACK]), "its detectors and classes disagree")
    scaler = _scaler(manifest, tensors)
    features = len(scaler.sources)
    return Ensemble(
        classes=tuple(classes),
        scaler=scaler,
        detectors=tuple(
            _detector(f"detector.{index}", entry, tensors, features, device)
            for index, entry in enumerate(manifest.detectors)
        ),
        softmax=Softmax(
            tensors.get("softmax.weights", "float32", count, count),
            tensors.get("softmax.bias", "float32", count),
            tensors.get("softmax.class_weights", "float64", count),
            tensors.get("softmax.score_means", "float64", count, count),
            tensors.get("softmax.score_covariances", "float64", count, count, count),
        ),
        thresholds=manifest.thresholds,
        importances=tensors.get("importances", "float64", count, len(scaler.inputs)),
        spare=_detector("spare", manifest.spare, tensors, features, device),
        summary=_summary(tensors, features, count),
        training=manifest.training,
        provenance=manifest.provenance,
    )


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ModelError(problem)


def read_manifest(text: bytes) -> stored.Manifest:
    try:
        fields = msgspec.json.decode(text, type=dict)
        _require(fields.get("format") == stored.FORMAT, "it is not a stream-ids model")
        found = fields.get("format_version")
        _require(
            found == stored.FORMAT_VERSION,
            f"it has format version {found}, and this release reads {stored.FORMAT_VERSION}; "
            "upgrade stream-ids",
        )
        _require(
            fields.get("version") == stored.content_hash(fields),
            f"{stored.MANIFEST_FILE} does not match its version hash: it is damaged or was edited",
        )
        kind = stored.FusedManifest if "experts" in fields else stored.EnsembleManifest
        return msgspec.convert(fields, kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ModelError(f"{stored.MANIFEST_FILE} is damaged: {error}") from None


class _Tensors:
    def __init__(self, content: bytes) -> None:
        try:
            self._arrays = safetensors.numpy.load(content)
        except (SafetensorError, KeyError) as error:
            raise ModelError(f"the weights file is damaged: {error}") from None

    def get(self, name: str, dtype: str, *shape: int | None) -> np.ndarray:
        """A size of None stands for any but zero."""
        _require(name in self._arrays, f"tensor {name} is missing")
        array = self._arrays[name]
        fits = array.ndim == len(shape) and all(
            size > 0 if wanted is None else size == wanted
            for size, wanted in zip(array.shape, shape, strict=True)
        )
        _require(fits and array.dtype == dtype, f"tensor {name} has the wrong shape or type")
        _require(np.isfinite(array).all(), f"tensor {name} holds NaN or infinity")
        return array


def _scaler(manifest: stored.EnsembleManifest, tensors: _Tensors) -> Scaler:
    numbers = len(manifest.numbers)
    categories = {
        name: np.array([value.encode(stored.CATEGORY_ENCODING, "replace") for value in known], "S")
        for name, known in manifest.categories
    }
    scaler = Scaler(
        tuple(manifest.numbers),
        tensors.get("scaler.knots", "float32", numbers, KNOTS),
        tensors.get("scaler.levels", "float32", numbers, KNOTS),
        tensors.get("scaler.missing", "float32", numbers),
        categories,
        manifest.one_hot,
    )
    _require(len(scaler.inputs) == numbers + len(manifest.categories), "an input is listed twice")
    _require(
        (np.diff(scaler.knots) >= 0).all()
        and all(len(known) and (known[:-1] < known[1:]).all() for known in categories.values()),
        "its scaler's knots or categories are out of order",
    )
    return scaler


def _summary(tensors: _Tensors, features: int, classes: int) -> Summary:
    labels = tensors.get("summary.labels", "uint32", None)
    weights = tensors.get("summary.weights", "float64", len(labels))
    histogram = tensors.get("summary.histogram", "float64", features, BINS)
    _require(
        labels.max() < classes and min(weights.min(), histogram.min()) >= 0,
        "its summary is out of range",
    )
    landmarks = tensors.get("summary.landmarks", "float32", features, len(labels))
    return Summary(landmarks, labels, weights, histogram)


def _detector(
    prefix: str, entry: stored.DetectorEntry, tensors: _Tensors, features: int, device: Device
) -> Detector:
    _require(entry.activation in ACTIVATIONS, f"activation {entry.activation!r} is unknown")
    mask = tensors.get(f"{prefix}.mask", "uint32", None)
    taps = tensors.get(f"{prefix}.taps", "uint32", None, None)
    weights = tensors.get(f"{prefix}.weights", "float32", *taps.shape)
    bias = tensors.get(f"{prefix}.bias", "float32", len(taps))
    layer, sound = HiddenLayer(mask, taps, weights, bias, entry.activation), taps.max() < len(mask)
    if entry.layers is not None:
        feeds = tensors.get(f"{prefix}.feeds", "uint32", entry.layers - 1, None)
        layer = DeepLayer(mask, taps, weights, bias, entry.activation, feeds)
        sound = layer.reads_only_from_below()
    _require(
        sound and mask.max() < features,
        f"detector {entry.name} reads a feature that does not exist",
    )
    outputs = len(taps) + 1
    return Detector(
        entry.name,
        layer,
        tensors.get(f"{prefix}.beta", "float32", outputs),
        tensors.get(f"{prefix}.factor", "float32", outputs * (outputs + 1) // 2),
        features,
        entry.output == "binary",
        device,
    )
