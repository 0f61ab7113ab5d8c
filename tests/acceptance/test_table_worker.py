"""A model trained on a table's own columns, behind real Kafka."""

import json
from collections import Counter

from support.tables import traffic, write_csv


def test_the_worker_scores_a_published_table_as_scan_does(service, tmp_path):
    rows = traffic(600)
    rows[5]["bytes"] = "many"
    table, model = write_csv(tmp_path / "table.csv", rows), tmp_path / "model"
    assert service.cli("train", table, "--out", model, "--hidden", 32).returncode == 0
    scanned = service.cli("scan", table, "--model", model, "--verdicts", "-").stdout.splitlines()

    service.create_flow_topic()
    service.start_worker(model=model)
    assert service.cli("publish", table).returncode == 0
    service.produce([b'{"service": "dns", "rate": 1}'])
    service.settle(601)

    def outcomes(verdicts):
        return Counter((each["label"], each["confidence"]) for each in verdicts)

    assert len(scanned) == 599
    assert outcomes(service.verdicts()) == outcomes(map(json.loads, scanned))
    assert sorted(each["reason"] for each in service.rejects()) == ["bad_value", "incomplete"]
