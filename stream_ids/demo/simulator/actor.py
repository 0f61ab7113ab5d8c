"""One simulated host, and the shapes of flow that it can leave behind.

Nothing here touches a network: the result is flow records. Addresses are IPv4 numbers until
`Actor.flows` gives an IPv6 host its own.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stream_ids.flows.outcome import LABEL
from stream_ids.flows.record import (
    ACK,
    FIN,
    HAS_ADDRESSES,
    HAS_FLAGS,
    ICMP,
    ICMP6,
    IPV4_MAPPED,
    PSH,
    RST,
    SYN,
    TCP,
    UDP,
    Flows,
    blank_rows,
    join_rows,
)

INSIDE = 10 << 24  # 10.0.0.0/8, private
OUTSIDE, OUTSIDE_HOSTS = 198 << 24 | 18 << 16, 1 << 17  # 198.18.0.0/15, for benchmarks
MULTICAST, BROADCAST = 239 << 24 | 0xFFFFFA, 0xFFFF_FFFF
SEGMENT_BYTES = 1400
ECHO = 8

# SYN and plain header sizes of Windows, Linux, macOS and older systems, and how common they are.
STACKS = ((52, 40), (60, 52), (64, 52), (48, 40))
STACK_SHARES = (0.32, 0.45, 0.2, 0.03)


class Actor:
    """Acts for up to `span_s` seconds from time 0. No one activity makes over `size` flows."""

    def __init__(self, rng: np.random.Generator, address: int, span_s: float, size: int) -> None:
        self.rng, self.address, self.span_s, self.size = rng, address, span_s, size
        self.label = "normal"
        self.ipv6 = self.chance(0.1)
        self.syn_bytes, self.header_bytes = STACKS[rng.choice(len(STACKS), p=STACK_SHARES)]
        self.rtt_s = self.between(0.0005, 0.15)
        self._parts: list[tuple[np.ndarray, str]] = []

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def some(self, probability: ArrayLike, times: np.ndarray) -> np.ndarray:
        return self.rng.random(len(times)) < np.asarray(probability)

    def pick(self, *options: Any) -> Any:
        return options[self.rng.integers(len(options))]

    def between(self, low: float, high: float, count: int | None = None) -> Any:
        """Log-uniform: every order of magnitude is as likely."""
        return np.exp(self.rng.uniform(np.log(low), np.log(high), count))

    def around(self, median: ArrayLike, spread: float, times: np.ndarray) -> np.ndarray:
        return np.asarray(median) * self.rng.lognormal(0, spread, len(times))

    def popular(self, choices: np.ndarray, times: np.ndarray) -> np.ndarray:
        """One of `choices` for each time, the first ones most often."""
        return choices[self.between(1, len(choices) + 1, len(times)).astype(int) - 1]

    def inside(self, count: float = 1) -> np.ndarray:
        hosts = self.rng.integers(0, 1 << 12, int(count)) << 8
        return INSIDE + hosts + self.rng.integers(1, 255, int(count))

    def outside(self, count: float = 1) -> np.ndarray:
        hosts = self.rng.integers(0, OUTSIDE_HOSTS >> 8, int(count)) << 8
        return OUTSIDE + hosts + self.rng.integers(1, 255, int(count))

    def high_port(self) -> int:
        return int(self.rng.integers(1025, 65_000))

    def every(self, interval_s: float, jitter: float = 0.0, most: float = np.inf) -> np.ndarray:
        """Times on a timer whose waits vary by up to `jitter` of themselves."""
        count = int(max(min(self.span_s / interval_s, self.size, most), 1))
        waits = interval_s * (1 + jitter * self.rng.uniform(-1, 1, count))
        return np.cumsum(waits) - waits[0] + self.rng.uniform(0, min(interval_s, 5))

    def arrivals(self, per_s: float, most: float = np.inf) -> np.ndarray:
        """Times of independent events."""
        count = int(max(min(self.span_s * per_s, self.size, most), 1))
        return np.cumsum(self.rng.exponential(1 / per_s, count))

    def last_s(self) -> float:
        return max((float(rows["start_s"].max()) for rows, _ in self._parts), default=0.0)

    def emit(
        self, times: np.ndarray, peer: ArrayLike, where: ArrayLike = True, **fields: Any
    ) -> None:
        """Add the flows for which `where` holds. Fields are `FLOW`'s; no reply by default."""
        rows = blank_rows(len(times))
        rows["start_s"], rows["src_lo"], rows["dst_lo"] = times, self.address, peer
        rows["src_port"] = self.rng.integers(32_768, 61_000, len(times))
        for name, value in {
            "duration_s": 0,
            "resp_packets": 0,
            "resp_ip_bytes": 0,
            **fields,
        }.items():
            rows[name] = np.rint(value) if name.endswith(("packets", "bytes")) else value
        rows = rows[np.broadcast_to(np.asarray(where), len(rows))]
        if len(rows):
            self._parts.append((rows, self.label))

    def session(
        self,
        times: np.ndarray,
        peer: ArrayLike,
        port: ArrayLike,
        sent: ArrayLike,
        received: ArrayLike,
        duration_s: ArrayLike = 0.0,
        turns: ArrayLike = 1,
        down: ArrayLike = False,
        **fields: Any,
    ) -> None:
        """TCP connections that carry payloads in `turns` exchanges, and fail where `down`."""
        turns = np.ceil(turns)
        out = np.maximum(np.ceil(np.divide(sent, SEGMENT_BYTES)), turns * np.greater(sent, 0))
        back = np.maximum(
            np.ceil(np.divide(received, SEGMENT_BYTES)), turns * np.greater(received, 0)
        )
        acks, reset = self.rng.uniform(0.15, 0.8), self.some(self.pick(0, 0, 0.2, 1), times)
        orig = np.ceil(out + acks * back) + 4 - reset
        resp = np.ceil(back + acks * out) + self.pick(2, 3) - reset
        options = self.syn_bytes - self.header_bytes
        self.emit(
            times,
            peer,
            np.logical_not(down),
            proto=TCP,
            dst_port=port,
            duration_s=self.around(self.rtt_s, 0.3, times) * (turns + 2) + duration_s,
            orig_packets=orig,
            orig_ip_bytes=orig * self.header_bytes + options + sent,
            resp_packets=resp,
            resp_ip_bytes=resp * self.header_bytes + options + received,
            orig_flags=SYN | ACK | PSH * np.greater(sent, 0) | np.where(reset, RST, FIN),
            resp_flags=SYN | ACK | PSH * np.greater(received, 0) | FIN * ~reset,
            **fields,
        )
        if np.any(down):
            self.attempt(times, peer, port, self.chance(0.4), down, **fields)

    def attempt(
        self,
        times: np.ndarray,
        peer: ArrayLike,
        port: ArrayLike,
        refused: ArrayLike,
        where: ArrayLike = True,
        tries: int | None = None,
        **fields: Any,
    ) -> None:
        """Connections that the operating system tries to open, and that are refused or dropped."""
        tries = tries or self.pick(1, 2, 2, 3, 3, 3, 4, 5, 7)
        dropped = np.maximum(tries - self.some(self.pick(0, 0.3), times) * self.pick(1, 2, 6), 1)
        packets = np.where(refused, self.pick(1, 1, 1, 3), dropped)
        resets = packets * np.asarray(refused)
        waits = np.where(refused, (packets - 1) * 0.5 + self.rtt_s, 2.0 ** (packets - 1) - 1)
        self.emit(
            times,
            peer,
            where,
            proto=TCP,
            dst_port=port,
            duration_s=waits * self.pick(1.01, 1.01, 3),
            orig_packets=packets,
            orig_ip_bytes=packets * self.syn_bytes,
            resp_packets=resets,
            resp_ip_bytes=resets * 40,
            orig_flags=SYN,
            resp_flags=np.where(refused, RST | ACK, 0),
            **fields,
        )

    def datagrams(
        self,
        times: np.ndarray,
        peer: ArrayLike,
        port: ArrayLike,
        size: ArrayLike,
        reply_size: ArrayLike = 0,
        packets: ArrayLike = 1,
        duration_s: ArrayLike = 0.0,
        **fields: Any,
    ) -> None:
        """UDP packets of `size` IP bytes, each answered where `reply_size` is not 0."""
        packets = np.ceil(packets)
        replies = np.ceil(packets * fields.pop("replies_each", 1)) * np.greater(reply_size, 0)
        self.emit(
            times,
            peer,
            **{"proto": UDP, **fields},
            dst_port=port,
            duration_s=duration_s + self.rtt_s * (replies > 0),
            orig_packets=packets,
            orig_ip_bytes=packets * np.clip(size, 28, 1500),
            resp_packets=replies,
            resp_ip_bytes=replies * np.clip(reply_size, 28, 1500),
        )

    def pings(
        self, times: np.ndarray, peer: ArrayLike, answered: ArrayLike, size: int = 84, **fields: Any
    ) -> None:
        self.datagrams(
            times, peer, 0, size, np.multiply(answered, size), proto=ICMP, src_port=ECHO, **fields
        )

    def flows(self) -> Flows:
        """Everything so far, in no particular order and without ids."""
        rows = join_rows([rows for rows, _ in self._parts])
        rows["traits"] = HAS_ADDRESSES | HAS_FLAGS * (rows["proto"] == TCP)
        for end, side in (("src", "orig"), ("dst", "resp")):
            address = rows[f"{end}_lo"]
            inside = address >> 24 == INSIDE >> 24
            if self.ipv6:
                prefix = np.where(inside, 0xFD00_0000, 0x2001_0DB8)
                prefix[address >= MULTICAST] = 0xFF02_0000
                rows[f"{end}_hi"] = prefix.astype(np.uint64) << 32
                rows[f"{side}_ip_bytes"] += 20 * rows[f"{side}_packets"]
            else:
                address |= IPV4_MAPPED
        if self.ipv6:
            icmp = rows["proto"] == ICMP
            rows["proto"][icmp] = ICMP6
            rows["src_port"][icmp] = np.where(rows["src_port"][icmp] == ECHO, 128, 1)
        labels = np.array([label for _, label in self._parts], "S")
        counts = [len(rows) for rows, _ in self._parts]
        return Flows(rows, np.zeros(len(rows), "S1"), {LABEL: np.repeat(labels, counts)})
