import pytest
from support.records import CLIENT, SERVER, START, SURICATA, decode, one, read, table, values

from stream_ids.errors import InputError, SettingsError
from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.record import HAS_ADDRESSES, ONE_WAY

FIELD_MAP = {
    "src_ip": "src_ip", "dst_ip": "to.ip", "start": "Seen at", "duration_ms": "took",
    "orig_ip_bytes": "sent", "proto": "l4",
}  # fmt: skip
FLAT = {"src_ip": CLIENT, "to.ip": SERVER, "Seen at": START, "took": 1500, "sent": 99, "l4": "UDP"}


def test_a_mapped_layout_reads_the_same_flat_nested_and_as_a_table(tmp_path):
    decoder = FlowDecoder(FIELD_MAP)
    flow = one(FLAT, decoder)
    names = ("src", "dst", "start_s", "duration_s", "orig_ip_bytes", "orig_packets", "proto")
    assert [flow[name] for name in names] == [CLIENT, SERVER, START, 1.5, 99, None, 17]
    assert flow["traits"] == HAS_ADDRESSES | ONE_WAY
    nested = {"to": {"ip": SERVER}} | {key: FLAT[key] for key in FLAT if key != "to.ip"}
    assert one(nested, decoder) == flow
    (path := tmp_path / "own.csv").write_text(table([FLAT]))
    assert values(read(path, decoder).flows) == [flow]
    (((_, message),),) = decoder.messages(path)
    assert one(message, decoder) == flow


def test_counts_both_ways_make_a_whole_conversation():
    decoder = FlowDecoder(FIELD_MAP | {"resp_ip_bytes": "got"})
    assert one(FLAT | {"got": 0}, decoder)["traits"] == HAS_ADDRESSES


def test_other_producers_share_the_topic_although_a_key_is_the_same():
    assert one(SURICATA, FlowDecoder(FIELD_MAP)) == one(SURICATA)
    assert [reject.reason for reject in decode(FLAT).rejects] == ["unrecognised"]


def test_a_layout_may_have_no_addresses():
    assert one({"sent": 5}, FlowDecoder({"orig_ip_bytes": "sent"}))["traits"] == 0


def test_a_mapped_column_that_a_table_lacks_is_named(tmp_path):
    (path := tmp_path / "own.csv").write_text(table([FLAT]))
    with pytest.raises(InputError, match="lacks the columns packets"):
        read(path, FlowDecoder(FIELD_MAP | {"orig_packets": "packets"}))


@pytest.mark.parametrize(
    ("field_map", "words"),
    [({"source": "a"}, "no field 'source'"), ({"src_ip": "a"}, "dst_ip"), ({"id": 'a"'}, "quote")],
)
def test_a_bad_map_is_refused(field_map, words):
    with pytest.raises(SettingsError, match=words):
        FlowDecoder(field_map)
