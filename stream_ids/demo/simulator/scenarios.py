"""The named scenarios, alone and put together into an office network."""

from collections.abc import Callable
from itertools import count
from zlib import crc32

import numpy as np

from stream_ids.demo.simulator import attacks, clients, servers
from stream_ids.demo.simulator.actor import INSIDE, Actor
from stream_ids.flows.record import Flows, source_id

START_S = 1_750_000_000.0

_ACTS: dict[str, tuple[Callable[[Actor], None], ...]] = {
    "normal": (
        clients.workstation,
        clients.device,
        clients.discovery,
        clients.file_sharing,
        servers.busy_server,
        servers.resolver,
        servers.nat_gateway,
        servers.monitoring,
        servers.health_checks,
        servers.outage,
        servers.application,
        servers.automation,
        servers.mail_server,
        servers.backup,
        servers.one_way_feed,
        servers.crawler,
        servers.late_replies,
        servers.passive_ftp,
    ),
    "scan": (
        attacks.port_scan,
        attacks.host_sweep,
        attacks.subnet_sweep,
        attacks.slow_scan,
        attacks.udp_scan,
        attacks.ping_sweep,
        attacks.internet_probes,
        attacks.repeated_probes,
    ),
    "dos": (
        attacks.syn_flood,
        attacks.spoofed_flood,
        attacks.udp_flood,
        attacks.packet_flood,
        attacks.http_flood,
        attacks.slowloris,
    ),
    "brute_force": (attacks.ssh_guessing, attacks.login_guessing),
    "c2": (attacks.beacon, attacks.dead_controller),
}
_BY_NAME = {act.__name__: act for acts in _ACTS.values() for act in acts}

# The class of each scenario, by name.
SCENARIOS = {act.__name__: label for label, acts in _ACTS.items() for act in acts}

_OFFICE_SERVERS = (
    "busy_server",
    "resolver",
    "monitoring",
    "health_checks",
    "mail_server",
    "backup",
)
# Scenario, when it starts, and its flows in each second of the run.
_OFFICE_ATTACKS = (
    ("port_scan", 1, 2.0),
    ("ssh_guessing", 2, 1.0),
    ("dead_controller", 0, 0.5),
    ("syn_flood", 12, 5.0),
    ("host_sweep", 25, 1.5),
    ("http_flood", 60, 5.0),
    ("internet_probes", 0, 0.1),
)


def episode(
    name: str, rng: np.random.Generator, span_s: float, size: int, busy: bool = False
) -> Flows:
    """One host acting out a scenario, in order of end time. If `busy`, it is also in daily use."""
    host = Actor(rng, INSIDE + int(rng.integers(1 << 20, 1 << 24)), span_s, size)
    _act(host, name)
    flows = host.flows()
    if busy:
        lead_s = host.between(30, 20_000)
        flows.rows["start_s"] += lead_s
        user = Actor(rng, host.address, host.last_s() + lead_s, int(host.between(300, 6000)))
        user.ipv6, user.syn_bytes, user.header_bytes = host.ipv6, host.syn_bytes, host.header_bytes
        _act(user, host.pick("workstation", "workstation", "device"))
        flows = Flows.concat([flows, user.flows()])
    return _finish(flows, START_S + rng.uniform(0, 86_400), f"{name}{rng.integers(1 << 62)}")


def scenario(name: str, flows: int = 1000, seed: int = 0, start_s: float = START_S) -> Flows:
    """Exactly `flows` records of one of `SCENARIOS`, in order of end time.

    An attack has one attacker; `spoofed_flood` and `internet_probes` have one victim instead.
    """
    if name not in SCENARIOS:
        raise ValueError(f"no scenario is called {name!r}; choose from {', '.join(SCENARIOS)}")
    rng = np.random.default_rng([seed, crc32(name.encode())])
    parts: list[Flows] = []
    while (missing := flows - sum(map(len, parts))) > 0:
        host = Actor(rng, INSIDE + int(rng.integers(1 << 20, 1 << 24)), np.inf, missing)
        _act(host, name)
        parts.append(host.flows())
    return _finish(Flows.concat(parts), start_s, f"{name}{seed}")[:flows]


def simulate(
    seed: int = 0,
    seconds: float = 300,
    hosts: int = 60,
    start_s: float = START_S,
    attacks: bool = True,
) -> Flows:
    """An office of `hosts` computers and devices with its servers, in order of end time.

    Every flow ends within `seconds` of `start_s`. The first attacks begin within seconds.
    """
    rng = np.random.default_rng(seed)
    addresses = (
        INSIDE + (16 << 16) + (number // 250 << 8) + number % 250 + 2 for number in count()
    )
    cast = [("device" if number % 4 == 3 else "workstation", 0, 2.0) for number in range(hosts)]
    cast += [(name, 0, 10.0) for name in _OFFICE_SERVERS]
    parts = []
    for name, begins_s, per_s in cast + list(_OFFICE_ATTACKS if attacks else ()):
        size = int(per_s * max(seconds, 120))
        host = Actor(rng, next(addresses), seconds, size)
        if name in ("ssh_guessing", "syn_flood", "http_flood"):
            host.address = int(host.outside()[0])
        _act(host, name)
        flows = host.flows()
        if SCENARIOS[name] != "normal":
            flows.rows["start_s"] += begins_s - flows.rows["start_s"].min()
        parts.append(flows[flows.rows["start_s"] + flows.rows["duration_s"] <= seconds])
    return _finish(Flows.concat(parts), start_s, f"office{seed}-{start_s}")


def _act(host: Actor, name: str) -> None:
    host.label = SCENARIOS[name]
    _BY_NAME[name](host)


def _finish(flows: Flows, start_s: float, run: str) -> Flows:
    """Put flows on the clock and in order, and give each an id and a position."""
    flows.rows["start_s"] += start_s
    flows = flows[np.argsort(flows.rows["start_s"] + flows.rows["duration_s"], kind="stable")]
    source, numbers = source_id(run), np.arange(1, len(flows) + 1)
    flows.rows["source"], flows.rows["offset"] = source, numbers
    ids = np.strings.add(f"Sim{source >> 24:010x}-".encode(), numbers.astype("S10"))
    return Flows(flows.rows, ids, flows.columns)
