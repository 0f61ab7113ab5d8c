"""The flows and the model that are timed, and small tools."""

import importlib.util
import statistics
from functools import cache
from itertools import cycle, islice

import numpy as np
from support.service import ROOT

from stream_ids.demo.simulator import SCENARIOS, episode
from stream_ids.features.flow_features import FLOW_FEATURES
from stream_ids.flows.record import Flows
from stream_ids.models.options import TrainOptions
from stream_ids.models.training import train
from stream_ids.pipeline.enrich import Enricher

SHARED = ROOT.parent / "shared"
BASELINE = SHARED / "bench/baseline.py"
ATTACKS = (
    *("port_scan", "host_sweep", "internet_probes", "syn_flood", "udp_flood", "http_flood"),
    *("ssh_guessing", "beacon", "dead_controller"),
)


@cache
def real_records():
    spec = importlib.util.spec_from_file_location("baseline", BASELINE)
    spec.loader.exec_module(baseline := importlib.util.module_from_spec(spec))
    logs = sorted(SHARED.glob("data/zeek/*.conn.log.labeled.gz"))
    return [record for log in logs for record in baseline.zeek_records(log)]


def real_flows(count):
    """The records that the baseline's `load` publishes: real logs, with 4,096 originators."""
    for number, record in enumerate(islice(cycle(real_records()), count)):
        host = number // 64 % 4096
        address = f"10.1.{host >> 8}.{host & 255}"
        yield record | {"uid": f"C{number:017x}", "ts": 1.7e9 + number / 1000, "id.orig_h": address}


@cache
def ten_class_rows():
    """Simulated, with nine attack scenarios as classes: for timing only."""
    rng, parts = np.random.default_rng(0), []
    for name in [name for name, label in SCENARIOS.items() if label == "normal"] + [*ATTACKS]:
        for _ in range(8):
            flows = Enricher().push(episode(name, rng, 3600, 300))
            label = np.where(flows.columns["label"] == b"normal", b"normal", name.encode())
            parts.append(Flows(flows.rows, flows.ids, {**flows.columns, "label": label})[:400])
    flows = Flows.concat(parts)
    return {name: flows.columns[name] for name in FLOW_FEATURES}, flows.columns["label"].astype(str)


@cache
def ten_class_model():
    model = train(*ten_class_rows(), TrainOptions(novelty=True))
    assert len(model.classes) == 10
    return model


def spread(values, form=",.0f"):
    """The median, and the range."""
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
