"""Labelled Zeek logs as a NetFlow exporter would have reported them, and the labels both get.

The logs are parsed here without the product's readers, so a misreading cannot cancel out.
"""

import gzip
import json
from dataclasses import dataclass

import numpy as np

from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.record import ACK, FIN, PSH, RST, SYN, Flows
from stream_ids.pipeline.enrich import Enricher

_HISTORY_FLAGS = {"s": SYN, "h": SYN | ACK, "a": ACK, "d": PSH | ACK, "f": FIN | ACK, "r": RST}
RESOLUTIONS_MS = {"milliseconds": 1, "whole seconds": 1000}


def zeek_records(path):
    """The fields of each connection in a gzipped TSV log."""
    with gzip.open(path, "rt") as lines:
        for line in lines:
            cells = line.rstrip("\n").split("\t")
            if cells[0] == "#fields":
                names = cells[1:]
            elif not line.startswith("#"):
                yield dict(zip(names, cells, strict=True))


def goflow2_halves(conn, resolution_ms):
    """A record for each end that sent packets. Both get the same times, which is the hard case."""
    start_s = float(conn["ts"])
    end_s = start_s + (0 if conn["duration"] == "-" else float(conn["duration"]))
    start_ns, end_ns = (
        int(t * 1000 // resolution_ms) * resolution_ms * 10**6 for t in (start_s, end_s)
    )
    halves = []
    for src, dst, sent in (("orig", "resp", str.isupper), ("resp", "orig", str.islower)):
        flags = [_HISTORY_FLAGS.get(letter.lower(), 0) for letter in filter(sent, conn["history"])]
        half = {
            "type": "IPFIX",
            "sampler_address": "192.0.2.1",
            "sampling_rate": 0,
            "time_flow_start_ns": start_ns,
            "time_flow_end_ns": end_ns,
            "bytes": int(conn[f"{src}_ip_bytes"]),
            "packets": int(conn[f"{src}_pkts"]),
            "src_addr": conn[f"id.{src}_h"],
            "dst_addr": conn[f"id.{dst}_h"],
            "proto": conn["proto"].upper(),
            "src_port": int(conn[f"id.{src}_p"]),
            "dst_port": int(conn[f"id.{dst}_p"]),
            "tcp_flags": int(np.bitwise_or.reduce([0, *flags])) if conn["proto"] == "tcp" else 0,
        }
        if conn["proto"] == "icmp":
            half |= {"icmp_type": half["src_port"], "icmp_code": half["dst_port"]}
            half |= {"src_port": 0, "dst_port": 0}
        halves.append(half)
    # Zeek logs no packets at all when their checksums are bad; that still is one record.
    return [half for half in halves if half["packets"]] or halves[:1]


def label_flows(flows, model):
    """The enriched rows in input order, and the label of each, as `scan` gives them."""
    enricher = Enricher()
    out = Flows.concat([enricher.push(flows), enricher.finish()])
    labels = np.array(model.labels)[model.predict(out.columns).labels]
    order = np.lexsort((out.rows["index"], out.rows["offset"]))
    return out.rows[order], labels[order]


def read_flows(path):
    batches = list(FlowDecoder().read(path))
    assert not [reject for batch in batches for reject in batch.rejects]
    return Flows.concat([batch.flows for batch in batches])


@dataclass
class Comparison:
    """One entry for each connection."""

    truth: np.ndarray  # "Benign", "Malicious", ...
    agrees: np.ndarray  # every half has the label of the Zeek form
    zeek_alerts: np.ndarray
    split_alerts: np.ndarray  # any half is an attack

    def agreement(self, truth):
        return self.agrees[self.truth == truth].mean()

    def false_positive_rates(self):
        benign = self.truth == "Benign"
        return self.zeek_alerts[benign].mean(), self.split_alerts[benign].mean()


def compare_forms(log, model, folder):
    """A `Comparison` for each (time resolution, which half comes first)."""
    conns = list(zeek_records(log))
    truth = np.array([conn["label"] for conn in conns])
    _, zeek_labels = label_flows(read_flows(log), model)
    comparisons = {}
    for times, resolution_ms in RESOLUTIONS_MS.items():
        split = [goflow2_halves(conn, resolution_ms) for conn in conns]
        owners = np.repeat(np.arange(len(conns)), [len(halves) for halves in split])
        for first, step in (("request", 1), ("reply", -1)):
            path = folder / "goflow2.jsonl"
            path.write_text("".join(json.dumps(h) + "\n" for pair in split for h in pair[::step]))
            _, labels = label_flows(read_flows(path), model)
            comparisons[times, first] = Comparison(
                truth,
                agrees=np.bincount(owners, labels != zeek_labels[owners]) == 0,
                zeek_alerts=zeek_labels != "normal",
                split_alerts=np.bincount(owners, labels != "normal") > 0,
            )
    return comparisons
