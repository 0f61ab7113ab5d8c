"""Benign traffic of people's machines and of devices."""

import numpy as np

from stream_ids.demo.simulator.actor import BROADCAST, MULTICAST, Actor
from stream_ids.flows.record import ACK, FIN, ICMP, PSH, RST, TCP


def lookups(host: Actor, times: np.ndarray, lost: np.ndarray | float = 0.005) -> None:
    resolver = host.popular(host.inside(host.pick(1, 2)), times)
    reply = host.around(140, 0.4, times) * ~host.some(lost, times)
    tries = np.where(reply > 0, host.pick(1, 1, 2), host.rng.integers(1, 5, len(times)))
    host.datagrams(
        times,
        resolver,
        53,
        host.around(68, 0.12, times),
        reply,
        tries,
        (reply == 0) * (tries - 1) * 2,
    )


def browse(host: Actor, times: np.ndarray, sites: float, lost: np.ndarray | float) -> None:
    """Web connections over TCP and QUIC, some opened ahead of need and never used."""
    peer = host.popular(host.outside(sites), times)
    down, quic = host.some(lost, times), host.some(host.pick(0, 0.05, 0.3), times)
    used = ~host.some(0.05, times)
    sent, received = host.around(1800, 1.0, times), host.around(7000, 1.8, times)
    duration = host.around(host.between(0.3, 30), 1.8, times).clip(0, 3000)
    port = np.where(host.some(host.pick(0.02, 0.15, 0.6), times), 80, 443)
    turns = host.around(4, 0.8, times)
    tcp = ~quic
    host.session(
        times[tcp], peer[tcp], port[tcp], (sent * used)[tcp], (received * used)[tcp],
        duration[tcp], turns[tcp], down[tcp],
    )  # fmt: skip
    blocked = down | host.chance(0.15)  # many firewalls drop QUIC
    size = np.where(blocked, host.pick(1228, 1278, 1378), host.around(400, 0.6, times))
    packets = np.where(blocked, host.rng.integers(1, 9, len(times)), 4 + received / 2500)
    reply = host.around(700, 0.5, times) * ~blocked
    host.datagrams(times, peer, 443, size, reply, packets, duration.clip(0, 60), where=quic)


def leftovers(host: Actor, times: np.ndarray) -> None:
    """Pieces of connections that began before the sensor looked, or that it saw only in part."""
    peer = host.popular(host.outside(host.between(1, 40)), times)
    port = host.rng.choice(
        [443, 443, 443, 80, 993, 5223, 5228, 8883, 22, 445, host.high_port()], len(times)
    )
    sent = np.ceil(host.around(2, 1.2, times)) * ~host.some(0.2, times)
    received = np.ceil(host.around(2, 1.2, times)) * host.some(0.55, times)
    data = host.some(0.5, times)
    flags = np.where(data, ACK | PSH, host.rng.choice([ACK, ACK | FIN, RST, RST | ACK], len(times)))
    reset = host.some(0.2, times)
    host.emit(
        times,
        peer,
        proto=TCP,
        dst_port=port,
        duration_s=host.around(2, 2, times).clip(0, 900) * (sent + received > 1),
        orig_packets=sent,
        orig_ip_bytes=sent * (host.header_bytes + data * host.around(60, 1, times).clip(0, 1400)),
        resp_packets=received,
        resp_ip_bytes=received
        * np.where(reset, 40, 52 + data * host.around(60, 1, times).clip(0, 1400)),
        orig_flags=flags * (sent > 0),
        resp_flags=np.where(reset, RST, ACK | PSH * data) * (received > 0),
    )


def discovery(host: Actor) -> None:
    """mDNS, SSDP, LLMNR, NetBIOS, DHCP and vendors' own announcements, and unicast answers."""
    known = [5353, 1900, 5355, 137, 138, 3702, 67, 17500, 57621, host.high_port()]
    for port in host.rng.choice(known, host.pick(1, 2, 4), replace=False):
        times = host.every(host.between(5, 1800), host.pick(0, 0.9), host.size // 6 + 1)
        packets = host.around(host.between(1, 12), host.pick(0, 0.7), times)
        size = host.around(host.between(60, 500), host.pick(0, 0.3), times)
        group = host.pick(MULTICAST, MULTICAST, BROADCAST)
        host.datagrams(
            times, group, port, size, 0, packets, (np.ceil(packets) - 1) * host.between(0.01, 5)
        )
    if host.chance(
        0.3
    ):  # a search is answered to the asker's own port, which looks like a new flow
        times = host.arrivals(host.between(0.001, 0.05), host.size // 6 + 1)
        askers = host.popular(host.inside(host.pick(1, 2, 5)), times)
        ports = host.popular(host.rng.integers(32_768, 61_000, host.pick(1, 5, 500)), times)
        host.datagrams(
            times,
            askers,
            ports,
            host.around(340, 0.1, times),
            0,
            host.pick(1, 2, 3, 6),
            host.between(0.01, 4),
        )
    if host.chance(0.4):  # port unreachable
        times = host.arrivals(host.between(0.001, 0.05), host.size // 10 + 1)
        peer = host.popular(host.outside(host.between(1, 50)), times)
        host.datagrams(
            times,
            peer,
            3,
            host.around(130, 0.5, times),
            0,
            host.around(1, 0.8, times),
            proto=ICMP,
            src_port=3,
        )


def time_sync(host: Actor) -> None:
    times = host.every(host.pick(16, 32, 64, 256, 1024), host.pick(0.01, 0.5), host.size // 3 + 1)
    servers = host.rng.choice(host.outside(host.pick(1, 4, 4, 16, 40)), len(times))
    answered = ~host.some(host.pick(0, 0, 0.05, 0.5, 1), times)
    host.datagrams(times, servers, 123, 76, 76 * answered, host.pick(1, 1, 2))


def polling(host: Actor) -> None:
    """Telemetry, update checks, mail and keep-alives: as regular as any beacon."""
    port = host.pick(443, 443, 443, 443, 80, 80, 8080, 8443, 8883, 1883, 5223, 993, 995)
    interval = host.between(45 if port in (993, 995) else 5, 1800)
    times = host.every(interval, host.pick(0, 0.02, 0.2, 0.5), host.size // 2 + 1)
    peer, spread = host.popular(host.outside(host.pick(1, 1, 3)), times), host.pick(0, 0.02, 0.3)
    sent = host.around(host.between(60, 4000), spread, times)
    received = host.around(host.between(40, 8000), spread, times)
    down = host.some(host.pick(0, 0, 0.02, 0.3), times) | host.chance(0.05)
    host.session(
        times,
        peer,
        port,
        sent,
        received,
        host.pick(0, 0, 0.5) * host.between(0.1, interval),
        host.between(1, 6),
        down,
    )


def calls(host: Actor) -> None:
    """Media streams, and the candidates that a call tries in vain while it connects."""
    times = host.arrivals(host.between(0.0003, 0.003), 10)
    duration, rate = host.around(300, 1, times), host.between(30, 600)
    port = host.pick(3478, 8801, 19305, 4500, 51820, host.high_port())
    size = host.between(100, 1200)
    host.datagrams(
        times,
        host.outside(len(times)),
        port,
        size,
        size * host.chance(0.8),
        duration * rate,
        duration,
    )
    tries = np.repeat(times, host.pick(1, 3, 6))
    peers, ports = host.popular(host.inside(4), tries), host.rng.integers(1025, 65_000, len(tries))
    host.datagrams(
        tries, peers, ports, host.between(48, 140), 0, host.between(3, 40), host.between(2, 15)
    )


def workstation(host: Actor) -> None:
    """A laptop or phone: bursts of browsing over its background chatter."""
    per_page = host.pick(2, 5, 12)
    per_s = min(host.between(0.02, 2), host.size / host.span_s) if host.span_s < np.inf else 0.5
    pages = host.arrivals(per_s / per_page, host.size / per_page)
    times = np.repeat(
        pages - pages[0] * host.rng.random(), host.rng.geometric(1 / per_page, len(pages))
    )
    times = times + host.rng.exponential(1.0, len(times))
    host.span_s = min(host.span_s, times.max() + 60)
    lost = np.full(len(times), host.pick(0.002, 0.01, 0.03, 0.1))
    if host.chance(0.2):  # the uplink fails for a while
        began = host.rng.uniform(0.1, 0.9) * times.max()
        lost[(times > began) & (times < began + host.between(20, 900))] = 1
    browse(host, times, host.between(10, 600), lost)
    if host.chance(0.75):  # else the sensor does not see the resolver
        asked = host.some(0.6, times)
        lookups(host, np.maximum(times[asked] - 0.05, 0), lost[asked])
    leftovers(
        host, host.rng.uniform(0, times.max(), int(len(times) * host.between(0.005, 0.3)) + 1)
    )
    for chatter in (discovery, time_sync, polling, polling, calls, office_services, strays):
        if host.chance(0.5):
            chatter(host)
    if host.chance(0.04):
        traceroute(host)


def office_services(host: Actor) -> None:
    """File shares, directory, printing, remote desktops and in-house applications."""
    times = host.arrivals(host.between(0.002, 0.1), host.size // 4 + 1)
    ports = np.array([445, 88, 389, 135, 22, 3389, 631, 49_667, host.high_port(), host.high_port()])
    port = host.popular(host.rng.permutation(ports), times)
    sent, received = host.around(3000, 1.3, times), host.around(5000, 1.8, times)
    peer = host.inside(3)[port % 3]
    host.session(
        times,
        peer,
        port,
        sent,
        received,
        host.around(5, 2, times),
        host.around(8, 1, times),
        host.some(0.02, times),
    )


def strays(host: Actor) -> None:
    """The odd attempt at something that is not there: a printer left at home, an old server."""
    times = host.arrivals(host.between(0.001, 0.03), host.size // 30 + 1) + 10
    known = [80, 443, 445, 22, 139, 631, 9100, 853, 5228, 7680, 8009, 161]
    ports = host.rng.choice([*known, *host.rng.integers(1025, 65_000, 8)], 6)
    which, kind = (
        host.popular(np.arange(6), times),
        host.rng.choice(3, len(times), p=[0.6, 0.3, 0.1]),
    )
    peer = host.inside(6)[which]
    host.attempt(times, peer, ports[which], host.some(0.3, times), kind == 0)
    host.datagrams(
        times,
        peer,
        ports[which],
        host.around(90, 0.7, times),
        0,
        host.pick(1, 1, 3),
        where=kind == 1,
    )
    host.pings(times, peer, host.some(0.5, times), packets=host.pick(1, 4), where=kind == 2)


def device(host: Actor) -> None:
    """A camera, speaker or plug: a few timers and nothing else."""
    host.span_s = min(host.span_s, host.size * 60)
    if host.chance(0.15):
        host.syn_bytes, host.header_bytes = 44, 40  # a microcontroller's stack
    polling(host)
    for chatter in (discovery, time_sync, polling):
        if host.chance(0.6):
            chatter(host)
    if host.chance(0.7):
        lookups(host, host.every(host.between(10, 900), 0.3), host.pick(0, 0.01, 0.1, 0.5))
    if host.chance(0.4):
        times = host.every(host.between(10, 300), 0.02)
        port = host.pick(5683, 3478, 500, host.high_port(), host.high_port())
        size = host.between(32, 300)
        host.datagrams(
            times, host.outside(), port, size, size * host.chance(0.6), host.pick(1, 1, 5)
        )
    if host.chance(0.3):
        host.pings(
            host.every(host.between(10, 300)),
            host.outside(),
            host.chance(0.85),
            packets=host.pick(1, 3, 10),
        )
    if host.chance(0.4):
        leftovers(host, host.arrivals(host.between(0.0005, 0.02)))


def file_sharing(host: Actor) -> None:
    """Peer-to-peer: many hosts on as many ports, a good part of them gone."""
    times = host.arrivals(host.between(0.2, 15))
    count = int(host.between(100, 5000))
    which = host.rng.integers(0, count, len(times))
    ports = np.where(host.rng.random(count) < 0.2, 6881, host.rng.integers(1025, 65_000, count))
    peer, port = host.outside(count)[which], ports[which]
    gone = (host.rng.random(count) < host.rng.uniform(0.15, 0.65))[which]
    udp = host.some(host.pick(0.1, 0.6, 0.9), times)
    host.datagrams(
        times,
        peer,
        port,
        host.around(130, 0.25, times),
        host.around(320, 0.3, times) * ~gone,
        where=udp,
    )
    times, peer, port, gone = times[~udp], peer[~udp], port[~udp], gone[~udp]
    sent, received = host.around(900, 2, times), host.around(3000, 3, times)
    host.session(times, peer, port, sent, received, host.around(20, 1.5, times), 4, gone)
    if host.chance(0.6):
        host.span_s = host.last_s()
        workstation(host)


def traceroute(host: Actor) -> None:
    """UDP to a run of ports on one host, answered only by the routers on the way."""
    for began in host.arrivals(0.001, 3):
        times = began + np.arange(host.pick(15, 30, 45, 90)) * host.between(0.01, 1)
        host.datagrams(times, host.outside(), 33_434 + np.arange(len(times)), host.pick(52, 60))
