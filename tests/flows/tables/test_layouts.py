from collections import Counter

import numpy as np
import pytest
from support.tables import kdd_line, read_all, unsw_raw_line, write_csv, write_jsonl, write_lines

from stream_ids.errors import InputError
from stream_ids.flows import addresses
from stream_ids.flows.tables.classes import Labelling
from stream_ids.flows.tables.decoder import TableDecoder
from stream_ids.flows.tables.features import Choices
from stream_ids.flows.tables.layouts import KDD, LUFLOW, NETFLOW, NETML
from stream_ids.flows.tables.loading import load_table


def load(path, label=None):
    return load_table([path], Labelling(label), Choices(), None)


@pytest.mark.parametrize("header", [[], [",".join([*KDD.columns, "class", "level"])]])
def test_nsl_kdd_is_grouped_into_five_classes_without_its_difficulty(tmp_path, header):
    attacks = ["normal", "smurf", "nmap", "perl", "snmpguess"]
    lines = [kdd_line(name, str(i), src_bytes=i) for i, name in enumerate(attacks)]
    table = load(write_lines(tmp_path / "nsl.txt", header + lines))
    assert table.classes.tolist() == [b"normal", b"dos", b"probe", b"u2r", b"r2l"]
    assert {name: v.tolist() for name, v in table.columns.items()} == {"src_bytes": [0, 1, 2, 3, 4]}


def test_a_kdd_row_labelled_land_is_not_taken_for_the_header(tmp_path):
    path = write_lines(tmp_path / "kdd", [kdd_line("normal."), kdd_line("land.", land=1)])
    flows, rejects = read_all(TableDecoder({"land": "number"}, Labelling()), path)
    assert (flows.columns["land"].tolist(), rejects) == ([0, 1], [])
    assert flows.columns["label"].tolist() == [b"normal", b"dos"]


def test_a_damaged_first_row_of_a_file_without_a_header_is_a_reject(tmp_path):
    path = write_lines(tmp_path / "kdd", ["0,0,0.00,normal.", kdd_line(), kdd_line()])
    flows, rejects = read_all(TableDecoder({"flag": "category"}), path)
    assert (flows.rows["offset"].tolist(), [each.offset for each in rejects]) == ([2, 3], [1])


def test_another_table_without_a_header_is_refused(tmp_path):
    with pytest.raises(InputError, match="no header line"):
        load(write_lines(tmp_path / "t.csv", ["1,2,dos", "3,4,normal"]))


def test_raw_unsw_rows(tmp_path):
    lines = [
        unsw_raw_line("", "0", sport=1390, dsport="0x0035", stime=1421927414),
        unsw_raw_line(" Fuzzers ", "1", dsport=80),
        unsw_raw_line("Backdoors", "1", dsport="-"),
    ]
    path = write_lines(tmp_path / "unsw.csv", lines)
    table = load(path)
    assert table.classes.tolist() == [b"normal", b"fuzzers", b"backdoor"]
    assert list(table.columns) == ["dsport"]
    np.testing.assert_equal(table.columns["dsport"], [53, 80, np.nan])
    assert load(path, "Label").classes.tolist() == [b"normal", b"malicious", b"malicious"]

    rows = read_all(TableDecoder({"dur": "number"}), path)[0].rows
    assert addresses.to_text(rows["dst_hi"], rows["dst_lo"])[0] == b"10.0.0.2"
    assert rows[["src_port", "proto", "start_s"]][0].item() == (1390, 17, 1421927414)


def test_wrapped_netflow_durations_are_repaired(tmp_path):
    usual = {name.upper(): 1 for name in NETFLOW.columns}
    rows = [
        usual | {"FLOW_DURATION_MILLISECONDS": ms, "Label": 1, "Attack": "DoS"}
        for ms in (4293498, 12)
    ]
    table = load(write_csv(tmp_path / "nf.csv", rows))
    assert table.columns["flow_duration_milliseconds"].tolist() == [1469, 12]
    assert table.label == "attack"


def test_luflow_outliers_are_unlabelled_and_as_numbers_are_no_addresses(tmp_path):
    rows = [
        dict.fromkeys(LUFLOW.columns, i) | {"src_ip": 786, "dest_ip": 786, "label": label}
        for i, label in enumerate(["benign", "outlier", "malicious"])
    ]
    path = write_csv(tmp_path / "lu.csv", rows)
    table = load(path)
    assert (table.classes.tolist(), table.unlabelled) == ([b"normal", b"malicious"], 1)
    assert not read_all(TableDecoder({"entropy": "number"}), path)[0].rows["traits"].any()


def test_netml_lists_become_columns_and_optional_keys_do_not(tmp_path):
    usual = dict.fromkeys(NETML.columns, 1)
    rows = [
        usual | {"hdr_ccnt": [1, 2], "label_top": "benign", "label_fine": "a", "tls_cnt": 2},
        usual | {"hdr_ccnt": [3, 4], "label_top": "malware", "label_fine": "b"},
    ]
    table = load(write_jsonl(tmp_path / "netml.jsonl", rows))
    found = {name: values.tolist() for name, values in table.columns.items()}
    assert found == {"hdr_ccnt_0": [1, 3], "hdr_ccnt_1": [2, 4]}


@pytest.mark.parametrize(
    ("file", "layout", "normal", "classes", "features"),
    [
        ("kdd99/kddcup.data_10_percent.gz", "KDD", 97_278, 5, 39),
        ("nsl-kdd/KDDTest+.txt.gz", "KDD", 9_711, 5, 40),
        ("unsw-nb15/UNSW_NB15_testing-set.csv.gz", "UNSW", 37_000, 10, 42),
        ("unsw-nb15/UNSW-NB15_1.head20000.csv.gz", "UNSW", 18_428, 9, 42),
        ("ton-iot/train_test_network.csv.gz", "ToN_IoT", 50_000, 10, 34),
        ("nf-bot-iot-v2/botiot_reduced.csv.gz", "NF-", 1_285, 5, 39),
        ("luflow/2020.07.08.csv.gz", "LUFlow", 65_580, 2, 10),
        ("netml/vpn-nonvpn2016.1_test-std.labelled.jsonl.gz", "NetML", 0, 7, 112),
    ],
)
def test_the_published_files(shared_data, file, layout, normal, classes, features):
    table = load(shared_data / file)
    counts = Counter(table.classes.tolist())
    assert table.layout.startswith(layout)
    assert (counts[b"normal"], len(counts), len(table.columns)) == (normal, classes, features)
    assert not table.rejects
