"""Made-up incidents, and settings that give a test a part of Redis to itself."""

import threading
import uuid
from contextlib import contextmanager

from fakeredis import TcpFakeServer

from stream_ids.alerts.messages import Incident, Peer, Reason, Sample, Service, Technique
from stream_ids.runtime.settings import Settings


def own_settings(url, **more):
    return Settings(redis_url=url, app_id=f"test-{uuid.uuid4().hex[:8]}", **more)


@contextmanager
def fake_redis():
    with TcpFakeServer(("127.0.0.1", 0)) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"redis://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def made_up_sample(flow_id, src="10.0.0.7", dst="203.0.113.9", port=22, label="scan", **inputs):
    counts = (2, 120, 0, 0)
    return Sample(
        flow_id, "1:abc=", 1e9, 0.5, src, 40000, dst, port, "tcp", *counts, label, 0.9, "m1", inputs
    )


def made_up_incident(name, src="10.0.0.7", dst="203.0.113.9", port=22, label="scan", **changes):
    flows = changes.get("flows", 10)
    fields = {
        "incident_id": name,
        "revision": 1,
        "status": "open",
        "kind": "host",
        "label": label,
        "title": f"{label} from {src}",
        "severity": "medium",
        "severity_reason": "It comes from inside.",
        "technique": Technique("T1046", "Network Service Discovery", "TA0007", "Discovery"),
        "direction": "outbound",
        "src_ip": src,
        "dst_ip": dst,
        "first_seen": 1e9,
        "last_seen": 1e9 + 60,
        "flows": flows,
        "conversations": flows,
        "answered": 0,
        "labels": {label: flows},
        "confidence": 0.9,
        "sources": 1,
        "targets": 1,
        "ports": 1,
        "top_sources": (Peer(src, flows),) if src else (),
        "top_targets": (Peer(dst, flows),) if dst else (),
        "top_ports": (Service("tcp", port, flows),),
        "reasons": (Reason("host.ports_5m", 412.0, "412 ports within 5 minutes", 0.7),),
        "samples": (made_up_sample(f"{name}-flow", src, dst, port, label, size=1.5, app="ssh"),),
        "block": (),
    }
    return Incident(**fields | changes)
