"""Blocks as Faust event values."""

from typing import Any

from faust import Codec

from stream_ids.errors import BrokerError
from stream_ids.runtime import blocks


class BlockCodec(Codec):
    """Faust asks for a message's value once for each agent; they all get the same object."""

    def __init__(self, kind: type, **options: Any) -> None:
        super().__init__(**options)
        self._kind = kind
        self._last: tuple[bytes, Any] = b"", None

    def _dumps(self, block: Any) -> bytes:
        return blocks.encode(block)

    def _loads(self, data: bytes) -> Any:
        if data is not self._last[0]:
            try:
                self._last = data, blocks.decode(data, self._kind)
            except BrokerError:
                self._last = data, None  # left on a disposable topic by another release
        return self._last[1]
