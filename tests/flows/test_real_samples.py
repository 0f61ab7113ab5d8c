"""The output of real tools, and published logs."""

import gzip

import pytest
from support.records import decode, read, values

from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.files import expand

# A capture, and an excerpt from a README that has `...` for some keys and so is not JSON.
NOT_FLOW_LOGS = {"android.pcap", "v1-readme-sflow.json"}


def test_every_sample_reads_with_no_reject_and_publishes_the_same(shared_data):
    paths = [path for path in expand([shared_data / "formats"]) if path.name not in NOT_FLOW_LOGS]
    assert len(paths) > 20
    for path in paths:
        decoded = read(path)
        assert len(decoded.flows), path
        assert not decoded.rejects, path
        published = (value for batch in FlowDecoder().messages(path) for _, value in batch)
        assert values(decode(*published).flows) == values(decoded.flows), path


@pytest.mark.parametrize(
    ("export", "totals"),
    [*((name, (475, 125_304)) for name in ("v9", "ipfix", "ipfix-biflow")), ("v5", (466, 124_624))],
)
def test_exports_of_one_capture_agree_on_totals(shared_data, export, totals):
    for path in expand([shared_data / "formats/same-traffic" / export]):
        rows = read(path).flows.rows
        sums = (
            (rows[f"orig_{unit}"] + rows[f"resp_{unit}"]).sum() for unit in ("packets", "ip_bytes")
        )
        assert tuple(sums) == totals


def test_each_labelled_log_gives_a_flow_per_record(shared_data):
    for path in expand([shared_data / "zeek"]):
        lines = gzip.decompress(path.read_bytes()).splitlines()
        decoded = read(path, FlowDecoder(labelled=True))
        assert len(decoded.flows) == sum(line[:1].isdigit() for line in lines), path
        assert not decoded.rejects
        classes = set(decoded.flows.columns["label"].tolist())
        assert b"normal" in classes <= {b"", b"normal", b"scan", b"dos", b"c2", b"malicious"}
