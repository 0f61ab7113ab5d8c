import msgspec
import numpy as np
import pytest
from support.sightings import HOME, NO_RULES, flows

from stream_ids.alerts.messages import Reason
from stream_ids.alerts.reasons import _telling, explain, in_words
from stream_ids.flows.record import Flows
from stream_ids.models.training import TrainOptions, train
from stream_ids.pipeline.ranking import Ranking
from stream_ids.pipeline.score import Judged
from stream_ids.pipeline.triage import Triage


@pytest.fixture(scope="module")
def table():
    """One number decides one class, and one category the other."""
    rng = np.random.default_rng(0)
    columns = {name: rng.random(900).astype(np.float32) for name in ("noise", "rate", "hum")}
    columns["noise"][::7] = np.nan
    columns["service"] = rng.choice(
        [b"web", b"mail", b"dns", b"telnet"], 900, p=[0.4, 0.2, 0.2, 0.2]
    )
    labels = np.where(columns["rate"] > 0.8, "dos", "normal")
    labels = np.where(columns["service"] == b"telnet", "worm", labels)
    model = train(columns, labels, TrainOptions(hidden=64, novelty=False, device="cpu"))
    bare = flows(900, traits=0, start_s=np.nan)
    judged = Judged(Flows(bare.rows, bare.ids, columns), model.predict(columns), ())
    ranking = Ranking(model, 10)
    ranking.add(Triage(model, HOME, lambda: NO_RULES)(judged).evidence)
    return model, columns, {incident.label: incident for incident in ranking.finish()}


def test_the_first_reason_is_the_input_that_decides(table):
    _, _, found = table
    assert found["dos"].reasons[0].feature == "rate" and found["dos"].reasons[0].value > 0.8
    assert found["worm"].reasons[0].text == "service is telnet"


def test_samples_keep_exactly_what_the_model_read(table):
    _, columns, found = table
    for sample in found["dos"].samples + found["worm"].samples:
        row = int(sample.flow_id.split("-")[1]) - 1
        assert sample.inputs["service"].encode() == columns["service"][row]
        for name in ("noise", "rate"):
            np.testing.assert_equal(np.array(sample.inputs[name], np.float32), columns[name][row])


def test_samples_of_an_earlier_model_count_only_if_this_one_can_read_them(table):
    model, _, found = table
    old = msgspec.structs.replace(found["dos"].samples[0], model="earlier")
    assert explain(model, [old])
    for change in ({"label": "gone"}, {"inputs": {}}, {"inputs": old.inputs | {"rate": "fast"}}):
        assert explain(model, [msgspec.structs.replace(old, **change)]) == ()


def test_two_counts_of_flows_cannot_contradict_each_other():
    values = {"host.service_flows_5m": 1858.0, "host.flows_5m": 199.0, "host.ports_5m": 3.0}
    kept = _telling([Reason(name, value, "", 0.3) for name, value in values.items()])
    assert [reason.value for reason in kept] == [1858, 3]


@pytest.mark.parametrize(
    ("feature", "value", "words"),
    [
        ("host.ports_5m", 4120.0, "4,120 ports contacted within 5 minutes"),
        ("host.failed_share_5m", 0.991, "99% of flows failed within 5 minutes"),
        ("host.service_interval_s", 60.0, "60 s between visits to this service"),
        ("flow.orig_packet_bytes", 40.0, "mean size of the packets sent: 40 bytes"),
        ("flow.orig_packets_per_s", 2.5, "2.5 packets sent per second"),
        ("flow.unanswered", 1.0, "nothing came back"),
        ("sttl", 254.0, "sttl is 254"),
        ("sttl", None, "sttl is missing"),
    ],
)
def test_words(feature, value, words):
    assert in_words(feature, value) == words
