import json
from ipaddress import IPv6Address
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sightings import HOME, flows, judged, starter

from stream_ids import schemas
from stream_ids.alerts.direction import DIRECTIONS
from stream_ids.alerts.messages import schema_files
from stream_ids.alerts.rejects import reject_json
from stream_ids.alerts.verdicts import VerdictWriter
from stream_ids.flows import protocols
from stream_ids.flows.outcome import Reject
from stream_ids.flows.record import (
    HAS_ADDRESSES,
    IPV4_MAPPED,
    MAX_ID_BYTES,
    NO_REVERSE,
    REPLY_HALF,
    Flows,
)

SCHEMAS = {
    name: jsonschema.Draft202012Validator(json.loads(text)) for name, text in schema_files().items()
}
RULE = 'a "rule" \\ \u2028 é'


@pytest.fixture(scope="module")
def write():
    writer = VerdictWriter(starter(), HOME, True, [RULE])

    def verdicts(block, rules=None):
        block = judged(block)
        ids, lines = writer.lines(block.flows, block.decision, rules)
        parsed = [json.loads(line.decode()) for line in lines.split(b"\n")[:-1]]
        assert [verdict["flow_id"].encode() for verdict in parsed] == ids.tolist()
        for verdict in parsed:
            SCHEMAS["verdict.json"].validate(verdict)
        return parsed

    return verdicts


def test_the_committed_schemas_are_up_to_date():
    folder = Path(schemas.__file__).parent
    assert {path.name: path.read_text() for path in folder.glob("*.json")} == schema_files()


addresses = st.integers(0, 2**32 - 1).map(IPV4_MAPPED.__or__) | st.ip_addresses(v=6).map(int)
records = st.fixed_dictionaries(
    {
        "flow_id": st.text(min_size=1, max_size=MAX_ID_BYTES // 4).filter(lambda t: t[-1] != "\0"),
        "ts": st.none() | st.floats(-1e10, 1e10),
        "src_ip": addresses,
        "dst_ip": addresses,
        "src_port": st.none() | st.integers(0, 65_535),
        "dst_port": st.none() | st.integers(0, 65_535),
        "proto": st.integers(-1, 255),
        "label": st.sampled_from(["normal", "scan", "unknown_attack"]),
        "confidence": st.floats(0, 1, width=32),
    }
).filter(lambda record: record["flow_id"][0] != "\0")


@given(st.lists(records, min_size=1, max_size=4))
def test_verdicts_say_what_a_plain_encoder_would(write, given_records):
    parts = []
    for record in given_records:
        part = flows(
            1,
            record["label"],
            *(IPv6Address(record[end]).exploded for end in ("src_ip", "dst_ip")),
            confidence=record["confidence"],
            start_s=np.nan if record["ts"] is None else record["ts"],
            proto=record["proto"],
            **{n: -1 if record[n] is None else record[n] for n in ("src_port", "dst_port")},
        )
        parts.append(Flows(part.rows, np.array([record["flow_id"].encode()]), part.columns))
    for record, verdict in zip(given_records, write(Flows.concat(parts)), strict=True):
        ends = {end: IPv6Address(record[end]) for end in ("src_ip", "dst_ip")}
        expected = record | {end: str(ip.ipv4_mapped or ip) for end, ip in ends.items()}
        expected |= {
            "ts": pytest.approx(record["ts"], abs=2e-6),
            "confidence": pytest.approx(record["confidence"], abs=0.51e-4),
            "proto": protocols.name(record["proto"]),
            "attack": record["label"] != "normal",
            "model": starter().version,
        }
        assert {name: verdict[name] for name in expected} == expected
        assert tuple(verdict["probabilities"]) == starter().classes


def test_the_longest_of_everything_fits(write):
    wide = ":".join(["ffff"] * 8)
    block = flows(
        50, "unknown_attack", wide, wide, start_s=-8.9e12, dst_port=65_535, sampling_rate=9,
        traits=HAS_ADDRESSES | NO_REVERSE | REPLY_HALF, orig_packets=np.nan,
    )  # fmt: skip
    block = Flows(block.rows, np.full(50, b"\x01" * MAX_ID_BYTES), block.columns)
    last = write(block, np.zeros(50, np.int32))[-1]
    assert (last["suppressed_by"], last["half"], last["src_ip"]) == (RULE, "reply", wide)
    assert last["missing"] == ["reverse_direction", "unsampled_packets", "tcp_flags", "counters"]


def test_what_a_record_lacks_is_null_and_its_id_is_its_position(write):
    bare = {"traits": 0, "start_s": np.inf, "proto": -1, "src_port": -1, "dst_port": -1}
    in_file, on_topic = write(flows(2, source=0xAB, partition=[-1, 3], index=[0, 7], **bare))
    assert in_file["flow_id"] == "00000000000000ab-1-0"
    assert on_topic["flow_id"] == "00000000000000ab-3-2-7"
    lacking = ("ts", "src_ip", "src_port", "dst_ip", "dst_port", "proto", "direction")
    assert [in_file[name] for name in lacking] == [None] * 7
    assert "suppressed_by" not in in_file


@pytest.mark.parametrize(
    ("src", "dst", "sensor", "direction"),
    [
        ("10.0.0.1", "172.31.255.255", {}, "internal"),
        ("10.0.0.1", "172.32.0.0", {}, "outbound"),
        ("2001:db8::1", "fd12::1", {}, "inbound"),
        ("::a00:1", "198.51.100.1", {}, "external"),
        ("0.0.0.0", "255.255.255.255", {}, "internal"),
        ("fe80::1", "ff02::fb", {}, "internal"),
        ("198.51.100.1", "10.0.0.1", {"src_local": 1, "dst_local": 0}, "outbound"),
    ],
)
def test_direction(src, dst, sensor, direction):
    assert DIRECTIONS[HOME.directions(flows(1, "scan", src, dst, **sensor).rows)[0]] == direction


def test_a_reject_is_valid_and_bounded_whatever_the_record():
    reject = Reject("malformed", "bad \ud800" * 9999, 5, -1, 12, 0, b"\xff\n\0" * 99_999)
    key, message = reject_json(reject, {5: "conn\udcff.log"})
    SCHEMAS["reject.json"].validate(parsed := json.loads(message))
    assert parsed["position"] == {
        "source": "conn?.log",
        "partition": None,
        "offset": 12,
        "index": 0,
    }
    assert key == b"0000000000000005--1-12-0" and b"\n" not in message and len(message) < 20_000
