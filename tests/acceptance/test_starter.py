"""The bundled model, on records that its simulator did not make, and its recipe's safeguards."""

from pathlib import Path

import numpy as np
import pytest
from support.conversations import answered, features, syn

from stream_ids.features.flow_features import FLOW_FEATURES
from stream_ids.flows.record import ACK, HAS_ADDRESSES, IPV4_MAPPED, RST, UDP, join_rows
from stream_ids.models.bundle import load_model

ROOT = Path(__file__).parents[2]
N = np.arange(1000)
HOSTS = IPV4_MAPPED + 0x0A01_0000 + 2 * N
REFUSED = {"resp_packets": 1, "resp_ip_bytes": 40, "resp_flags": RST | ACK}
DATAGRAM = {"proto": UDP, "traits": HAS_ADDRESSES, "orig_flags": 0}
LOGIN = {"orig_packets": 14, "orig_ip_bytes": 1900, "resp_packets": 16, "resp_ip_bytes": 2900}
PAGES = np.random.default_rng(0).lognormal(3, 1.2, len(N)).round() + 4
BROWSING = answered(N, dst_lo=HOSTS[N % 70], resp_packets=PAGES, resp_ip_bytes=PAGES * 900)

ATTACKS = {
    "ports of one host": ("scan", syn(N / 100, dst_port=N + 1, **REFUSED)),
    "one port on many hosts": ("scan", syn(N / 10, dst_lo=HOSTS, dst_port=445)),
    "lone probes": ("scan", syn(N * 60, src_lo=HOSTS, dst_port=23, orig_ip_bytes=40)),
    "SYN flood": ("dos", syn(N / 1000, dst_port=80, orig_ip_bytes=40)),
    "SSH guessing": ("brute_force", answered(N, dst_port=22, duration_s=3, **LOGIN)),
    "beacon": ("c2", answered(N * 60 + N % 5, dst_port=4444, resp_ip_bytes=700)),
}
LOOK_ALIKES = {
    "browsing": BROWSING,
    "a dead site while browsing": join_rows([BROWSING, syn([1000], dst_lo=HOSTS[500])]),
    "a dead database": syn(N, dst_port=5432, **REFUSED),
    "visitors of a server": answered(N / 50, src_lo=HOSTS),
    "health checks": answered(N * 5, dst_port=8080),
    "mDNS": syn(N * 10, dst_lo=IPV4_MAPPED | 0xE000_00FB, dst_port=5353, **DATAGRAM),
    "syslog": syn(N, dst_port=514, orig_ip_bytes=150 + N % 90, **DATAGRAM),
}


@pytest.fixture(scope="module")
def model():
    return load_model(None)


@pytest.fixture
def scripts(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")


def labels(model, columns):
    return np.array(model.labels)[model.predict(columns).labels]


def test_it_fits_the_features_the_card_and_the_size_limit(model):
    assert tuple(model.inputs) == FLOW_FEATURES
    assert set(model.classes) == {"normal", "scan", "dos", "brute_force", "c2"}
    assert model.version in (ROOT / "docs/model-card.md").read_text()
    assert sum(f.stat().st_size for f in (ROOT / "stream_ids/models/starter").iterdir()) < 15e6


@pytest.mark.parametrize("name", ATTACKS)
def test_plain_attacks_get_their_class(model, name):
    label, rows = ATTACKS[name]
    assert np.mean(labels(model, features(rows)) == label) > 0.85


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_look_alikes_are_normal_once_the_host_is_known(model, name):
    assert set(labels(model, features(LOOK_ALIKES[name]))[5:]) == {"normal"}


def test_the_start_of_an_attack_is_not_taught_as_one(scripts):
    from starter.evidence import evident, premature

    columns, truth = features(ATTACKS["SSH guessing"][1][:30]), np.full(30, b"brute_force")
    assert premature(columns, truth).tolist() == [True] * 6 + [False] * 24
    assert evident(columns, truth).tolist() == [False] * 11 + [True] * 19
    assert evident(columns, np.full(30, b"normal")).all()


def test_devices_that_it_never_saw_are_left_alone(model, scripts, shared_data):
    from starter.examples import described, read_capture

    assert "iot23-benign-devices" not in model.provenance["captures"]
    devices = described(read_capture(shared_data / "zeek/iot23-benign-devices.csv.gz"))
    assert np.mean(labels(model, devices.columns) != "normal") <= 0.02
