"""Sampled and one-direction exporters raise no flood of alerts, and do not hide scans.

The traffic is simulated, so these check the handling and are no measure of accuracy.
"""

import pytest
from support.one_way import label_flows
from support.poor_exporters import EXPORTERS, halves, labels_through

from stream_ids.demo.simulator import scenario, simulate
from stream_ids.flows.record import SYN
from stream_ids.models.bundle import load_model

SEED = 901


@pytest.fixture(scope="module")
def model():
    return load_model(None)


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_an_office_stays_quiet(exporter, model):
    _, labels = labels_through(exporter, simulate(SEED, attacks=False), model)
    assert len(labels) > 1000
    assert (labels != "normal").mean() <= 0.01


@pytest.mark.parametrize("scan", ["port_scan", "host_sweep"])
@pytest.mark.parametrize(
    ("exporter", "least"),
    [("requests only", 0.9), ("sampled flows", 0.1), ("single packets (sFlow)", 0.1)],
)
def test_a_syn_scan_still_shows(scan, exporter, least, model):
    flows = scenario(scan, 5000, SEED)
    flows.rows["orig_flags"] = SYN  # a sampled ACK scan looks like any sampled client
    _, labels = labels_through(exporter, flows, model)
    assert (labels == "scan").mean() >= least


@pytest.mark.parametrize("scan", ["port_scan", "host_sweep", "udp_scan"])
@pytest.mark.parametrize("port", [53, 80])
def test_a_scan_from_a_low_port_is_the_scanners(scan, port, model):
    flows = scenario(scan, 1000, SEED)
    probes = flows.rows["proto"] == flows.rows["proto"][0]
    flows.rows["src_port"][probes] = port
    rows, labels = label_flows(halves(flows[probes]), model)
    assert ((rows["src_port"] == port) & (labels == "scan")).mean() >= 0.9


def test_a_ping_sweep_shows(model):
    _, labels = labels_through("both directions", scenario("ping_sweep", 1000, SEED), model)
    assert (labels == "scan").mean() >= 0.9
