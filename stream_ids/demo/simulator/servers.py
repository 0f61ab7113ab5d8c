"""Benign traffic of servers and infrastructure: most of it resembles some attack."""

import numpy as np

from stream_ids.demo.simulator import clients
from stream_ids.demo.simulator.actor import Actor
from stream_ids.flows.record import ACK, FIN, PSH, RST, TCP


def busy_server(host: Actor) -> None:
    """Inbound: many visitors, each seen a few times. Now and then the server is down."""
    times = host.arrivals(host.between(1, 100))
    visitors = host.popular(host.outside(len(times)), times)
    port = host.pick(443, 443, 443, 80, 80, 25, 993, 22, 8443, host.high_port())
    if host.chance(0.2):
        size, port = host.around(80, 0.2, times), host.pick(53, 123, 443, host.high_port())
        host.datagrams(
            times, host.address, port, size, host.around(150, 0.5, times), src_lo=visitors
        )
        return
    used = ~host.some(0.04, times)
    sent, received = host.around(900, 1.2, times) * used, host.around(6000, 1.8, times) * used
    down = (times > times.max() * 0.7) & (port in (80, 443) and host.chance(0.4))
    duration, turns = host.around(1, 1.8, times), host.around(3, 0.8, times)
    up = ~down
    host.session(
        times[up],
        host.address,
        port,
        sent[up],
        received[up],
        duration[up],
        turns[up],
        src_lo=visitors[up],
    )
    host.attempt(times, host.address, port, False, down, host.pick(3, 4, 6), src_lo=visitors)


def resolver(host: Actor) -> None:
    """Asks thousands of name servers, or one upstream, and some never answer."""
    times = host.arrivals(host.between(1, 600))
    servers = host.outside(host.pick(1, 2, 300, 3000))
    peer = host.popular(servers, times)
    lame = np.isin(peer, servers[3:][host.some(host.between(0.01, 0.25), servers[3:])])
    lost = lame | host.some(0.01, times) | ((times > times.max() * 0.8) & host.chance(0.2))
    host.datagrams(
        times,
        peer,
        53,
        host.around(75, 0.12, times),
        host.around(220, host.pick(0.2, 0.6), times) * ~lost,
    )
    large = host.some(0.02, times)
    host.session(times[large], peer[large], 53, 60, 1800, down=lame[large])


def nat_gateway(host: Actor) -> None:
    """A whole office behind one address."""
    times = host.arrivals(host.between(3, 300))
    lost = np.full(len(times), host.between(0.005, 0.15))
    lost[(times > times.max() * 0.85) & host.chance(0.2)] = 1
    clients.browse(host, times, host.between(200, 8000), lost)
    clients.lookups(host, times[host.some(host.pick(0.01, 0.7), times)])
    clients.leftovers(host, times[host.some(0.04, times)])
    other = times[host.some(host.between(0.01, 0.2), times)]
    port = host.popular(np.append([993, 5223, 22], host.rng.integers(1025, 65_000, 200)), other)
    peer, gone = host.popular(host.outside(300), other), host.some(host.between(0.05, 0.5), other)
    host.session(
        other,
        peer,
        port,
        host.around(900, 1.5, other),
        host.around(3000, 2, other),
        host.around(10, 2, other),
        4,
        gone,
    )
    host.datagrams(
        other, peer, port, host.around(120, 0.6, other), 200 * ~gone, host.around(2, 1, other)
    )


def _rounds(host: Actor, interval_s: float, targets: int) -> tuple[np.ndarray, np.ndarray]:
    """The times and target numbers of checking every target once each interval."""
    rounds = host.every(interval_s, host.pick(0, 0.02), max(host.size / targets, 3))
    offsets = host.rng.uniform(0, host.pick(1, interval_s), targets)
    return (rounds[:, None] + offsets).ravel(), np.tile(np.arange(targets), len(rounds))


def monitoring(host: Actor) -> None:
    """Pings, SNMP, port checks and scrapes of a fleet, part of which is down."""
    peers, interval = host.inside(host.between(3, 400)), host.pick(10, 15, 30, 60, 60, 300)
    dead = host.some(host.pick(0, 0.03, 0.1, 0.25), peers)
    for check in host.rng.choice(["ping", "snmp", "port", "port", "scrape"], host.pick(1, 2, 4)):
        times, which = _rounds(host, interval, len(peers))
        peer, down = peers[which], dead[which] | host.some(0.005, times)
        if check == "ping":
            count = host.pick(1, 1, 3, 5, 20)
            host.pings(
                times, peer, ~down, host.pick(84, 60, 96), packets=count, duration_s=count - 1
            )
        elif check == "snmp":
            host.datagrams(
                times,
                peer,
                161,
                host.between(70, 150),
                host.between(80, 900) * ~down,
                host.between(1, 40),
            )
        elif check == "port":
            ports = [22, 22, 80, 443, 25, 445, 3389, 3306, 5432, 6379, host.high_port()]
            port = host.rng.choice(host.rng.choice(ports, host.pick(1, 3, 8)), len(peers))[which]
            host.session(times, peer, port, host.pick(0, 0, 25), host.pick(0, 41), down=down)
        else:
            port = host.pick(9100, 9182, 10050, 5666, 8080, 443, host.high_port())
            received = host.around(host.between(20, 90_000), 0.02, times)
            host.session(times, peer, port, host.between(20, 600), received, down=down)


def health_checks(host: Actor) -> None:
    """A load balancer or orchestrator asks the same few servers the same thing."""
    peers = host.inside(host.pick(1, 1, 2, 4, 8))
    port = host.pick(80, 443, 8080, 8080, 3000, 3306, 5432, 6379, 9200, 22, 25)
    times, which = _rounds(host, host.pick(1, 2, 5, 10, 30), len(peers))
    asks = port not in (22, 25) and host.chance(0.7)
    down = (which == 0) & (times > host.pick(0, 0.5, 2, 2) * times.max())
    received = host.between(20, 4000) if asks else host.pick(0, 41)
    host.session(times, peers[which], port, asks * host.between(20, 700), received, down=down)


def outage(host: Actor) -> None:
    """A client retries a server that is gone, which it may or may not have reached before."""
    port = host.pick(5432, 3306, 1433, 6379, 27017, 9092, 389, 443, 443, 80, 8080, 445, 25, 8883, 0)
    interval = host.between(0.15 if port else 1, 60)
    times = host.every(interval, host.pick(0, 0, 0.1, 0.5))
    style = host.pick("timer", "timer", "backoff", "demand")
    if style == "backoff":
        waits = np.minimum(interval * 2.0 ** (np.arange(len(times)) % host.pick(4, 8, 500)), 60)
        times = np.cumsum(host.around(waits, host.pick(0, 0.2), times))
    elif style == "demand":
        times = host.arrivals(1 / interval)
    began = host.pick(0, host.rng.uniform(0.05, 0.6) * times.max())
    if not port:  # an in-house service; only its past tells it from a dead controller
        port, began = host.high_port(), host.rng.uniform(0.3, 0.7) * times.max()
        times = np.append(host.rng.uniform(0, began, (times < began).sum()), times[times >= began])
    peer = host.rng.choice(host.inside(host.pick(1, 1, 1, 3)), len(times))
    sent, received = host.around(900, 1, times), host.around(4000, 1.4, times)
    host.session(
        times,
        peer,
        port,
        sent,
        received,
        host.around(0.2, 1.5, times),
        host.around(5, 0.7, times),
        times >= began,
    )
    if host.chance(0.4):
        host.span_s = times.max()
        host.pick(clients.workstation, clients.device)(host)


def application(host: Actor) -> None:
    """A proxy or application server opens a connection per request to a few back ends."""
    per_s = host.between(0.2, 400)
    times = host.arrivals(per_s)
    port = host.pick(
        80, 443, 8080, 8080, 3306, 5432, 1433, 6379, 11211, 9200, 389, host.high_port()
    )
    uniform = port in (3306, 5432, 1433, 6379, 11211, 9200, 389) or (
        per_s < 10 and port in (80, 443, 8080)
    )
    spread = host.pick(0.02, 0.2, 0.6, 1.2) if uniform else host.rng.uniform(0.9, 2)
    sent = host.around(host.between(80, 3000), spread / 2, times)
    received = host.around(host.between(100 if uniform else 3000, 40_000), spread, times)
    peer = host.rng.choice(host.inside(host.pick(1, 1, 2, 6)), len(times))
    duration, turns = host.around(host.between(0.005, 3), 1, times), host.between(1, 12)
    host.session(
        times, peer, port, sent, received, duration, turns, host.some(host.pick(0, 0.01), times)
    )


def automation(host: Actor) -> None:
    """Builds, configuration runs and cron jobs over SSH, SMB and WinRM."""
    port, style = (
        host.pick(22, 22, 22, 445, 5985, 21),
        host.pick("builds", "builds", "fleet", "cron", "cron"),
    )
    if style == "cron" and host.chance(0.5):  # a look at a mailbox, a share or a drop folder
        times, spread = host.every(host.between(50, 900), host.pick(0, 0.1)), host.pick(0, 0.1)
        sent, received = (host.around(host.between(50, 4000), spread, times) for _ in range(2))
        port = host.pick(port, 21, 23, 25, 110, 143, 445)
        host.session(
            times, host.inside(), port, sent, received, host.between(0.05, 5), host.between(2, 15)
        )
        return
    if style == "cron":
        times, peers, spread = (
            host.every(host.pick(60, 60, 120, 300, 900)),
            1,
            host.pick(0, 0.05, 0.5),
        )
    elif style == "fleet":
        times, peers, spread = host.arrivals(host.between(0.2, 10)), host.between(10, 300), 0.7
    else:
        times, peers, spread = (
            host.arrivals(host.between(0.01, 3)),
            host.pick(1, 1, 3),
            host.rng.uniform(0.7, 2),
        )
    sent = 2500 + host.around(host.between(600, 30_000), spread, times)
    received = 2500 + host.around(
        host.between(600 if style == "cron" else 5000, 500_000), spread, times
    )
    peer, duration = (
        host.rng.choice(host.inside(peers), len(times)),
        host.around(host.between(0.3, 20), 1, times),
    )
    host.session(
        times,
        peer,
        port,
        sent,
        received,
        duration,
        host.around(15, spread / 2, times),
        host.some(0.01, times),
    )


def mail_server(host: Actor) -> None:
    """Delivers to one relay or to many exchangers, some of them unreachable."""
    times = host.arrivals(host.between(0.02, 8))
    servers = host.outside(host.pick(1, 50, 1000))
    peer = host.popular(servers, times)
    down = np.isin(peer, servers[2:][host.some(host.between(0.02, 0.25), servers[2:])])
    sent, received = (
        1500 + host.around(12_000, 1.4, times),
        host.around(host.pick(500, 5000), 0.2, times),
    )
    host.session(
        times, peer, host.pick(25, 25, 587), sent, received, host.around(1.5, 1, times), 8, down
    )
    if host.chance(0.6):
        clients.lookups(host, times)


def backup(host: Actor) -> None:
    """Bulk transfers, at line rate, on a schedule or in parts."""
    times = host.every(host.between(1, 3600), host.pick(0, 0.5), 300)
    volume = host.around(host.between(2e6, 5e9), host.pick(0.01, 1), times)
    sent, received = host.pick((volume, 4000), (4000, volume))
    port = host.pick(22, 443, 445, 873, 2049, 9000, host.high_port())
    host.session(times, host.inside(), port, sent, received, volume / host.between(1e6, 5e8), 10)


def one_way_feed(host: Actor) -> None:
    """Logs, metrics, flow export and video: UDP that is never answered."""
    port = host.pick(514, 514, 8125, 2055, 6343, 162, 12201, 5004, 4789, host.high_port())
    peer = host.inside()
    if host.chance(0.5):
        times = host.pick(host.every(host.between(1, 300)), host.arrivals(host.between(0.01, 10)))
        host.datagrams(
            times, peer, port, host.around(host.between(70, 900), host.pick(0, 0.4), times)
        )
    else:
        duration = host.pick(10, 60, 300, 1800)
        times = host.every(duration, 0.02, 200)
        packets = host.around(duration * host.between(0.2, 900), 0.2, times)
        host.datagrams(times, peer, port, host.between(100, 1400), 0, packets, duration)
    if host.chance(0.5):
        host.span_s = times.max()
        clients.device(host)


def crawler(host: Actor) -> None:
    """Fetches from many sites, or a package manager from one, as fast as it can."""
    times = host.arrivals(host.between(0.5, 40))
    clients.browse(host, times, host.pick(1, 3, 1000, 20_000), host.between(0.002, 0.2))
    if host.chance(0.5):
        clients.lookups(host, times)


def late_replies(host: Actor) -> None:
    """Answers that the sensor takes for new flows, to the ports of one client or of many.

    They follow a multicast search, or come after the sensor has forgotten the request.
    """
    times = host.arrivals(host.between(0.003, 5))
    peer = host.popular(host.inside(host.pick(1, 2, 5, 50, 500)), times)
    port = host.popular(host.rng.integers(32_768, 65_535, host.pick(3, 30, 5000)), times)
    packets = np.ceil(host.around(host.pick(0.9, 0.9, 3, 20), host.pick(0, 0.5), times))
    duration = (packets > 1) * host.around(host.between(0.001, 20), 1, times)
    if host.chance(0.65):
        size = host.around(host.between(76, 1200), host.pick(0, 0.3), times)
        host.datagrams(times, peer, port, size, 0, packets, duration)
    else:
        flags = host.pick(FIN | ACK, RST | ACK, RST, ACK, PSH | ACK)
        size = host.header_bytes + bool(flags & PSH) * host.between(24, 600)
        host.emit(
            times,
            peer,
            proto=TCP,
            dst_port=port,
            duration_s=duration,
            orig_packets=packets,
            orig_ip_bytes=packets * size,
            orig_flags=flags,
        )


def passive_ftp(host: Actor) -> None:
    """A new port on the same server for every file."""
    times, server = host.arrivals(host.between(0.05, 20)), host.outside()
    ports = host.rng.integers(host.pick(1025, 50_000), 65_535, len(times))
    volume = host.around(host.between(2000, 1e6), 1.5, times)
    sent, received = host.pick((volume, 0), (0, volume))
    host.session(times, server, ports, sent, received, volume / 1e7)
    logins = times[:: host.pick(5, 100, 1000)]
    host.session(
        logins,
        server,
        21,
        host.around(400, 1, logins),
        host.around(1200, 1, logins),
        20,
        host.around(20, 1, logins),
    )
