"""The flow records that attacks leave, after the habits of common tools."""

import numpy as np
from numpy.typing import ArrayLike

from stream_ids.demo.simulator.actor import INSIDE, OUTSIDE, OUTSIDE_HOSTS, Actor
from stream_ids.flows.record import ACK, FIN, PSH, RST, SYN, TCP

URG = 32
WANTED_TCP = (22, 23, 23, 80, 443, 445, 445, 3389, 8080, 1433, 3306, 5432, 5900, 6379, 25, 5555, 81)
WANTED_UDP = (53, 123, 161, 1900, 5060, 5060, 137, 389, 11211, 500, 443, 69)


def _raw_probes(
    host: Actor,
    times: np.ndarray,
    peer: ArrayLike,
    port: ArrayLike,
    closed: float,
    open_: float,
    flags: int = SYN,
) -> None:
    """Crafted packets: masscan and ZMap send 40 bytes, nmap 44. An open port is sent a reset."""
    size = host.pick(40, 40, 44, 44, 52, 60) if flags == SYN else 40
    opened = host.some(open_ * (flags == SYN), times)
    refused = host.some(closed, times) & ~opened
    packets = np.where(opened, 2, np.where(refused, 1, host.pick(1, 1, 1, 2)))
    host.emit(
        times,
        peer,
        proto=TCP,
        dst_port=port,
        src_port=host.pick(host.high_port(), host.high_port(), 53, 80),
        duration_s=np.where(opened | refused, host.rtt_s, (packets - 1) * host.pick(0.1, 1.0)),
        orig_packets=packets,
        orig_ip_bytes=np.where(opened, size + 40, size * packets),
        resp_packets=1 * (opened | refused),
        resp_ip_bytes=44 * opened + 40 * refused,
        orig_flags=flags | RST * opened,
        resp_flags=(SYN | ACK) * opened | (RST | ACK) * refused,
    )


def _tcp_scan(host: Actor, times: np.ndarray, peer: np.ndarray, port: np.ndarray) -> None:
    closed, open_ = host.pick(0, 0, 0.1, 0.5, 1, 1), host.pick(0, 0.003, 0.02, 0.15)
    if host.chance(0.6):
        flags = host.pick(*[SYN] * 12, FIN, 0, FIN | PSH | URG, ACK)
        _raw_probes(host, times, peer, port, closed, open_, flags)
        return
    opened = host.some(open_, times)
    host.attempt(times, peer, port, host.some(closed, times), ~opened, host.pick(1, 1, 2, 3))
    host.session(times[opened], peer[opened], port[opened], 0, host.pick(0, 0, 40))


def _scan_times(host: Actor, slowest_per_s: float = 0.1) -> np.ndarray:
    return host.every(1 / host.between(slowest_per_s, 3000), host.pick(0.05, 0.9))


def _range(host: Actor, count: int) -> np.ndarray:
    if host.chance(0.3):
        return host.outside(count)
    return INSIDE + (int(host.rng.integers(1 << 12)) << 8) + 1 + np.arange(count)


def _ports(host: Actor, count: int) -> np.ndarray:
    highest = max(host.pick(1024, 10_000, 65_535), min(count, 65_535))
    ports = host.rng.permutation(highest) if host.chance(0.7) else np.arange(highest)
    return np.resize(np.append(np.unique(WANTED_TCP)[: host.pick(0, 20)], ports + 1), count)


def port_scan(host: Actor) -> None:
    """Many ports on one host or a few."""
    times = _scan_times(host)
    peer = np.resize(host.inside(host.pick(1, 1, 1, 4)), len(times))
    _tcp_scan(host, times, peer, _ports(host, len(times)))


def host_sweep(host: Actor) -> None:
    """One port or a few on many hosts, as worms and inventory tools do."""
    times = _scan_times(host)
    ports = host.rng.choice(
        [*WANTED_TCP, *host.rng.integers(1, 65_535, 5)], host.pick(1, 1, 1, 2, 5, 15)
    )
    peer = np.repeat(_range(host, len(times) // len(ports) + 1), len(ports))[: len(times)]
    _tcp_scan(host, times, peer, np.resize(ports, len(times)))


def subnet_sweep(host: Actor) -> None:
    """A program without privileges looks for one service on the nearby networks."""
    times = host.every(1 / host.between(0.3, 100), host.pick(0.05, 0.9))
    peer, port = _range(host, len(times)), host.pick(445, 445, 22, 3389, 23, 135, 5985, 80, 1433)
    opened = host.some(host.pick(0, 0.03, 0.15), times)
    host.attempt(times, peer, port, host.some(host.pick(0, 0, 0.2), times), ~opened)
    host.session(times[opened], peer[opened], port, 0, 0)


def slow_scan(host: Actor) -> None:
    """A probe every few seconds to every few minutes."""
    times = host.every(host.between(5, 400), host.pick(0.05, 0.9))
    count = len(times)
    if host.chance(0.6):
        _tcp_scan(host, times, np.resize(host.inside(), count), _ports(host, count))
    else:
        _tcp_scan(host, times, _range(host, count), np.full(count, host.pick(*WANTED_TCP)))


def udp_scan(host: Actor) -> None:
    times = _scan_times(host)
    if host.chance(0.5):
        peer, port, size = host.inside(), _ports(host, len(times)), host.pick(28, 28, 29, 40, 68)
    else:
        peer, size = _range(host, len(times)), host.between(29, 450)
        port = host.pick(*WANTED_UDP, host.high_port(), host.high_port())
    packets = host.pick(1, 1, 2)
    host.datagrams(
        times, peer, port, size, 150 * host.some(host.pick(0, 0.02), times), packets, packets - 1
    )


def ping_sweep(host: Actor) -> None:
    times = _scan_times(host)
    answered = host.some(host.pick(0, 0.05, 0.15, 0.35), times)
    host.pings(
        times,
        _range(host, len(times)),
        answered,
        host.pick(28, 28, 32, 40, 60, 84),
        packets=host.pick(1, 1, 2),
    )


def internet_probes(host: Actor) -> None:
    """What any public address receives all day: strangers who each try a port or a few."""
    target, size = host.address, host.size
    while size > 0:
        count = min(int(host.pick(1, 1, host.between(1, 6), host.between(1, 150))), size)
        size -= count
        host.address = int(host.outside()[0])
        times = host.rng.uniform(0, min(host.span_s, 86_400), count)
        kind = host.pick(*["tcp"] * 7, "udp", "udp", "ping")
        wanted = WANTED_TCP if kind == "tcp" else WANTED_UDP
        port = np.where(
            host.some(0.5, times),
            host.rng.choice(wanted, count),
            host.rng.integers(1, 65_535, count),
        )
        port = host.pick(port, port, port[0])
        if kind == "tcp" and host.chance(0.12):  # through the operating system, giving up early
            host.attempt(times, target, port, host.chance(0.2), tries=host.pick(1, 1, 2))
        elif kind == "tcp":
            _raw_probes(host, times, target, port, host.pick(0, 0, 1), host.pick(0, 0, 0.2))
        elif kind == "udp":
            host.datagrams(times, target, port, host.between(29, 450))
        else:
            host.pings(times, target, False, host.pick(28, 32, 36, 40, 84))
    host.address = target


def repeated_probes(host: Actor) -> None:
    """One stranger knocks on one port for hours, with no rhythm: too slow for a flood."""
    times = host.arrivals(host.between(0.002, 3))
    target, port = host.inside(), host.pick(*WANTED_TCP, 443, 443, 80)
    size = host.pick(40, 40, 44, 44, 52, 60)
    # Probes that reuse a source port merge into one flow.
    packets = host.rng.geometric(host.pick(1, 1, 0.5, 0.25) if size < 52 else 0.45, len(times))
    duration = (packets - 1) * host.pick(0.01, 0.3, 1.5)
    host.emit(
        times,
        target,
        proto=TCP,
        dst_port=port,
        duration_s=duration,
        orig_packets=packets,
        orig_ip_bytes=packets * size,
        orig_flags=SYN,
    )


def syn_flood(host: Actor) -> None:
    times = host.arrivals(host.between(40, 20_000))
    port = host.pick(80, 80, 443, 443, 22, 53, 25, 3306, host.high_port())
    closed, open_ = host.pick((0, 0), (0, 0), (1, 0), (0, 1), (0, 0.3))
    _raw_probes(host, times, host.inside(), port, closed, open_, host.pick(SYN, SYN, SYN, SYN, ACK))


def spoofed_flood(host: Actor) -> None:
    """A SYN flood with a forged source on every packet."""
    times = host.arrivals(host.between(500, 20_000))
    sources = OUTSIDE + np.resize(host.rng.permutation(OUTSIDE_HOSTS), len(times))
    port = host.pick(80, 443)
    host.emit(
        times,
        host.address,
        proto=TCP,
        dst_port=port,
        src_lo=sources,
        orig_packets=1,
        orig_ip_bytes=40,
        orig_flags=SYN,
    )


def udp_flood(host: Actor) -> None:
    """A new source port for each packet or few, so a flow for each."""
    times = host.arrivals(host.between(40, 20_000))
    port = host.pick(53, 80, 123, 443, host.high_port(), host.high_port())
    size = host.around(host.pick(28, 60, 540, 1052, 1428), host.pick(0, 0, 0.3), times)
    if size.mean() > 400 and host.chance(0.4):
        port = host.rng.integers(1, 65_535, len(times))
    packets = host.around(host.pick(1, 1, 5, 100), host.pick(0, 0.5), times)
    host.datagrams(
        times, host.inside(), port, size, 0, packets, (packets > 1) * host.between(0.01, 10)
    )


def packet_flood(host: Actor) -> None:
    """A few flows of very many packets: UDP, ICMP or SYNs from fixed ports."""
    duration = host.between(3, 120)
    times = host.every(duration / host.pick(1, 1, 10), 0.1)
    packets = host.around(duration * host.between(4000, 300_000), 0.2, times)
    peer, port, kind = (
        host.inside(),
        host.pick(80, 443, 53, host.high_port()),
        host.pick("udp", "udp", "ping", "syn"),
    )
    if kind == "udp":
        host.datagrams(times, peer, port, host.between(28, 1500), 0, packets, duration)
    elif kind == "ping":
        host.pings(
            times,
            peer,
            host.chance(0.4),
            host.pick(28, 84, 1028, 1500),
            packets=packets / 8,
            duration_s=duration,
        )
    else:
        packets = np.ceil(packets)
        host.emit(
            times,
            peer,
            proto=TCP,
            dst_port=port,
            duration_s=duration,
            orig_packets=packets,
            orig_ip_bytes=packets * 40,
            orig_flags=SYN,
        )


def http_flood(host: Actor) -> None:
    times = host.arrivals(host.between(40, 3000))
    port, spread = host.pick(80, 80, 443, 8080), host.pick(0, 0.03, 0.1, 0.25)
    sent = host.around(host.between(60, 900), spread, times)
    received = host.around(host.between(150, 30_000), spread, times) * host.chance(0.9)
    down = host.some(host.pick(0, 0, 0.1, 0.5), times)
    host.session(
        times,
        host.inside(),
        port,
        sent,
        received,
        host.around(host.between(0.01, 3), 0.7, times),
        host.pick(1, 3),
        down,
    )


def slowloris(host: Actor) -> None:
    """Hundreds of connections, each kept open by a header line now and then."""
    sockets, held_s = int(host.between(150, 1500)), host.between(20, 600)
    waves = host.every(held_s, 0.05, host.size / sockets + 1)
    times = np.repeat(waves, sockets)[: host.size]
    times = times + host.rng.uniform(0, host.between(1, held_s), len(times))
    duration = host.around(held_s, host.pick(0.01, 0.3), times)
    lines = duration / host.pick(5, 10, 15) + 1
    sent = host.between(100, 350) + lines * host.between(8, 30)
    host.session(
        times,
        host.inside(),
        host.pick(80, 80, 443, 8080),
        sent,
        host.pick(0, 0, 1) * host.between(100, 500),
        duration,
        lines,
    )


def _guess(host: Actor, port: int, sent: float, received: float, turns: float) -> None:
    """Parallel tasks that each connect, try a few passwords and are dropped."""
    per_s, spread = host.between(0.03, 25), host.pick(0.003, 0.02, 0.08, 0.15)
    times = host.pick(host.arrivals(per_s), host.every(1 / per_s, host.pick(0.05, 0.5)))
    if host.chance(0.3):
        tasks = host.pick(4, 16)
        times = np.repeat(times[::tasks], tasks)[: len(times)] + host.rng.uniform(
            0, 0.3, len(times)
        )
    peer = host.rng.choice(host.inside(host.pick(1, 1, 1, 1, 3, 8)), len(times))
    host.session(
        times, peer, port, host.around(sent, spread, times), host.around(received, spread, times),
        host.around(host.between(0.1, 20), 0.3, times), host.around(turns, spread, times),
        host.some(host.pick(0, 0, 0.1), times),
    )  # fmt: skip


def ssh_guessing(host: Actor) -> None:
    port = host.pick(22, 22, 22, 2222)
    _guess(host, port, host.between(500, 3200), host.between(900, 4500), host.between(4, 16))


def login_guessing(host: Actor) -> None:
    """FTP, telnet, VNC and mail in the clear; RDP, SMB and mail under TLS."""
    if host.chance(0.5):
        port = host.pick(21, 21, 23, 23, 5900, 110, 143, 25)
        _guess(host, port, host.between(25, 400), host.between(60, 900), host.between(2, 14))
    else:
        port = host.pick(3389, 3389, 445, 445, 993, 587)
        _guess(host, port, host.between(400, 2500), host.between(400, 4500), host.between(3, 9))


def _controller_port(host: Actor) -> int:
    return int(host.pick(4444, 6667, 1337, 5552, 1604, host.high_port(), host.high_port()))


def beacon(host: Actor) -> None:
    """An implant checks in on a timer, with jitter, and now and then is given a task."""
    interval = host.between(4, 900)
    times = host.every(interval, host.pick(0, 0.02, 0.1, 0.2, 0.35, 0.5))
    spread, task = host.pick(0, 0.02, 0.1, 0.25), 1 + 20 * host.some(host.pick(0, 0.03), times)
    sent = host.around(host.between(20, 2000), spread, times)
    received = host.around(host.between(10, 4000), spread, times) * task
    down = host.some(host.pick(0, 0, 0.05, 0.6), times)
    host.session(
        times,
        host.outside(),
        _controller_port(host),
        sent,
        received,
        host.between(0.01, 4),
        host.between(1, 5),
        down,
    )


def dead_controller(host: Actor) -> None:
    """An implant keeps calling a controller that has been taken down."""
    times = host.every(host.between(2, 300), host.pick(0, 0.02, 0.2, 0.4))
    burst = host.pick(1, 1, 2, 3)  # a sensor may log each retransmission as a flow
    times = (times[:, None] + np.arange(burst) * host.pick(0.5, 0.5, 3)).ravel()[: host.size]
    host.attempt(times, host.outside(), _controller_port(host), host.chance(0.4))
