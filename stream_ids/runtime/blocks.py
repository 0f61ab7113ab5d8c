"""The messages on the internal topics, and their bytes.

A block is a version byte and a MessagePack struct whose arrays are raw little-endian buffers.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from stream_ids.errors import BrokerError
from stream_ids.flows.record import FLOW, Flows

VERSION = 1
# Kafka's default limit is 1 MiB a message, headers included.
MAX_BLOCK_BYTES = 900_000
# The features topic allows more, since each block costs Faust the same whatever its size.
MAX_FEATURE_BYTES = 4_000_000
MAX_SCORES = MAX_BLOCK_BYTES // 8


class Array(msgspec.Struct, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    # A bytearray is aligned and writable, so numba needs no second compilation for it.
    data: bytearray

    @classmethod
    def of(cls, values: np.ndarray) -> "Array":
        raw = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        dtype = "flow" if values.dtype == FLOW else values.dtype.str
        return cls(dtype, values.shape, raw.data)  # type: ignore[arg-type]

    def values(self) -> np.ndarray:
        dtype = FLOW if self.dtype == "flow" else np.dtype(self.dtype)
        return np.frombuffer(self.data, dtype).reshape(self.shape)


def pack_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, Array]:
    return {name: Array.of(values) for name, values in arrays.items()}


def unpack_arrays(arrays: Mapping[str, Array]) -> dict[str, np.ndarray]:
    return {name: array.values() for name, array in arrays.items()}


class Records(msgspec.Struct, tag=True):
    """Flows on the routed topic, from ingest or forwarded by another partition's pairing."""

    rows: Array
    ids: Array
    columns: dict[str, Array]
    published_s: float  # of the oldest record that ingest took with these
    received_s: float
    # Where forwarded: the sender's partition, its offset, and the number of this part.
    forwarded_from: tuple[int, int, int] | None = None

    @classmethod
    def split(
        cls, flows: Flows, published_s: float = 0, received_s: float = 0
    ) -> Iterator["Records"]:
        """As few blocks as fit in Kafka messages."""
        arrays = (flows.rows, flows.ids, *flows.columns.values())
        step = max(1, MAX_BLOCK_BYTES // sum(array.itemsize for array in arrays))
        for start in range(0, len(flows), step):
            part = flows[start : start + step]
            rows, ids, columns = Array.of(part.rows), Array.of(part.ids), pack_arrays(part.columns)
            yield cls(rows, ids, columns, published_s, received_s)

    def flows(self) -> Flows:
        return Flows(self.rows.values(), self.ids.values(), unpack_arrays(self.columns))


class Tick(msgspec.Struct, tag=True):
    """On the routed topic: halves received by this time have waited long enough for a mate."""

    received_by_s: float


Routed = Records | Tick


class Features(msgspec.Struct):
    """Scaled model inputs, of shape (features, rows), for every detector to read."""

    block_id: str
    model: str
    x: Array


class Scores(msgspec.Struct):
    """One detector's score for each row of a block. NaN marks a row on which it failed."""

    block_id: str
    detector: str
    scores: Array
    error: str = ""


class Snapshot(msgspec.Struct):
    arrays: dict[str, Array]


_encoder = msgspec.msgpack.Encoder()


def encode(block: msgspec.Struct) -> bytes:
    return bytes([VERSION]) + _encoder.encode(block)


def decode(data: bytes, kind: Any) -> Any:
    if data[:1] != bytes([VERSION]):
        raise BrokerError("this is no block of this release; was it written by a newer one?")
    try:
        return msgspec.msgpack.decode(memoryview(data)[1:], type=kind)
    except msgspec.DecodeError as error:
        raise BrokerError(f"this is no stream-ids block: {error}") from None
