"""Made-up hosts of a small network, and a model that takes any regular calling for an attack."""

from functools import cache
from ipaddress import IPv4Address

import numpy as np
from support.conversations import answered, syn

from stream_ids.features.flow_features import FLOW_FEATURES
from stream_ids.flows import record
from stream_ids.flows.record import Flows
from stream_ids.models.training import TrainOptions, train
from stream_ids.pipeline.enrich import Enricher

SPAN_S = 20_000


def ip(text):
    return record.IPV4_MAPPED | int(IPv4Address(text))


def browsing(host, count=300):
    rng = np.random.default_rng(ip(host))
    sizes = {
        "orig_ip_bytes": rng.uniform(900, 5e3, count),
        "resp_packets": rng.integers(9, 99, count),
    }
    sizes["resp_ip_bytes"] = sizes["resp_packets"] * rng.uniform(300, 1400, count)
    sites = ip("198.51.100.1") + rng.integers(100, size=count)
    return answered(rng.uniform(0, SPAN_S, count), src_lo=ip(host), dst_lo=sites, **sizes)


def calls(host, server, port=7777, kind=answered, count=200, during=(0, SPAN_S)):
    return kind(np.linspace(*during, count), src_lo=ip(host), dst_lo=ip(server), dst_port=port)


def sweep(host, count=200):
    targets = ip("10.9.0.1") + np.arange(count)
    return syn(5000 + np.arange(count) / 2, src_lo=ip(host), dst_lo=targets, dst_port=445)


def probes(victim, count=400):
    sources, ports = ip("100.64.0.1") + np.arange(count), 1000 + np.arange(count)
    times = np.linspace(0, SPAN_S, count)
    return syn(times, src_lo=sources, dst_lo=ip(victim), dst_port=ports, orig_ip_bytes=40)


def office(hosts=8):
    return [browsing(f"10.0.0.{number + 1}") for number in range(hosts)]


def as_flows(*parts, labels=None):
    rows = record.join_rows(parts)
    rows["offset"] = np.arange(len(rows))
    names = np.repeat(np.array(labels or ["normal"] * len(parts), "S"), list(map(len, parts)))
    flows = Flows(rows, np.zeros(len(rows), "S1"), {"label": names})
    return flows[np.argsort(rows["start_s"], kind="stable")]


def enriched(flows):
    enricher = Enricher(shares=64)
    return Flows.concat([enricher.push(flows), enricher.finish()])


@cache
def jumpy_model():
    attacks = [
        ("scan", sweep("10.1.0.1")),
        ("scan", probes("10.1.0.2")),
        ("c2", calls("10.1.0.3", "203.0.113.1")),
        ("c2", calls("10.1.0.4", "203.0.113.1", kind=syn)),
        ("c2", calls("10.1.0.5", "203.0.113.1", port=443)),
    ]
    labels, parts = zip(*[("normal", rows) for rows in office(4)], *attacks, strict=True)
    columns = enriched(as_flows(*parts, labels=labels)).columns
    features = {name: columns[name] for name in FLOW_FEATURES}
    return train(features, columns["label"], TrainOptions(hidden=64, threshold=0, device="cpu"))
