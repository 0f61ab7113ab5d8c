"""Fused experts with different columns, behind real Kafka."""

import json
from collections import Counter

from support.experts import expert, logins, records
from support.tables import write_jsonl
from support.toy_table import toy_table

from stream_ids.models.bundle import save_model
from stream_ids.models.fusion.building import fuse


def test_experts_share_a_topic_and_agree_with_scan(service, tmp_path):
    model = tmp_path / "fused"
    save_model(fuse((name, expert(name)) for name in ("floods", "probes", "logins")), model)
    rows = [*records(*toy_table(400, 1)), *records(*logins(200, 1)), {"failures": 3}]
    table = write_jsonl(tmp_path / "mixed.jsonl", rows)
    scanned = service.cli("scan", table, "--model", model, "--verdicts", "-").stdout.splitlines()

    service.create_flow_topic()
    service.start_worker(model=model)
    service.produce([json.dumps(row).encode() for row in rows])
    service.settle(len(rows))

    def outcomes(verdicts):
        return Counter((v["label"], v["risk"], v["action"], v["voters"]) for v in verdicts)

    found = outcomes(service.verdicts())
    assert found.total() == 600
    assert found == outcomes(map(json.loads, scanned))
    assert {label for label, *_ in found} >= {"normal", "flood", "probe", "guessing"}
    (reject,) = service.rejects()
    assert reject["detail"].endswith("needs: duration")
