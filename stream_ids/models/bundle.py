"""A model as a folder on disk."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from stream_ids.errors import ModelError
from stream_ids.models.device import resolve_device
from stream_ids.models.manifest import FORMAT, MANIFEST_FILE
from stream_ids.models.model import Model
from stream_ids.models.unpacking import read_manifest, unpack

STARTER = Path(__file__).parent / "starter"


def load_model(folder: Path | str | None = None, device: str = "auto") -> Model:
    """The model in a folder, or the bundled starter model."""
    where = resolve_device(device)
    folder = STARTER if folder is None else Path(folder)
    try:
        manifest = read_manifest((folder / MANIFEST_FILE).read_bytes())
        return unpack(manifest, (folder / manifest.weights_file).read_bytes(), where)
    except OSError as error:
        raise ModelError(
            f"cannot load a model from {folder}: {error.filename}: {error.strerror}; "
            "give a folder that `stream-ids train` wrote"
        ) from None
    except ModelError as error:
        raise ModelError(f"cannot load the model in {folder}: {error}") from None


def check_destination(folder: Path | str) -> None:
    """Refuse a place that holds something other than a model. Call it before long training."""
    folder = Path(folder)
    try:
        if folder.exists() and any(folder.iterdir()) and not _stored_fields(folder):
            raise ModelError(f"{folder} is not empty and is not a model; choose another folder")
    except OSError as error:
        raise ModelError(f"cannot save a model to {folder}: {error.strerror}") from None


def save_model(model: Model, folder: Path | str) -> None:
    """Write a new folder, or replace the model in one. Other files beside a model are kept.

    One rename makes the change, so an interruption leaves what was there before.
    """
    check_destination(folder)
    target = Path(folder).resolve()
    manifest, weights = model.packed()
    text = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    # The weights file is named after its content, so the old manifest stays valid to the end.
    files = {manifest.weights_file: weights, MANIFEST_FILE: text}
    exists = target.is_dir()
    staging = (target if exists else target.parent) / f".saving-{uuid.uuid4().hex}"
    try:
        replaced = _stored_fields(target).get("sha256", ())
        _write(staging, files)
        if not exists:
            staging.rename(target)
            return
        for name in files:
            (staging / name).replace(target / name)
        for path in target.glob("weights*.safetensors"):
            if path.name in replaced and path.name not in files:
                path.unlink()
    except OSError as error:
        raise ModelError(f"cannot save a model to {folder}: {error.strerror}") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _write(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True)
    for name, content in files.items():
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _stored_fields(folder: Path) -> dict[str, Any]:
    """The manifest, of any format version, or nothing if the folder is not a model."""
    with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeError, RecursionError):
        fields = msgspec.json.decode((folder / MANIFEST_FILE).read_bytes(), type=dict)
        if fields.get("format") == FORMAT:
            return fields
    return {}
