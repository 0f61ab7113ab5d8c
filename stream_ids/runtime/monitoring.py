"""The worker's HTTP endpoint."""

import errno
import logging

from prometheus_client import start_http_server

from stream_ids.errors import SettingsError
from stream_ids.runtime.metrics import Metrics

log = logging.getLogger(__name__)

DEFAULT_PORT = 6066
WORKERS_A_HOST = 64


def serve(metrics: Metrics, host: str, port: int) -> None:
    """Left at the default, each further worker on a host takes the next free port."""
    for candidate in range(port, port + (WORKERS_A_HOST if port == DEFAULT_PORT else 1)):
        try:
            start_http_server(candidate, host, metrics.registry)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise SettingsError(f"cannot listen on {host}:{candidate}: {error}") from None
        else:
            log.info("Metrics are at http://%s:%d/metrics", host, candidate)
            return
    raise SettingsError(f"{host}:{port} is in use; choose another port with --web-port")
