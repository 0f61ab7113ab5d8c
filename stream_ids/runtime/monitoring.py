"""The worker's HTTP endpoint: /metrics, /live and /ready."""

import errno
import logging
import threading
from collections.abc import Callable, Mapping
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from stream_ids.errors import SettingsError

log = logging.getLogger(__name__)

DEFAULT_PORT = 6066
WORKERS_A_HOST = 64

# Returns what is wrong, or nothing.
Probe = Callable[[], str]


def serve(metrics: CollectorRegistry, probes: Mapping[str, Probe], host: str, port: int) -> None:
    """Left at the default port, each further worker on a host takes the next free one."""

    class Handler(MetricsHandler):
        registry, timeout = metrics, 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path in probes:
                problem = probes[path]()
                self.send_response(503 if problem else 200)
                self.send_header("Content-Type", "text/plain")
                self.end_headers()
                self.wfile.write(f"{problem or 'ok'}\n".encode())
            else:
                self.send_error(404, explain=f"Try /metrics, {' or '.join(probes)}")

    for candidate in range(port, port + (WORKERS_A_HOST if port == DEFAULT_PORT else 1)):
        try:
            server = ThreadingHTTPServer((host, candidate), Handler)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise SettingsError(f"cannot listen on {host}:{candidate}: {error}") from None
        else:
            threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start()
            log.info("Metrics are at http://%s:%d/metrics", host, candidate)
            return
    raise SettingsError(f"{host}:{port} is in use; choose another port with --web-port")
