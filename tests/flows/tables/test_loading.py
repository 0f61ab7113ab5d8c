import random

import numpy as np
import polars as pl
import pytest
from support.tables import traffic, write_csv, write_jsonl, write_lines

from stream_ids.errors import InputError
from stream_ids.flows.tables.classes import Labelling
from stream_ids.flows.tables.features import Choices, reason_in_name
from stream_ids.flows.tables.layouts import OTHER
from stream_ids.flows.tables.loading import load_table
from stream_ids.flows.tables.names import column_name, column_names


def load(*paths, labelling=None, **choices):
    return load_table(paths, labelling or Labelling(), Choices(**choices), None)


def with_column(make):
    rng = random.Random(1)
    return [row | {"x": make(i, row["label"], rng)} for i, row in enumerate(traffic())]


@pytest.mark.parametrize(
    "name",
    [
        *("Flow ID", "pkSeqID", "Unnamed: 0", "id.orig_h", "Source IP", "DstAddr", "smac"),
        *("Timestamp", "@timestamp", "StartTime", "FIRST_SWITCHED", "Src Port", "id.orig_p"),
        *("detailed-label", "is_attack", "attack_type", "subcategory", "local_orig"),
    ],
)
def test_names_that_are_never_features(name):
    assert reason_in_name(column_name(name), OTHER)


@pytest.mark.parametrize(
    "name",
    ["Dst Port", "src_ip_bytes", "Flow Duration", "idle_time", "ct_dst_sport_ltm", "invalid"],
)
def test_names_that_only_resemble_them(name):
    assert reason_in_name(column_name(name), OTHER) is None


@pytest.mark.parametrize(
    ("reason", "make"),
    [
        ("an id or row number", lambda i, label, rng: i * 7 % 241),
        ("an id or free text", lambda i, label, rng: f"C{rng.getrandbits(60):x}"),
        ("an address", lambda i, label, rng: rng.choice(["192.168.100.149", "fe80::1"])),
        ("an address", lambda i, label, rng: f"00:1b:44:11:3a:0{i % 3}"),
        ("a clock", lambda i, label, rng: 1_700_000_000_000 + rng.randrange(10**9)),
        ("a clock", lambda i, label, rng: f"2024-03-0{1 + i % 5}T10:00:00Z"),
        ("a clock", lambda i, label, rng: f"Mar {1 + i % 5}, 2024"),
        ("a clock", lambda i, label, rng: 45_352 + rng.random()),
        ("rising with the row order", lambda i, label, rng: i + rng.random()),
        ("a source port", lambda i, label, rng: rng.randint(49_152, 65_535)),
        ("another label", lambda i, label, rng: int(label != "normal")),
        ("another label", lambda i, label, rng: len(label)),
        ("another label", lambda i, label, rng: "-" if label == "normal" else f"{label}{i % 3}"),
        ("the same in every row", lambda i, label, rng: 7),
        (None, lambda i, label, rng: rng.getrandbits(32)),
        (None, lambda i, label, rng: 0 if label == "normal" else rng.randint(1, 500)),
        (None, lambda i, label, rng: rng.choice([22, 80, 443, 50_000])),
    ],
)
def test_a_column_is_judged_by_its_content(tmp_path, reason, make):
    table = load(write_csv(tmp_path / "t.csv", with_column(make)))
    assert table.left_out == ({"x": reason} if reason else {})


def test_the_user_has_the_last_word(tmp_path):
    path = write_csv(tmp_path / "t.csv", with_column(lambda i, label, rng: i))
    table = load(path, keep=["X"], drop=["serv*"], categories=["rate"])
    kinds = {name: values.dtype.kind for name, values in table.columns.items()}
    assert kinds == {"bytes": "f", "rate": "S", "x": "f"}
    with pytest.raises(InputError, match="no column matches 'byts'; there are: service, bytes"):
        load(path, drop=["byts"])
    with pytest.raises(InputError, match="no column is left"):
        load(path, drop=["*"])


def test_every_way_of_saving_a_table_reads_alike(tmp_path):
    rows = traffic()
    expected = load(write_csv(tmp_path / "plain.csv", rows))
    typed = [
        {f" {k.upper()} ": str(v).upper().replace(".", ",") for k, v in row.items()} for row in rows
    ]
    spreadsheet = write_csv(tmp_path / "sheet.csv", typed, delimiter=";")
    spreadsheet.write_bytes(
        b"\xef\xbb\xbfRows with a label for March;;;\n\n" + spreadsheet.read_bytes()
    )
    pl.DataFrame(rows).write_parquet(tmp_path / "t.parquet")
    for paths in (
        [spreadsheet],
        [tmp_path / "t.parquet"],
        [
            write_csv(tmp_path / "a", rows[:9], delimiter="\t"),
            write_jsonl(tmp_path / "b", rows[9:]),
        ],
    ):
        table = load(*paths)
        np.testing.assert_equal(table.columns, expected.columns)
        np.testing.assert_equal(table.classes, expected.classes)
    assert set(expected.classes.tolist()) == {b"normal", b"port_scan", b"dos"}


def test_a_word_among_numbers_costs_only_its_row(tmp_path):
    rows = traffic()
    rows[3]["rate"], rows[4]["rate"], rows[5]["rate"], rows[6]["label"] = (
        "#REF!",
        "",
        "Infinity",
        "",
    )
    table = load(write_csv(tmp_path / "t.csv", rows))
    assert [(r.offset, r.detail) for r in table.rejects] == [
        (5, "rate is '#ref!', which is not a number")
    ]
    assert (len(table.classes), table.unlabelled) == (238, 1)
    assert np.isnan(table.columns["rate"]).nonzero()[0].tolist() == [3, 4]


def test_the_kind_of_a_column_is_settled_on_the_whole_file(tmp_path):
    lines = ["code,label", *["6,normal", "6,dos"] * 10_000, *["gre,normal", "gre,dos"] * 5_000]
    table = load(write_lines(tmp_path / "t.csv", lines))
    assert np.unique(table.columns["code"]).tolist() == [b"6", b"gre"]


def test_a_key_that_many_records_lack_is_left_out_but_a_rare_gap_is_a_reject(tmp_path):
    rows = [row | ({"tls": i % 5} if i % 2 else {}) for i, row in enumerate(traffic())]
    del rows[7]["bytes"]
    table = load(write_jsonl(tmp_path / "t.jsonl", rows))
    assert table.left_out == {"tls": "only in some records"}
    assert [(each.offset, each.reason) for each in table.rejects] == [(8, "incomplete")]


def test_other_names_for_normal(tmp_path):
    path = write_csv(tmp_path / "t.csv", traffic(classes=("OK", "-", "dos")))
    table = load(path, labelling=Labelling(normal=["ok", "-"]))
    assert (set(table.classes.tolist()), table.unlabelled) == ({b"normal", b"dos"}, 0)


def test_missing_columns_are_named(tmp_path):
    first = write_csv(tmp_path / "a.csv", traffic())
    second = write_lines(tmp_path / "b.csv", ["bytes,label", "1,dos"])
    with pytest.raises(InputError, match=r"b\.csv lacks columns that .*a\.csv has: service, rate"):
        load(first, second)
    with pytest.raises(InputError, match=r"no column kind;.* service, bytes, rate, label"):
        load(first, labelling=Labelling("Kind"))


def test_column_names_stay_distinct_and_never_pass_for_flow_features():
    header = ["", "Flow.Duration", "a", "A", "a_2"]
    assert column_names(header) == ["unnamed", "flow_duration", "a", "a_2", "a_2_2"]
