"""The connection, key names, clock and format version that every part of the store uses."""

from typing import Any

from stream_ids.errors import SettingsError
from stream_ids.runtime.redis_client import connect, key
from stream_ids.runtime.settings import Settings

FORMAT = b"1"


class Store:
    """Constructing one opens no connection."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # redis-py types each reply as "a value or an awaitable".
        self.redis: Any = connect(settings)

    def key(self, *parts: str) -> str:
        return key(self.settings, *parts)

    def begin(self) -> float:
        """Check the format, and return Redis's time, the one clock that all machines share.

        Each operation starts here, because Redis may have been emptied or upgraded meanwhile.
        """
        name = self.key("format")
        stored, (seconds, microseconds) = self.redis.pipeline(False).get(name).time().execute()
        if stored is None:
            self.redis.set(name, FORMAT, nx=True)
        elif stored != FORMAT:
            raise SettingsError(
                f"Redis holds {self.settings.app_id} in format {stored.decode(errors='replace')}, "
                f"and this release reads format {FORMAT.decode()}; upgrade stream-ids"
            )
        return seconds + microseconds / 1e6
