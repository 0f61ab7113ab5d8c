import re
import time
import urllib.error
import urllib.request

import pytest
from support.service import ROOT, free_port

from stream_ids.errors import BrokerError, SettingsError, StreamIdsError
from stream_ids.runtime import watchdog
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.monitoring import serve
from stream_ids.runtime.stage import Stage

SUFFIXES = {"counter": ["_total"], "gauge": [""], "histogram": ["", "_bucket"]}


def exported():
    families = Metrics().registry.collect()
    return {family.name + suffix for family in families for suffix in SUFFIXES[family.type]}


def mentioned(path):
    return set(re.findall(r"stream_ids_\w+", (ROOT / path).read_text()))


@pytest.mark.parametrize("path", ["monitoring/alerts.yml", "monitoring/dashboard.json"])
def test_the_alerts_and_the_dashboard_use_only_metrics_that_exist(path):
    assert set() < mentioned(path) <= exported()


def test_every_metric_is_documented():
    ours = {name for name in exported() if name.startswith("stream_ids") and "_bucket" not in name}
    assert mentioned("docs/monitoring.md") == ours


class Broker:
    def __init__(self, up):
        self.up = up

    def partition_counts(self):
        if not self.up:
            raise BrokerError("away")


@pytest.fixture
def stuck(monkeypatch):
    """Makes a watchdog over a stage that last made progress two minutes ago."""
    monkeypatch.setattr(watchdog, "CHECK_EVERY_S", 0)

    def make(broker_up):
        stage, then = Stage("enrich"), time.monotonic() - 120
        stage.healthy_at = then
        with monkeypatch.context() as past:
            past.setattr(time, "monotonic", lambda: then)
            return stage, watchdog.Watchdog([Stage("ingest"), stage], Broker(broker_up), 60)

    return make


def test_the_watchdog_ends_a_stuck_worker_unless_kafka_is_away(stuck):
    with pytest.raises(StreamIdsError, match="has made no progress for 120 s"):
        stuck(broker_up=True)[1].step()
    _, excused = stuck(broker_up=False)
    excused.step()
    assert excused.stalled() == ""


def test_liveness_fails_while_progress_has_stopped(stuck):
    (_, dog), port = stuck(broker_up=True), free_port()
    serve(Metrics().registry, {"/live": dog.stalled}, "127.0.0.1", port)
    with pytest.raises(urllib.error.HTTPError, match="503") as refusal:
        urllib.request.urlopen(f"http://127.0.0.1:{port}/live")
    assert b"no progress" in refusal.value.read()
    for stage in dog.stages:
        stage.beat()
    assert urllib.request.urlopen(f"http://127.0.0.1:{port}/live").read() == b"ok\n"
    with pytest.raises(SettingsError, match="--web-port"):
        serve(Metrics().registry, {}, "127.0.0.1", port)
