"""Models and rules change under running workers, on real Kafka and Redis."""

import json
from collections import Counter

import numpy as np
import pytest
from support.load import Load
from support.parity import write_log
from support.service import Service, wait_for

from stream_ids.demo.simulator import scenario, simulate
from stream_ids.demo.zeek_json import zeek_json
from stream_ids.flows.record import Flows
from stream_ids.models.bundle import load_model, save_model
from stream_ids.models.options import TrainOptions
from stream_ids.models.training import train
from stream_ids.models.update import update
from stream_ids.pipeline.enrich import Enricher
from stream_ids.runtime.store.models import ModelRegistry


@pytest.fixture
def service(kafka, redis_url, tmp_path):
    with Service(kafka, tmp_path, redis_url=redis_url) as deployment:
        yield deployment


def relabelled(flows, label):
    return Flows(flows.rows, flows.ids, {"label": np.full(len(flows), label.encode())})


def push(service, model, name):
    save_model(model, service.folder / name)
    assert service.cli("models", "push", name).stdout.strip() == model.version
    return model.version


def test_promotion_a_corrupt_model_and_rollback_under_load_lose_no_flow(service):
    starter, extra = load_model(None), Enricher().push(scenario("backup", 300))
    columns = {name: extra.columns[name] for name in starter.inputs}
    wider = push(service, update(starter, columns, np.full(len(extra), "exfiltration")), "wider")
    corrupt = push(service, starter.with_thresholds(attack=0.6), "corrupt")
    registry = ModelRegistry(service.settings)
    registry.redis.hset(registry.key("model", corrupt), "weights", b"damaged")
    assert "cannot load" in service.cli("models", "promote", corrupt, "--force").stderr

    service.create_flow_topic()
    workers = [service.start_worker(), service.start_worker()]

    def every_worker(text, times=1):
        for worker in workers:
            worker.wait_for_log(text, times)
            scored = worker.total("verdicts")
            wait_for(lambda: worker.total("verdicts") > scored + 500, "more verdicts")  # noqa: B023

    with Load(service, rate=2000) as load:
        every_worker("Scoring partitions")
        assert service.cli("models", "promote", wider[:6]).returncode == 0
        every_worker(f"Switched to model {wider}")
        registry.redis.rpush(registry.key("model-history"), corrupt)
        every_worker(f"Keeping model {wider}")
        assert workers[0].metrics()["stream_ids_model_refused"][""] == 1
        for _ in range(2):
            assert service.cli("models", "rollback").returncode == 0
        every_worker(f"Switched to model {starter.version}")
    service.settle(load.flows)

    verdicts = service.verdicts()
    assert sorted(int(verdict["flow_id"]) for verdict in verdicts) == list(range(load.flows))
    assert {(verdict["model"], tuple(verdict["probabilities"])) for verdict in verdicts} == {
        (starter.version, starter.classes),
        (wider, (*starter.classes, "exfiltration")),
    }
    assert "no promotion" in service.cli("models", "rollback").stderr


def test_the_gate_refuses_a_worse_an_untested_and_an_incompatible_model(service, tmp_path):
    starter = load_model(None)
    holdout = write_log(tmp_path / "holdout.log", simulate(seed=9, seconds=90))
    good = push(service, starter, "good")
    jumpy = push(service, starter.with_thresholds(attack=1e-9), "jumpy")
    sizes = {"size": np.arange(100.0)}
    table = push(service, train(sizes, np.repeat(["normal", "big"], 50), TrainOptions()), "table")
    assert service.cli("models", "promote", good, "--holdout", holdout).returncode == 0

    for arguments, cause in [
        ((jumpy, "--holdout", holdout), "more false alarms"),
        ((jumpy,), "no held-out flows"),
        ((table, "--force"), "inputs that the workers do not read (size)"),
        (("absent",), "has no model 'absent'"),
    ]:
        refusal = service.cli("models", "promote", *arguments)
        assert (refusal.returncode, cause in refusal.stderr) == (1, True), refusal.stderr
    assert json.loads(service.cli("models", "show").stdout)["version"] == good
    assert service.cli("models", "promote", jumpy, "--force").returncode == 0
    assert f"{jumpy}  active" in service.cli("models", "list").stdout


def test_labelled_flows_become_a_candidate_and_a_rules_file_applies_at_once(service, tmp_path):
    rules, topic = tmp_path / "rules.toml", f"{service.settings.app_id}.labels"
    rules.write_text("")
    service.create_flow_topic()
    worker = service.start_worker(label_topic=topic, learn_every_s=3, rules_file=rules).ready()
    backups = relabelled(scenario("backup", 1000), "exfiltration")
    log = write_log(tmp_path / "labelled.log", Flows.concat([backups, scenario("workstation")]))
    assert service.cli("publish", log, flow_topics=topic).returncode == 0
    worker.wait_for_log("Candidate model")
    wait_for(lambda: list(ModelRegistry(service.settings).held_out()), "held-out flows")
    promotion = service.cli("models", "promote", "candidate")
    assert "held-out flows" in promotion.stdout and promotion.returncode == 0, promotion.stderr
    worker.wait_for_log("Switched to model")

    rules.write_text('[[rule]]\nname = "audit"\nreason = "ours"\nsrc = ["10.0.0.0/8"]\n')
    worker.wait_for_log("Applying 1 suppression rules")
    rules.write_text('[[rule]]\nname = "typo"\nreason = "ours"\nsrc = ["10.0.0.0/88"]\n')
    worker.wait_for_log("Keeping the previous rules")
    service.produce(zeek_json(backups), partition=0)
    service.settle(len(backups))
    outcomes = Counter((v["label"], v.get("suppressed_by")) for v in service.verdicts())
    assert outcomes["exfiltration", "audit"] > 500
    assert worker.total("suppressed") == sum(n for (_, rule), n in outcomes.items() if rule)
