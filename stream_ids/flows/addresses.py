"""Addresses as text and as the `hi` and `lo` halves of a flow row, and the hash to route by."""

from collections.abc import Sequence

import numpy as np

from stream_ids.flows import address_kernels
from stream_ids.flows.cells import Column
from stream_ids.flows.protocols import is_icmp
from stream_ids.flows.record import HAS_ADDRESSES, ONE_WAY, UNORIENTED

Addresses = tuple[np.ndarray, np.ndarray]


def from_cells(cells: Column) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`hi`, `lo`, and whether each cell is an address. Both halves are 0 where it is not."""
    halves, valid = np.zeros((2, len(cells)), np.int64), np.zeros(len(cells), bool)
    address_kernels.parse(cells.data, cells.starts, cells.ends, halves, valid)
    hi, lo = halves.view(np.uint64)
    return hi, lo, valid


def from_text(texts: Sequence[str] | Sequence[bytes] | np.ndarray) -> Addresses:
    """`hi` and `lo` of each address. Raises ValueError for text that is not one."""
    hi, lo, valid = from_cells(Column.of_texts(texts))
    if not valid.all():
        raise ValueError(f"{texts[int(valid.argmin())]!r} is not an IP address")
    return hi, lo


def to_text(hi: np.ndarray, lo: np.ndarray) -> np.ndarray:
    """Each address in its usual spelling, as ASCII (dtype `S`)."""
    width = len("255.255.255.255") if is_ipv4(hi, lo).all() else address_kernels.MAX_TEXT
    texts = np.zeros((len(hi), width), np.uint8)
    address_kernels.write(hi.astype(np.int64), lo.astype(np.int64), texts)
    return texts.view(f"S{width}")[:, 0]


def is_ipv4(hi: np.ndarray, lo: np.ndarray) -> np.ndarray:
    return (hi == 0) & (lo >> 32 == 0xFFFF)


def _mix(value: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9
    value = (value ^ value >> 27) * 0x94D049BB133111EB
    return value ^ value >> 31


def address_hash(hi: np.ndarray, lo: np.ndarray) -> np.ndarray:
    """A well-mixed uint64. Partitions depend on it, so it must never change."""
    return _mix(lo ^ _mix(hi))


def likely_client(rows: np.ndarray) -> Addresses:
    """The source of an oriented row; else a guess that both halves of a conversation share.

    The guess is the end with the higher port, else the lower address. ICMP goes by address alone,
    as many exporters lose the type that tells a request from its reply.
    """
    src_hi, src_lo, dst_hi, dst_lo = (rows[n] for n in ("src_hi", "src_lo", "dst_hi", "dst_lo"))
    unsure = rows["traits"] & (ONE_WAY | UNORIENTED) != 0
    if not unsure.any():
        return src_hi, src_lo
    src_port, dst_port = rows["src_port"], rows["dst_port"]
    dst_is_lower = np.where(src_hi == dst_hi, dst_lo < src_lo, dst_hi < src_hi)
    by_address = (src_port == dst_port) | is_icmp(rows["proto"])
    turned = unsure & np.where(by_address, dst_is_lower, dst_port > src_port)
    return np.where(turned, dst_hi, src_hi), np.where(turned, dst_lo, src_lo)


def client_hash(rows: np.ndarray) -> np.ndarray:
    """`address_hash` of the likely client, or a hash of the position of a row with no addresses."""
    hashes = address_hash(*likely_client(rows))
    if (bare := rows["traits"] & HAS_ADDRESSES == 0).any():
        position = rows["source"]
        for name in ("partition", "offset", "index"):
            position = _mix(position) ^ rows[name].astype(np.uint64)
        hashes[bare] = _mix(position[bare])
    return hashes
