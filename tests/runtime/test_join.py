import numpy as np

from stream_ids.demo.simulator import scenario
from stream_ids.models.bundle import load_model
from stream_ids.pipeline.enrich import Enricher
from stream_ids.pipeline.score import detect, score
from stream_ids.runtime import blocks
from stream_ids.runtime.join import Join, Pending


def test_blocks_fit_in_a_message_and_are_judged_once_all_their_scores_are_in(monkeypatch):
    monkeypatch.setattr(blocks, "MAX_FEATURE_BYTES", 10_000)
    model, flows = load_model(None), Enricher().push(scenario("port_scan", 300))
    join, parts = Join(), list(Pending.split(model, flows))
    assert max(part.x.nbytes for part in parts) <= 10_000
    for part in parts:
        join.expect(part)
    for detector in reversed(model.detectors):
        for part in parts:
            assert part.judged is None
            scores = blocks.Array.of(detect(detector, part.x)[0])
            for _ in range(2):  # as after a resend
                join.add(blocks.Scores(part.block_id, detector.name, scores))
    labels = np.concatenate([part.judged.decision.labels for part in parts])
    expected = score(model, flows, model.encode(flows.columns)).decision.labels
    assert labels.tolist() == expected.tolist()
