"""The connection to Redis, which holds what workers and people share."""

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from stream_ids.errors import SettingsError
from stream_ids.runtime.security import reveal
from stream_ids.runtime.settings import Settings

TIMEOUT_S = 5


def connect(settings: Settings) -> Redis:
    """Connects on first use. Calls fail quickly, with `redis.RedisError`, when Redis is away."""
    if settings.redis_url is None:
        raise SettingsError("this needs Redis; set STREAM_IDS_REDIS_URL, such as redis://localhost")
    url = settings.redis_url.get_secret_value()
    if settings.redis_ca_file and not url.startswith("rediss://"):
        raise SettingsError("STREAM_IDS_REDIS_CA_FILE needs a rediss:// URL, to use TLS")
    tls = {"ssl_ca_certs": settings.redis_ca_file, "ssl_check_hostname": True}
    try:
        return Redis.from_url(
            url,
            password=reveal(settings.redis_password),
            socket_timeout=TIMEOUT_S,
            socket_connect_timeout=TIMEOUT_S,
            retry=Retry(NoBackoff(), 1),
            **(tls if url.startswith("rediss://") else {}),
        )
    except ValueError:
        # The error could quote the URL, and with it a password.
        raise SettingsError(
            "STREAM_IDS_REDIS_URL is no redis://, rediss:// or unix:// URL"
        ) from None


def key(settings: Settings, *parts: str) -> str:
    """Keys start with the application id, so that deployments can share a server."""
    return ":".join((settings.app_id, *parts))
