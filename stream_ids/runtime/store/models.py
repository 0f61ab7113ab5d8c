"""The model registry: versions, which of them is active, and flows held out to judge them."""

from collections.abc import Iterator, Mapping

import msgspec
import numpy as np
from redis import WatchError

from stream_ids.errors import ModelError
from stream_ids.flows.outcome import LABEL
from stream_ids.models.device import resolve_device
from stream_ids.models.model import Model
from stream_ids.models.unpacking import read_manifest, unpack
from stream_ids.runtime import blocks
from stream_ids.runtime.store.base import Store

# As the active version: the workers run their MODEL setting, or the starter.
CONFIGURED = ""
KEPT_CANDIDATES = 5
KEPT_HOLDOUT_BATCHES = 50


class Entry(msgspec.Struct):
    version: str
    pushed_s: float
    classes: tuple[str, ...]
    size_bytes: int
    note: str


class ModelRegistry(Store):
    def entries(self) -> list[Entry]:
        """Newest first."""
        self.begin()
        stored = self.redis.hvals(self.key("models"))
        entries = [msgspec.json.decode(entry, type=Entry) for entry in stored]
        return sorted(entries, key=lambda entry: -entry.pushed_s)

    def push(self, model: Model, note: str = "") -> None:
        manifest, weights = model.packed()
        entry = Entry(model.version, self.begin(), model.classes, len(weights), note)
        files = {"manifest": msgspec.json.encode(manifest), "weights": weights}
        batch = self.redis.pipeline().hset(self.key("model", model.version), mapping=files)
        batch.hsetnx(self.key("models"), model.version, msgspec.json.encode(entry)).execute()

    def resolve(self, name: str) -> str:
        """The version that is meant by its beginning, by `active` or by `candidate`."""
        if alias := {"active": self.active, "candidate": self.candidate}.get(name):
            found = [version for version in [alias()] if version]
        else:
            found = [entry.version for entry in self.entries() if entry.version.startswith(name)]
        if len(found) != 1:
            problem = "several models match" if found else "the registry has no model"
            raise ModelError(f"{problem} {name!r}; see `stream-ids models list`")
        return found[0]

    def load(self, version: str, device: str = "cpu") -> Model:
        self.begin()
        manifest, weights = self.redis.hmget(self.key("model", version), "manifest", "weights")
        try:
            if not manifest or not weights:
                raise ModelError("its files are missing")
            model = unpack(read_manifest(manifest), weights, resolve_device(device))
            if model.version != version:
                raise ModelError(f"its content is that of {model.version}")
        except ModelError as error:
            raise ModelError(f"cannot load the model {version} from Redis: {error}") from None
        return model

    def active(self) -> str | None:
        """A version or `CONFIGURED`; None if Redis knows of no promotion."""
        return self._last("model-history")

    def history(self) -> list[str]:
        """The active version last, after those that `rollback` would return to."""
        return self._list("model-history")

    def activate(self, model: Model, replacing: str | None) -> None:
        version = model.version
        if not self._append(
            "model-history", replacing, *([CONFIGURED] * (replacing is None)), version
        ):
            raise ModelError("another promotion or rollback came between; run this again")
        self.push(model)  # a candidate may have been dropped while it was being judged
        if version not in self._list("model-candidates"):
            self._drop_candidates(keep=0)

    def rollback(self) -> str:
        """Undo the latest promotion, and return what is active again."""
        history = self.history()
        if len(history) < 2:
            raise ModelError("there is no promotion to roll back")
        self.redis.ltrim(self.key("model-history"), 0, len(history) - 2)
        self._drop_candidates(keep=0)
        return history[-2]

    def candidate(self) -> str | None:
        """The latest that the workers have learnt from the label topic."""
        return self._last("model-candidates")

    def propose(self, model: Model, replacing: str | None, note: str) -> bool:
        """False if another worker's candidate came first; then learn again, from that one."""
        self.push(model, note)
        if won := self._append("model-candidates", replacing, model.version):
            self._drop_candidates(keep=KEPT_CANDIDATES)
        elif model.version not in self._list("model-candidates"):
            self._delete(model.version)
        return won

    def hold_out(self, columns: Mapping[str, np.ndarray], labels: np.ndarray) -> None:
        arrays = blocks.pack_arrays({**columns, LABEL: labels})
        batch = self.redis.pipeline().rpush(
            self.key("holdout"), blocks.encode(blocks.Snapshot(arrays))
        )
        batch.ltrim(self.key("holdout"), -KEPT_HOLDOUT_BATCHES, -1).execute()

    def held_out(self) -> Iterator[tuple[dict[str, np.ndarray], np.ndarray]]:
        """Labelled flows that no candidate has learnt from, as batches of (columns, labels)."""
        for stored in self.redis.lrange(self.key("holdout"), 0, -1):
            columns = blocks.unpack_arrays(blocks.decode(stored, blocks.Snapshot).arrays)
            labels = columns.pop(LABEL)
            yield columns, labels

    def _list(self, name: str) -> list[str]:
        self.begin()
        return [version.decode() for version in self.redis.lrange(self.key(name), 0, -1)]

    def _last(self, name: str) -> str | None:
        return next(reversed(self._list(name)), None)

    def _append(self, name: str, after: str | None, *versions: str) -> bool:
        with self.redis.pipeline() as batch:
            batch.watch(self.key(name))
            if self._last(name) != after:
                return False
            batch.multi()
            try:
                batch.rpush(self.key(name), *versions).execute()
            except WatchError:
                return False
        return True

    def _drop_candidates(self, keep: int) -> None:
        candidates = self._list("model-candidates")
        for version in candidates[: max(0, len(candidates) - keep)]:
            self.redis.lrem(self.key("model-candidates"), 1, version)
            # A lineage that ends keeps its last member, which holds all that was learnt.
            if version != candidates[-1]:
                self._delete(version)

    def _delete(self, version: str) -> None:
        if version not in self.history():
            batch = self.redis.pipeline().hdel(self.key("models"), version)
            batch.delete(self.key("model", version)).execute()
