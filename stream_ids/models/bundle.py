"""A model as a folder on disk."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec

from stream_ids.errors import ModelError
from stream_ids.models.device import resolve_device
from stream_ids.models.manifest import FORMAT, MANIFEST_FILE, WEIGHTS_FILE, pack
from stream_ids.models.model import Model
from stream_ids.models.unpacking import unpack

STARTER = Path(__file__).parent / "starter"


def load_model(folder: Path | str | None = None, device: str = "auto") -> Model:
    """The model in a folder, or the bundled starter model."""
    where = resolve_device(device)
    folder = STARTER if folder is None else Path(folder)
    try:
        files = [(folder / name).read_bytes() for name in (MANIFEST_FILE, WEIGHTS_FILE)]
        return unpack(files[0], files[1], where)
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
        if folder.exists() and any(folder.iterdir()) and not _holds_model(folder):
            raise ModelError(f"{folder} is not empty and is not a model; choose another folder")
    except OSError as error:
        raise ModelError(f"cannot save a model to {folder}: {error.strerror}") from None


def save_model(model: Model, folder: Path | str) -> None:
    """Write a new folder, or replace the model in one. Other files beside a model are kept.

    The folder is built beside its destination and renamed, so it is never seen half written.
    """
    check_destination(folder)
    target = Path(folder).resolve()
    manifest, weights = pack(model)
    text = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    files = {WEIGHTS_FILE: weights, MANIFEST_FILE: text}
    try:
        if target.is_dir():
            _replace_files(target, files)
        else:
            _create_folder(target, files)
    except OSError as error:
        raise ModelError(f"cannot save a model to {folder}: {error.strerror}") from None


def _create_folder(target: Path, files: dict[str, bytes]) -> None:
    staging = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        _write(staging, files)
        staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _replace_files(target: Path, files: dict[str, bytes]) -> None:
    staging = target / f".saving.{uuid.uuid4().hex}"
    try:
        _write(staging, files)
        for name in files:
            (staging / name).replace(target / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _write(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True)
    for name, content in files.items():
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _holds_model(folder: Path) -> bool:
    with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeError):
        fields = msgspec.json.decode((folder / MANIFEST_FILE).read_bytes(), type=dict)
        return fields.get("format") == FORMAT
    return False
