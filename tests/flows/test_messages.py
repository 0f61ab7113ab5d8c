"""Kafka messages: several records in one, bad ones, and independence from their neighbours."""

import json
import socket

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.records import (
    ALL,
    CLIENT,
    GOFLOW2,
    GOFLOW2_V1,
    NPROBE,
    PMACCT,
    SERVER,
    SURICATA,
    ZEEK,
    decode,
    dumps,
    one,
    read,
    values,
    without,
)

from stream_ids.errors import InputError
from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.limits import MAX_MESSAGE_BYTES, MAX_MESSAGE_RECORDS, MAX_RECORD_BYTES

pytestmark = pytest.mark.filterwarnings("error")
THREE = [PMACCT, ZEEK, NPROBE]


@pytest.mark.parametrize(
    "message",
    [
        b"\n".join(map(dumps, THREE)) + b"\n",
        b"\r\n".join(map(dumps, THREE)),
        b"".join(map(dumps, THREE)),
        dumps(THREE),
        b"\xef\xbb\xbf" + dumps(THREE),
        json.dumps(THREE, indent=2).encode(),
    ],
)
def test_a_message_may_hold_several_records(message):
    flows = decode(ZEEK, message, ZEEK).flows
    assert values(flows) == [one(record) for record in (ZEEK, *THREE, ZEEK)]
    assert flows.rows[["offset", "index"]].tolist() == [(0, 0), (1, 0), (1, 1), (1, 2), (2, 0)]


@pytest.mark.parametrize("cut", [30, 19, 1])
def test_a_broken_record_costs_no_other_in_its_message(cut):
    decoded = decode(b"\n".join([dumps(ZEEK), dumps(ZEEK)[:cut], dumps(ZEEK)]))
    assert decoded.flows.rows["index"].tolist() == [0, 2]
    assert [(reject.reason, reject.index) for reject in decoded.rejects] == [("malformed", 1)]


@pytest.mark.parametrize("odd", [None, 12, "a, {b"])
@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_an_item_that_is_no_object_costs_no_other_in_its_list(odd, separators, tmp_path):
    text = json.dumps([ZEEK, odd, ZEEK, ZEEK], separators=separators).encode()
    (path := tmp_path / "list.json").write_bytes(text)
    for decoded in (decode(text), read(path)):
        assert decoded.flows.rows["index"].tolist() == [0, 2, 3]
        assert [(reject.reason, reject.index) for reject in decoded.rejects] == [("malformed", 1)]


def test_one_sides_flags_are_read_whatever_the_neighbours_have():
    refused = SURICATA | {"tcp": {"tcp_flags_tc": "14"}}
    assert one(refused) == values(decode(refused, SURICATA).flows)[0]
    assert one(refused)["resp_flags"] == 0x14


BAD = {
    "none": (None, "empty", "empty"),
    "blank": (b" \n", "empty", "empty"),
    "text": (b"one\ntwo {\nthree", "malformed", "not JSON"),
    "number": (b"12", "malformed", "not an object"),
    "invalid UTF-8": (dumps(ZEEK).replace(b"Cabc1", b"\xff"), "malformed", "utf-8"),
    "deep lists": (b"[" * 10_000, "malformed", "deeply"),
    "deep objects": (b'{"a":' * 10_000 + b"1" + b"}" * 10_000, "malformed", "deeply"),
    "large record": (ZEEK | {"service": "x" * MAX_RECORD_BYTES}, "oversized", "record"),
    "large message": (b"x" * (MAX_MESSAGE_BYTES + 1), "oversized", "message"),
    "many records": (b"{}" * (MAX_MESSAGE_RECORDS + 1), "oversized", "records"),
    "unknown keys": ({"from": CLIENT}, "unrecognised", "from"),
    "partly goflow2": ({"src_addr": CLIENT, "dst_addr": SERVER, "bytes": 1}, "unrecognised", "map"),
    "bad address": (ZEEK | {"id.resp_h": "1.2.3.999"}, "bad_address", "id.resp_h is '1.2.3.999'"),
    "no address": (without(GOFLOW2, "dst_addr"), "bad_address", "dst_addr is missing"),
    "no counts": (without(PMACCT, "packets", "bytes"), "incomplete", "packets, bytes"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_message_is_one_reject(case):
    message, reason, words = BAD[case]
    decoded = decode(ZEEK, message, ZEEK)
    (reject,) = decoded.rejects
    assert (reject.reason, reject.offset) == (reason, 1)
    assert words in reject.detail
    assert (dumps(message) or b"").startswith(reject.record)
    assert decoded.flows.rows["offset"].tolist() == [0, 2]


def test_a_batch_that_turns_mixed_keeps_its_order():
    records = [ZEEK] * 50 + [*ALL, None] * 20
    for _ in range(2):  # the second time with guesses
        decoded = decode(*records)
        assert decoded.flows.rows["offset"].tolist() == [n for n, r in enumerate(records) if r]
        assert len(decoded.rejects) == 20


def test_no_messages_give_nothing():
    assert len(decode().flows) == 0


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def binary(times):
    """The goflow2 record in protobuf, written out by hand."""
    fields = {1: 4, 6: CLIENT, 7: SERVER, 9: 1020, 10: 10, 11: "10.0.0.1", 20: 6, 21: 50123}
    fields |= {22: 443, 26: 27} | times
    return b"".join(
        varint(number << 3 | 2) + b"\x04" + socket.inet_aton(value)
        if isinstance(value, str)
        else varint(number << 3) + varint(value)
        for number, value in fields.items()
    )


def framed(record):
    return varint(len(record)) + record


# In version 2, field 38 is the IP flags.
BINARY = binary({38: 2, 111: GOFLOW2["time_flow_start_ns"], 112: GOFLOW2["time_flow_end_ns"]})


def test_goflow2_protobuf_reads_as_its_json():
    assert one(BINARY) == one(framed(BINARY)) == one(GOFLOW2)
    old = binary({2: 1_700_000_009, 5: 1_700_000_001, 38: 1_700_000_000})
    assert one(old) == one(without(GOFLOW2_V1, "TimeFlowStartMs", "TimeFlowEndMs"))


@pytest.mark.parametrize("size", [ord("{"), ord("["), 300])
def test_protobuf_whose_length_looks_like_json(size):
    padding = b"".join([varint(18 << 3) + b"\x01"] * (size % 2 != len(BINARY) % 2))
    record = BINARY + padding + b"\x20\x01" * ((size - len(BINARY) - len(padding)) // 2)
    assert len(record) == size
    assert values(decode(framed(record) * 2).flows) == [one(GOFLOW2)] * 2


def test_a_protobuf_file(tmp_path):
    (path := tmp_path / "flows.bin").write_bytes((framed(BINARY) + b"\n") * 3)
    assert values(read(path).flows) == [one(GOFLOW2)] * 3
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="after protobuf record 2"):
        read(path)


ANY_VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=40),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@st.composite
def damaged(draw):
    record = draw(st.sampled_from(ALL)) | draw(st.sampled_from([{}, {}, *ALL]))
    record |= draw(st.dictionaries(st.sampled_from(list(record)), ANY_VALUE, max_size=3))
    text = draw(st.sampled_from([dumps(record)] * 4 + [BINARY, framed(BINARY)]))
    at = draw(st.integers(0, len(text)))
    return draw(st.sampled_from([text, text[:at] + draw(st.binary(max_size=3)) + text[at + 1 :]]))


def outcome(decoded, offset):
    flows = decoded.flows[decoded.flows.rows["offset"] == offset]
    return values(flows), [(r.reason, r.detail) for r in decoded.rejects if r.offset == offset]


@settings(max_examples=200)
@given(st.lists(damaged() | st.binary(), max_size=6))
def test_any_message_has_one_outcome_whatever_its_neighbours(messages):
    together = decode(*messages)
    for offset, message in enumerate(messages):
        alone = decode(message)
        assert len(alone.flows) or alone.rejects or alone.skips
        assert outcome(together, offset) == outcome(alone, 0)
    for name in ("start_s", "duration_s", "orig_packets", "orig_ip_bytes", "resp_ip_bytes"):
        numbers = together.flows.rows[name]
        assert not (np.isinf(numbers) | (numbers < 0)).any()


def test_earlier_records_do_not_decide_the_producer():
    decoder = FlowDecoder()
    both = GOFLOW2 | ZEEK
    assert one(GOFLOW2, decoder) != one(both, decoder) == one(ZEEK, decoder)
