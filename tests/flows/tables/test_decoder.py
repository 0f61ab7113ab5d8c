import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tables import read_all, traffic, write_csv, write_jsonl, write_lines

from stream_ids.errors import InputError
from stream_ids.flows.record import HAS_ADDRESSES, POSITION, Flows
from stream_ids.flows.tables.decoder import TableDecoder

DECODER = TableDecoder({"bytes": "number", "rate": "number", "service": "category"})
GOOD = b'{"bytes": 1, "rate": 0.5, "service": "dns"}'


def decode(messages, first=0):
    positions = np.zeros(len(messages), POSITION)
    positions["offset"] = first + np.arange(len(messages))
    return DECODER.decode(messages, positions)


def assert_same(flows, expected, fields):
    np.testing.assert_equal(dict(flows.columns), dict(expected.columns))
    for name in fields:
        np.testing.assert_equal(flows.rows[name], expected.rows[name])


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_published_rows_decode_as_the_file_reads(tmp_path, write):
    ends = {
        "Src IP": "192.168.100.149",
        "Dst IP": "2001:db8::1",
        "Dst Port": 443,
        "Protocol": "TCP",
    }
    rows = [row | ends | {"Timestamp": "2024-01-31 14:05:00"} for row in traffic(20)]
    rows[1]["service"], rows[2]["rate"], rows[3]["rate"] = "007", "", "fast"
    rows[4]["rate"] = 0.12345678901234567
    path = write(tmp_path / "table", rows)
    expected, rejects = read_all(DECODER, path)
    decoded = decode([value for batch in DECODER.messages(path) for _, value in batch])

    assert_same(decoded.flows, expected, ("src_lo", "dst_hi", "dst_port", "proto", "start_s"))
    found = expected.rows[["dst_port", "proto", "start_s", "traits"]][0].item()
    assert found == (443, 6, 1706709900, HAS_ADDRESSES)
    assert [each.detail for each in decoded.rejects] == [each.detail for each in rejects]
    assert (len(expected), len(rejects)) == (19, 1)


def test_a_ragged_line_is_published_in_its_place_for_the_worker_to_reject(tmp_path):
    path = write_lines(tmp_path / "t.csv", ["a,B", "1,x", "2", "3.5,"])
    [batch] = TableDecoder({}).messages(path)
    assert [value for _, value in batch] == [b'{"a":1,"B":"x"}', b"2", b'{"a":3.5,"B":""}']


def test_a_lacking_key_is_a_reject_but_an_empty_value_is_missing():
    decoded = decode([b'{"service": "dns"}', b'{"BYTES": null, "rate": NaN, "service": ""}'])
    [reject] = decoded.rejects
    assert (reject.offset, reject.reason) == (0, "incomplete")
    assert reject.detail.endswith("needs: bytes, rate")
    np.testing.assert_equal(
        dict(decoded.flows.columns), {"bytes": [np.nan], "rate": [np.nan], "service": [b""]}
    )


def test_a_file_that_lacks_columns_is_one_error(tmp_path):
    with pytest.raises(InputError, match=r"lacks 2 of the 3 columns .*: rate, service"):
        read_all(DECODER, write_lines(tmp_path / "t.csv", ["bytes,other", "1,2"]))


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (None, "empty"),
        (b" \n", "empty"),
        (b"[1, 2]", "malformed"),
        (b'{"service": "\xff"}', "malformed"),
        (b'{"service": "\\ud800"}', "malformed"),
        (b'{"a":' * 10_000 + b"1" + b"}" * 10_000, "malformed"),
        (b'{"a": "' + b"x" * 300_000 + b'"}', "oversized"),
        (b'{"bytes": [1], "rate": 1, "service": "dns"}', "incomplete"),
    ],
    ids=range(8),
)
def test_a_bad_message_costs_no_neighbour(message, reason):
    decoded = decode([GOOD, message, GOOD])
    assert decoded.flows.rows["offset"].tolist() == [0, 2]
    assert [(each.offset, each.reason) for each in decoded.rejects] == [(1, reason)]


def test_a_message_may_hold_several_records():
    decoded = decode([b"[%s, {}, %s]" % (GOOD, GOOD), GOOD + b"\n" + GOOD])
    assert decoded.flows.rows[["offset", "index"]].tolist() == [(0, 0), (0, 2), (1, 0), (1, 1)]
    assert [(each.offset, each.index) for each in decoded.rejects] == [(0, 1)]


def test_a_model_trained_from_python_keeps_its_own_spelling():
    decoded = TableDecoder({"In Bytes": "number"}).decode(
        [b'{"in": {"bytes": 3}}'], np.zeros(1, POSITION)
    )
    assert decoded.flows.columns["In Bytes"].tolist() == [3]


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(10**400), 10**400),
    st.floats(),
    st.text(max_size=5),
    st.sampled_from(["6", "6.0", 6, "1,5", "-", "10.0.0.1", "0x10", "1e999"]),
)
values = st.one_of(scalars, scalars, st.lists(scalars, max_size=2))
records = st.fixed_dictionaries(
    dict.fromkeys(("bytes", "service"), values),
    optional=dict.fromkeys(("rate", "Rate", "src_ip", "dst_ip", "dport", "proto", "ts"), values),
)


@given(st.lists(records.map(json.dumps).map(str.encode) | st.binary(max_size=9), max_size=6))
def test_a_record_means_the_same_in_any_batch(messages):
    together = decode([*messages, GOOD])
    alone = [decode([message], place) for place, message in enumerate([*messages, GOOD])]
    fields = ("offset", "src_lo", "traits", "dst_port", "proto", "start_s")
    assert_same(together.flows, Flows.concat([each.flows for each in alone]), fields)
    assert together.rejects == [reject for each in alone for reject in each.rejects]


@given(st.text(',;"\t\n\r {}[]:#0a.-', max_size=60).map(str.encode) | st.binary(max_size=60))
def test_any_file_is_read_or_refused(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any-table"
    for head in (b"", b"bytes,rate,service\n"):
        path.write_bytes(head + content)
        try:
            flows, _ = read_all(DECODER, path)
        except InputError as error:
            assert str(path) in str(error)
        else:
            assert all(len(values) == len(flows) for values in flows.columns.values())
