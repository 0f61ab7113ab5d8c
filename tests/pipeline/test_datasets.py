import io
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.tables import kdd_line, read_all, traffic, write_csv, write_jsonl, write_lines

from stream_ids.errors import InputError
from stream_ids.features.flow_features import FLOW_FEATURES
from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.record import Flows
from stream_ids.flows.tables.decoder import TableDecoder
from stream_ids.flows.tables.features import Choices
from stream_ids.pipeline.datasets import Reading, load_dataset
from stream_ids.pipeline.enrich import Enricher
from stream_ids.pipeline.inputs import decoder_for, decoder_for_file

FLOW_MODEL = SimpleNamespace(inputs=dict.fromkeys(FLOW_FEATURES, "number"))
TABLE_MODEL = SimpleNamespace(inputs={"rate": "number", "flag": "category"})


@pytest.fixture
def conn_log(tmp_path):
    """One host probes 60 ports. Every third row has no usable label."""
    rows = [
        {
            "ts": 1_700_000_000 + i,
            "uid": f"C{i}",
            "id.orig_h": "10.0.0.1",
            "id.orig_p": 40_000 + i,
            "id.resp_h": "10.0.0.2",
            "id.resp_p": 1 + i,
            "proto": "tcp",
            "conn_state": "S0",
            "history": "S",
            "orig_pkts": 1,
            "orig_ip_bytes": 60,
            "resp_pkts": 0,
            "resp_ip_bytes": 0,
            "label": ["Benign", "Port Scan", "Background"][i % 3],
        }
        for i in range(60)
    ]
    return write_jsonl(tmp_path / "conn.json", rows)


def test_a_flow_log_has_the_features_that_scan_computes_with_fresh_windows_per_file(conn_log):
    enricher = Enricher()
    scanned = Flows.concat([enricher.push(read_all(FlowDecoder(), conn_log)[0]), enricher.finish()])
    labelled = scanned[np.arange(60) % 3 < 2]
    copy = conn_log.with_name("copy.json")
    copy.write_bytes(conn_log.read_bytes())

    dataset = load_dataset([conn_log, copy])
    assert (dataset.labels.tolist(), dataset.omissions.unlabelled) == (
        ["normal", "port_scan"] * 40,
        40,
    )
    assert tuple(dataset.columns) == FLOW_FEATURES
    for name in FLOW_FEATURES:
        np.testing.assert_equal(dataset.columns[name], np.tile(labelled.columns[name], 2))


def test_choosing_among_a_flow_logs_columns(conn_log):
    dataset = load_dataset([conn_log], Reading(choices=Choices(drop=["host.*"])))
    assert set(dataset.columns) == {name for name in FLOW_FEATURES if name.startswith("flow.")}
    own = Choices(keep=["id.resp_p"])
    with pytest.raises(InputError, match="--as-table"):
        load_dataset([conn_log], Reading(choices=own))
    assert list(load_dataset([conn_log], Reading(choices=own, as_table=True)).columns) == [
        "id_resp_p"
    ]


def test_a_table_gives_evaluation_the_values_that_it_gave_training(tmp_path):
    rows = traffic()
    rows[2]["bytes"] = "many"
    path = write_csv(tmp_path / "t.csv", rows)
    trained = load_dataset([path])
    again = load_dataset([path], inputs=trained.inputs)
    np.testing.assert_equal((again.columns, again.labels), (trained.columns, trained.labels))
    assert again.omissions == trained.omissions
    assert trained.omissions.examples == [f"{path}, line 4: bytes is 'many', which is not a number"]


def test_a_table_on_standard_input(tmp_path, monkeypatch):
    content = write_csv(tmp_path / "t.csv", traffic()).read_bytes()
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(content)))
    dataset = load_dataset([Path("-")])
    assert (list(dataset.columns), len(dataset.labels)) == (["service", "bytes", "rate"], 240)


def test_a_file_of_the_wrong_kind_is_one_clear_error(tmp_path, conn_log):
    kdd = write_lines(tmp_path / "kdd", [kdd_line("normal."), kdd_line("smurf.")])
    with pytest.raises(InputError, match="is a flow log and"):
        load_dataset([conn_log, kdd])
    with pytest.raises(InputError, match="the model needs: rate, flag"):
        read_all(decoder_for(TABLE_MODEL, {}), conn_log)
    with pytest.raises(InputError, match=r"NSL-KDD table\. This model needs flow records"):
        read_all(decoder_for(FLOW_MODEL, {}), kdd)
    with pytest.raises(InputError, match=r"service, bytes, rate.*This model needs flow records"):
        read_all(decoder_for(FLOW_MODEL, {}), write_csv(tmp_path / "own", traffic()))


def test_publishing_picks_the_decoder_from_the_file(tmp_path, conn_log):
    assert isinstance(decoder_for_file(conn_log, {}), FlowDecoder)
    assert isinstance(decoder_for_file(write_csv(tmp_path / "t", traffic()), {}), TableDecoder)
