from ipaddress import IPv6Address, ip_address

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.records import CLIENT, GOFLOW2, SERVER, ZEEK, decode

from stream_ids.flows import addresses, protocols
from stream_ids.flows.cells import Column
from stream_ids.flows.record import blank_rows

SPARSE = st.lists(st.sampled_from([0, 0, 1, 0xFFFF, 0xAB0]), min_size=8, max_size=8).map(
    lambda groups: IPv6Address(":".join(f"{group:x}" for group in groups))
)


@given(st.ip_addresses() | SPARSE)
def test_addresses_read_and_print_as_the_standard_library_does(address):
    usual = getattr(address, "ipv4_mapped", None) or address
    texts = [str(address), address.exploded.upper()]
    assert addresses.to_text(*addresses.from_text(texts)).tolist() == [str(usual).encode()] * 2


@given(st.lists(st.sampled_from(["1", "ff", "256", "12345", ":", "::", ".", "1.2.3.4", "1:2:3:"])))
def test_only_addresses_are_valid(parts):
    text = "".join(parts)
    try:
        expected = bool(ip_address(text))
    except ValueError:
        expected = False
    assert addresses.from_cells(Column.of_texts([text]))[2][0] == expected


def test_text_that_is_no_address_is_named():
    with pytest.raises(ValueError, match="'host'"):
        addresses.from_text(["::1", "host"])


@pytest.mark.parametrize(
    ("there", "back"),
    [
        ({}, {"src_port": 443, "dst_port": 50123}),
        ({"src_port": 123, "dst_port": 123},) * 2,
        ({"proto": 1, "src_port": 0, "dst_port": 2048}, {"proto": 1, "src_port": 0, "dst_port": 0}),
        ({"proto": 1, "src_port": 0, "dst_port": 0},) * 2,
    ],
)
def test_both_halves_hash_like_the_clients_oriented_flows(there, back):
    reply = GOFLOW2 | {"src_addr": SERVER, "dst_addr": CLIENT} | back
    rows = decode(GOFLOW2 | there, reply, ZEEK | {"id.orig_p": 53}).flows.rows
    assert len(rows) == 3
    assert len(set(addresses.client_hash(rows).tolist())) == 1


def test_hashes_spread_neighbouring_hosts_and_rows_without_addresses():
    rows = blank_rows(8000)
    rows["offset"] = np.arange(8000) * 8
    hosts = addresses.from_text([f"10.{n >> 5}.{n & 31}.0" for n in range(8000)])
    for hashes in (addresses.client_hash(rows), addresses.address_hash(*hosts)):
        assert np.bincount((hashes % 8).astype(int), minlength=8).min() > 880


def test_protocol_names_and_numbers_agree():
    assert [protocols.number(protocols.name(n)) for n in range(256)] == list(range(256))
    assert [protocols.number(text) for text in ("TCP", "IPv6-ICMP", "what")] == [6, 58, -1]
    assert protocols.name(-1) is None
