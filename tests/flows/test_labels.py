import pytest
from support.records import ZEEK, dumps, read, table

from stream_ids.errors import InputError
from stream_ids.flows.decoder import FlowDecoder

CLASSES = [
    ("Benign", "Microsoft", b"normal"),
    ("normal.", "-", b"normal"),
    ("0", "-", b"normal"),
    ("1", "-", b"malicious"),
    ("Background", "(empty)", b""),
    ("Unknown", "-", b""),
    ("-", "-", b""),
    ("Malicious", "(empty)", b"malicious"),
    ("Malicious", "Windows-Access", b"malicious"),
    ("Malicious", "External-Attack-to-Device", b"scan"),
    ("Malicious", "PartOfAHorizontalPortScan", b"scan"),
    ("Malicious", "DDoS", b"dos"),
    ("Malicious", "SSH-BruteForce", b"brute_force"),
    ("Malicious", "C&C-HeartBeat", b"c2"),
    ("Malicious", "CC", b"c2"),
    ("Mining", "DDoS", b"Mining"),
]
RECORDS = [ZEEK | {"label": label, "detailed-label": detail} for label, detail, _ in CLASSES]
GAPPED = "#fields\t" + "".join(
    "   ".join(line.rsplit("\t", 2)) for line in table(RECORDS, "\t").splitlines(keepends=True)
)


def labels(tmp_path, text, column=None):
    (path := tmp_path / "flows").write_text(text)
    return read(path, FlowDecoder(label=column, labelled=True)).flows.columns["label"].tolist()


@pytest.mark.parametrize(
    "text", [table(RECORDS), GAPPED, dumps(RECORDS).decode()], ids=["csv", "iot-23", "json"]
)
def test_labels_become_class_names(text, tmp_path):
    assert labels(tmp_path, text) == [name for *_, name in CLASSES]


@pytest.mark.parametrize("write", [table, lambda records: dumps(records).decode()])
def test_the_label_column_can_be_named_and_must_be_there(write, tmp_path):
    text = write([ZEEK | {"kind": "worm"}])
    assert labels(tmp_path, text, "kind") == [b"worm"]
    with pytest.raises(InputError, match=r"'label'.*--label"):
        labels(tmp_path, text)
