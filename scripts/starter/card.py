"""The tables of docs/model-card.md. No figure comes from a model that saw the capture."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from _markdown import table

from starter import recipe
from starter.examples import (
    EXPORTERS,
    Examples,
    described,
    read_capture,
    simulated_episode,
    with_attack_ports,
)
from stream_ids.demo.simulator import SCENARIOS, exporters
from stream_ids.flows.outcome import LABEL
from stream_ids.flows.record import ACK, HAS_FLAGS, RST, SYN, TCP, Flows
from stream_ids.models.model import Model

NEVER_TRAINED_ON = ("iot23-benign-devices", "botnet-4", "iot23-mixed-sample")
HOSTS_PER_SCENARIO = 100
HEADER = ("Benign flows", "Flagged", "Malicious flows", "Detected")


def _predicted(model: Model, examples: Examples) -> np.ndarray:
    return np.array(model.labels, "S")[model.predict(examples.columns).labels]


def _tally(labels: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """Benign flows, those flagged, malicious flows, those flagged."""
    benign, malicious = labels == b"normal", ~np.isin(labels, [b"", b"normal"])
    return np.array([rows.sum() for kind in (benign, malicious) for rows in (kind, kind & flagged)])


def _judge(model: Model, flows: Flows) -> np.ndarray:
    examples = described(flows)
    return _tally(examples.labels, _predicted(model, examples) != b"normal")


def _tcp_and_s0(flows: Flows) -> np.ndarray:
    rows = flows.rows
    tcp = (rows["proto"] == TCP) & (rows["traits"] & HAS_FLAGS != 0)
    lone_syn = (rows["orig_flags"] & (SYN | RST) == SYN) & (rows["resp_flags"] & (ACK | RST) == 0)
    return _tally(flows.columns[LABEL], tcp & lone_syn & (rows["resp_packets"] == 0))


def _percent(part: float, whole: float = 1) -> str:
    return f"{part / whole:.2%}" if whole else "-"


def _cells(tally: np.ndarray) -> list[str]:
    benign, alarms, malicious, detected = tally
    return [
        f"{benign:,}",
        _percent(alarms, benign),
        f"{malicious:,}",
        _percent(detected, malicious),
    ]


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return f"### {title}\n\n{table(header, rows)}\n"


def _days_table(title: str, days: dict[str, Flows], models: dict[str, Model]) -> str:
    tallies = {
        name: np.array([_judge(models[name], f) for f in (flows, with_attack_ports(flows, 443))])
        for name, flows in days.items()
    }
    tallies["pooled"] = np.sum(list(tallies.values()), axis=0)
    rows = ([name, *_cells(plain), _cells(moved)[3]] for name, (plain, moved) in tallies.items())
    return _table(title, ("Capture", *HEADER, "Detected on port 443"), rows)


def real_tables(data: Path, starter: Model, seed: int) -> Iterator[str]:
    def read(name: str) -> Flows:
        return read_capture(recipe.capture_path(data, name))

    days = {name: read(name) for name in recipe.NORMAL_DAYS}
    left_out: dict[str, Model] = {
        name: recipe.build(data, [name], seed) for name in recipe.CAPTURES
    }
    yield _days_table("Each day left out in turn", days, left_out)
    no_days = recipe.build(data, recipe.NORMAL_DAYS, seed)
    yield _days_table("All three days left out", days, dict.fromkeys(days, no_days))

    rule = {name: _tcp_and_s0(flows) for name, flows in days.items()}
    rule["pooled"] = np.sum(list(rule.values()), axis=0)
    rows = [[name, *_cells(tally)] for name, tally in rule.items()]
    yield _table('The rule "TCP and S0"', ("Capture", *HEADER), rows)

    others = {name: model for name, model in left_out.items() if name not in days}
    others |= dict.fromkeys(NEVER_TRAINED_ON, starter)
    rows, by_class = [], []
    for name, model in others.items():
        examples = described(read(name))
        predicted = _predicted(model, examples)
        rows.append([name, *_cells(_tally(examples.labels, predicted != b"normal"))])
        for label in sorted(set(examples.labels) & {b"scan", b"dos", b"c2"}):
            given = predicted[examples.labels == label]
            shares = (_percent(np.mean(kind)) for kind in (given != b"normal", given == label))
            by_class.append([name, label.decode(), f"{len(given):,}", *shares])
    yield _table("Every other capture left out", ("Capture", *HEADER), rows)
    header = ("Capture", "Class", "Flows", "Detected", "As that class")
    yield _table("Their attacks, by class", header, by_class)


def _simulated_shares(
    model: Model, name: str, exporter: exporters.Exporter, hosts: int, rng: np.random.Generator
) -> np.ndarray:
    """For each host, the share of its scenario's own flows that were flagged."""
    shares = []
    for _ in range(hosts):
        if examples := simulated_episode(name, rng, exporter):
            own = examples.take(examples.labels == SCENARIOS[name].encode())
            if len(own.labels):
                shares.append(np.mean(_predicted(model, own) != b"normal"))
    return np.array(shares)


def simulated_tables(starter: Model, seed: int) -> Iterator[str]:
    rng = np.random.default_rng([seed, 2])  # training draws from [seed, 0]
    rows = []
    for name, label in SCENARIOS.items():
        shares = _simulated_shares(starter, name, exporters.faithful, HOSTS_PER_SCENARIO, rng)
        rows.append([f"`{name}`", label, _percent(shares.mean()), f"{np.mean(shares > 0.05):.0%}"])
    header = ("Scenario", "Class", "Flows flagged", "Hosts with over 5% flagged")
    yield _table("By scenario", header, rows)

    rows = []
    for exporter in EXPORTERS:
        by_class: dict[str, list[float]] = {}
        for name, label in SCENARIOS.items():
            shares = _simulated_shares(starter, name, exporter, HOSTS_PER_SCENARIO // 5, rng)
            by_class.setdefault(label, []).extend(shares)
        rows.append(
            [f"`{exporter.__name__}`", *(_percent(np.array(v).mean()) for v in by_class.values())]
        )
    yield _table("Flows flagged, by exporter", ("Exporter", *by_class), rows)
