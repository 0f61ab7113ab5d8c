"""One phone's traffic, exported as NetFlow v5, v9, IPFIX and two-way IPFIX, reads alike."""

from collections import defaultdict

import pytest
from support.halves import end_of
from support.one_way import label_flows, read_flows

from stream_ids.flows.addresses import is_ipv4
from stream_ids.flows.protocols import is_icmp
from stream_ids.flows.record import COUNTED
from stream_ids.models.bundle import load_model

EXPORTS = [
    *(
        f"{kind}/nfdump.{form}"
        for kind in ("v5", "v9", "ipfix", "ipfix-biflow")
        for form in ("csv", "json")
    ),
    "v9/nfacctd.json",
]
COUNTS = ["orig_packets", "orig_ip_bytes", "resp_packets", "resp_ip_bytes"]


@pytest.fixture(scope="module")
def exports(shared_data):
    model, folder = load_model(None), shared_data / "formats/same-traffic"
    return {name: label_flows(read_flows(folder / name), model) for name in EXPORTS}


def key_of(row):
    """Most of the exports lose the ICMP type."""
    ends = end_of(row), end_of(row, "dst")
    return int(row["proto"]), *(
        end.rsplit(":", 1)[0] if is_icmp(row["proto"]) else end for end in ends
    )


def conversations(rows):
    return sorted((key_of(row), row[COUNTS].item()) for row in rows if not row["traits"] & COUNTED)


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_holds_the_same_conversations(name, exports):
    expected, _ = exports["ipfix-biflow/nfdump.json"]
    assert len(expected) == 63
    assert (expected["orig_packets"] + expected["resp_packets"]).sum() == 475
    assert (expected["orig_ip_bytes"] + expected["resp_ip_bytes"]).sum() == 125_304
    if name.startswith("v5"):
        expected = expected[is_ipv4(expected["src_hi"], expected["src_lo"])]
    assert conversations(exports[name][0]) == conversations(expected)


@pytest.mark.parametrize("name", EXPORTS)
def test_the_phones_are_the_originators(name, exports):
    rows, _ = exports[name]
    to_services = [row for row in rows if {row["src_port"], row["dst_port"]} & {53, 80, 123, 443}]
    assert len(to_services) > 40
    assert {end_of(row).split(":")[0] for row in to_services} == {"192.168.2.16", "192.168.2.17"}


def test_labels_agree_and_are_normal(exports):
    labels_of = defaultdict(set)
    for rows, labels in exports.values():
        for row, label in zip(rows, labels, strict=True):
            labels_of[key_of(row)].add(label)
    assert len([key for key, labels in labels_of.items() if len(labels) > 1]) <= 1
    assert len([key for key, labels in labels_of.items() if labels != {"normal"}]) <= 1
