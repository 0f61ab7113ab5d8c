"""The windows of many hosts, in bounded memory."""

import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_ids.compiled import kernel
from stream_ids.features.host import HOST
from stream_ids.features.sketch import mix

STATE_VERSION = 1

# A host's standing decides who makes room. Newcomers go first while they hold an eighth of the
# places, so spoofed sources, however many, cost the established hosts no more than that.
NEWCOMER, IDLE, ACTIVE = range(3)
NEWCOMER_SHARE = 8

# Places are numbered from 1: 0 ends a chain, and its window stays empty for hosts that have none.
ENTRY = np.dtype([("hi", "u8"), ("lo", "u8"), ("next", "i4"), ("standing", "i4")])
USED, NEWCOMERS, NEWCOMER_HAND, ESTABLISHED_HAND = range(4)


class HostWindows:
    """Up to `max_hosts` windows of about 1 KB each. Memory is touched only as hosts appear."""

    def __init__(self, max_hosts: int) -> None:
        if max_hosts < 1:
            raise ValueError("max_hosts must be at least 1")
        self.max_hosts = max_hosts
        # Keeps crafted addresses from piling into one chain. No result depends on it.
        self.salt = secrets.randbits(63)
        self._clear()

    def _clear(self) -> None:
        self.hosts = np.zeros(self.max_hosts + 1, HOST)
        self.entries = np.zeros(self.max_hosts + 1, ENTRY)
        self.chains = np.zeros(1 << self.max_hosts.bit_length(), np.int32)
        self.tally = np.zeros(4, np.int64)

    def __len__(self) -> int:
        return int(self.tally[USED])

    def state(self) -> dict[str, np.ndarray]:
        """A copy of the hosts in use, as arrays of plain numbers."""
        used = slice(1, len(self) + 1)
        return {
            "version": np.array([STATE_VERSION]),
            "tally": self.tally.copy(),
            "hosts": self.hosts[used].view(np.uint8).copy(),
            **{name: self.entries[name][used].copy() for name in ("hi", "lo", "standing")},
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from `state`. Raises ValueError if it cannot, and then changes nothing."""
        count = len(state["hi"])
        if state["version"][0] != STATE_VERSION or state["hosts"].size != count * HOST.itemsize:
            raise ValueError("the saved host windows are in a format that this release cannot read")
        if count > self.max_hosts:
            raise ValueError(f"{count} saved host windows do not fit in {self.max_hosts} places")
        self._clear()
        used = slice(1, count + 1)
        self.hosts[used].view(np.uint8)[:] = state["hosts"]
        for name in ("hi", "lo", "standing"):
            self.entries[name][used] = state[name]
        self.tally[:] = state["tally"]
        self.tally[USED] = count
        self.tally[NEWCOMERS] = np.count_nonzero(state["standing"] == NEWCOMER)
        _link_all(self.entries, self.chains, self.salt, count)


@kernel(inline="always")
def _chain(chains: np.ndarray, salt: int, hi: Any, lo: Any) -> int:
    return mix(mix(np.int64(hi) ^ salt) ^ np.int64(lo)) & (len(chains) - 1)


@kernel(inline="always")
def _link(entries: np.ndarray, chains: np.ndarray, salt: int, place: int) -> None:
    chain = _chain(chains, salt, entries[place].hi, entries[place].lo)
    entries[place].next, chains[chain] = chains[chain], place


@kernel
def _link_all(entries: np.ndarray, chains: np.ndarray, salt: int, count: int) -> None:
    for place in range(1, count + 1):
        _link(entries, chains, salt, place)


@kernel
def _evict(entries: np.ndarray, chains: np.ndarray, tally: np.ndarray, salt: int) -> int:
    """Free the oldest newcomer's place, or that of an established host that has been idle."""
    if tally[NEWCOMERS] * NEWCOMER_SHARE >= tally[USED]:
        hand, wanted = NEWCOMER_HAND, NEWCOMER
        tally[NEWCOMERS] -= 1
    else:
        hand, wanted = ESTABLISHED_HAND, IDLE
    while True:
        place = tally[hand] = tally[hand] % tally[USED] + 1
        if entries[place].standing == wanted:
            break
        if wanted == IDLE and entries[place].standing == ACTIVE:
            entries[place].standing = IDLE

    chain = _chain(chains, salt, entries[place].hi, entries[place].lo)
    if chains[chain] == place:
        chains[chain] = entries[place].next
    else:
        before = chains[chain]
        while entries[before].next != place:
            before = entries[before].next
        entries[before].next = entries[place].next
    return place


@kernel(inline="always")
def find_host(entries: np.ndarray, chains: np.ndarray, salt: int, hi: Any, lo: Any) -> int:
    """The place of a host, or 0."""
    place = int(chains[_chain(chains, salt, hi, lo)])
    while place and (entries[place].lo != lo or entries[place].hi != hi):
        place = int(entries[place].next)
    return place


@kernel(inline="always")
def mark_active(entries: np.ndarray, tally: np.ndarray, place: int) -> None:
    tally[NEWCOMERS] -= entries[place].standing == NEWCOMER
    entries[place].standing = ACTIVE


@kernel
def add_host(
    hosts: np.ndarray,
    entries: np.ndarray,
    chains: np.ndarray,
    tally: np.ndarray,
    salt: int,
    row: Any,
) -> int:
    """Give the row's originator an empty window, and return its place."""
    if tally[USED] < len(hosts) - 1:
        place = tally[USED] = tally[USED] + 1
    else:
        place = _evict(entries, chains, tally, salt)
        hosts[place] = hosts[0]
    entry = entries[place]
    entry.hi, entry.lo, entry.standing = row.src_hi, row.src_lo, NEWCOMER
    tally[NEWCOMERS] += 1
    _link(entries, chains, salt, place)
    return place
