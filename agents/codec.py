"""Blocks as Faust event values."""

from typing import Any

from faust import Codec

from stream_ids.errors import BrokerError
from stream_ids.runtime import blocks


class BlockCodec(Codec):
    """Faust decodes a message once for all of its agents."""

    def __init__(self, kind: type, **options: Any) -> None:
        super().__init__(**options)
        self._kind = kind

    def _dumps(self, block: Any) -> bytes:
        return blocks.encode(block)

    def _loads(self, data: bytes) -> Any:
        try:
            return blocks.decode(data, self._kind)
        except BrokerError:
            return None  # left on a disposable topic by another release
