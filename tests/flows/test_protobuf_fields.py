"""Our reading of the wire format, against what the protobuf library writes."""

from ipaddress import ip_address

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from hypothesis import given
from hypothesis import strategies as st
from support.records import decode, values

KINDS = descriptor_pb2.FieldDescriptorProto
ADDRESS = st.ip_addresses().map(str)
COUNT = st.integers(0, 2**53)
# name: number, type and values. The last five are fields that we do not read.
FIELDS = {
    "type": (1, KINDS.TYPE_UINT32, st.integers(1, 4)),
    "sampling_rate": (3, KINDS.TYPE_UINT64, st.integers(0, 2**20)),
    "src_addr": (6, KINDS.TYPE_BYTES, ADDRESS),
    "dst_addr": (7, KINDS.TYPE_BYTES, ADDRESS),
    "bytes": (9, KINDS.TYPE_UINT64, COUNT),
    "packets": (10, KINDS.TYPE_UINT64, COUNT),
    "sampler_address": (11, KINDS.TYPE_BYTES, st.sampled_from(["10.0.0.1", "2001:db8::1"])),
    "proto": (20, KINDS.TYPE_UINT32, st.sampled_from([0, 1, 6, 17, 58])),
    "src_port": (21, KINDS.TYPE_UINT32, st.integers(0, 65535)),
    "dst_port": (22, KINDS.TYPE_UINT32, st.integers(0, 65535)),
    "tcp_flags": (26, KINDS.TYPE_UINT32, st.integers(0, 255)),
    "icmp_type": (31, KINDS.TYPE_UINT32, st.integers(0, 255)),
    "icmp_code": (32, KINDS.TYPE_UINT32, st.integers(0, 15)),
    "time_flow_start_ns": (111, KINDS.TYPE_UINT64, st.integers(0, 2**64 - 1)),
    "time_flow_end_ns": (112, KINDS.TYPE_UINT64, st.integers(0, 2**64 - 1)),
    "as_path": (102, KINDS.TYPE_STRING, st.text(max_size=200)),
    "wide": (127, KINDS.TYPE_FIXED64, COUNT),
    "narrow": (128, KINDS.TYPE_FIXED32, st.integers(0, 2**32 - 1)),
    "signed": (1000, KINDS.TYPE_INT64, st.integers(-9, 9)),
    "last": (2**29 - 1, KINDS.TYPE_UINT32, st.just(1)),
}
RECORDS = st.fixed_dictionaries({name: drawn for name, (_, _, drawn) in FIELDS.items()})


def flow_message():
    file = descriptor_pb2.FileDescriptorProto(name="flow.proto", syntax="proto3")
    flow = file.message_type.add(name="Flow")
    for name, (number, kind, _) in FIELDS.items():
        flow.field.add(name=name, number=number, type=kind, label=KINDS.LABEL_OPTIONAL)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Flow"))


Flow = flow_message()


def serialised(record):
    packed = {
        k: ip_address(v).packed for k, v in record.items() if FIELDS[k][1] == KINDS.TYPE_BYTES
    }
    return Flow(**record | packed).SerializeToString()


GOOD = serialised({"type": 4, "src_addr": "10.0.0.1", "dst_addr": "10.0.0.2", "packets": 1})


@given(st.lists(RECORDS, min_size=1, max_size=3))
def test_protobuf_reads_as_the_same_record_in_json(records):
    flows = decode(*map(serialised, records)).flows
    assert len(flows) == len(records)
    assert values(flows) == values(decode(*records).flows)


@pytest.mark.parametrize(
    "ending",
    [
        b"\x48",
        b"\x48\x80",
        b"\x48" + b"\x80" * 10 + b"\x01",
        b"\x32\x04\x01",
        b"\x00\x00",
        b"\x4b",
        GOOD,
    ],
)
def test_a_damaged_record_is_one_reject(ending):
    decoded = decode(GOOD, GOOD + ending, GOOD)
    assert decoded.flows.rows["offset"].tolist() == [0, 2]
    assert [(reject.reason, reject.offset) for reject in decoded.rejects] == [("malformed", 1)]
