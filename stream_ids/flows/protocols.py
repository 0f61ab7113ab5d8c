"""IP protocol numbers and their lower-case names, and which ICMP types answer which."""

from unicodedata import normalize

import numpy as np

from stream_ids.flows.record import ICMP, ICMP6

_USUAL = {
    0: "hopopt", 1: "icmp", 2: "igmp", 4: "ipip", 6: "tcp", 8: "egp", 17: "udp", 33: "dccp",
    41: "ipv6", 43: "ipv6-route", 44: "ipv6-frag", 46: "rsvp", 47: "gre", 50: "esp", 51: "ah",
    58: "icmp6", 59: "ipv6-nonxt", 60: "ipv6-opts", 88: "eigrp", 89: "ospf", 97: "etherip",
    103: "pim", 108: "ipcomp", 112: "vrrp", 115: "l2tp", 124: "isis", 132: "sctp",
    136: "udplite", 137: "mpls-in-ip",
}  # fmt: skip
_OTHER_SPELLINGS = {
    "icmpv6": 58, "ipv6-icmp": 58, "ipv6_icmp": 58, "icmp-v6": 58, "ospfigp": 89, "ipv4": 4,
    "ipencap": 4, "ipv6-crypt": 50, "ipv6-auth": 51,
}  # fmt: skip

# Indexed by number. A protocol without a usual name goes by its number.
NAMES = tuple(_USUAL.get(number, str(number)) for number in range(256))
_NUMBERS = {str(n): n for n in range(256)} | {name: n for n, name in _USUAL.items()}
_NUMBERS |= _OTHER_SPELLINGS

# Request type -> reply type.
ICMP_REPLIES = {
    ICMP: {8: 0, 10: 9, 13: 14, 15: 16, 17: 18},
    ICMP6: {128: 129, 130: 131, 133: 134, 135: 136, 139: 140, 144: 145},
}


def name(number: int) -> str | None:
    """The name of a `proto` value; None where it is missing."""
    return NAMES[number] if 0 <= number < len(NAMES) else None


def number(name: str) -> int:
    """The number for a name or for digits, in any case; -1 where it is not known."""
    return _NUMBERS.get(
        normalize("NFKC", name).strip().lower().removesuffix(".0").removesuffix("."), -1
    )


def is_icmp(proto: np.ndarray) -> np.ndarray:
    return (proto == ICMP) | (proto == ICMP6)


# By ICMP version and type. The last column stands for a type that is missing or too large.
_COUNTERPARTS = np.full((2, 257), -1)
for _version, _pairs in enumerate(ICMP_REPLIES.values()):
    _COUNTERPARTS[_version, [*_pairs, *_pairs.values()]] = [*_pairs.values(), *_pairs]


def icmp_counterpart(proto: np.ndarray, types: np.ndarray) -> np.ndarray:
    """The reply type of each request and the request type of each reply, else -1."""
    return _COUNTERPARTS[(proto == ICMP6).astype(np.intp), np.minimum(types, 256)]
