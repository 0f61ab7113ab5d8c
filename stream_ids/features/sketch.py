"""Distinct counts over a sliding window, in 64 bytes each: HyperLogLog with two generations.

A register's low four bits hold the current half of the window, and its high four bits the whole.
`filled` and `weight` summarise the high bits, so that a count is read without a loop. All zeros is
the empty sketch. Small counts are nearly exact, and large ones are within about 13%.
"""

from typing import Any

import numpy as np

from stream_ids.compiled import kernel

REGISTERS = 64
FULL_WEIGHT = 1 << 15  # of an empty register; each rank halves it
_LINEAR_COUNT = np.round(REGISTERS * np.log(REGISTERS / np.arange(REGISTERS, 6, -1)))
_SCALE = 0.709 * REGISTERS**2 * FULL_WEIGHT


def sketch_fields(count: int) -> list[tuple[str, str, tuple[int, ...]]]:
    """The fields that a record needs to hold `count` sketches."""
    return [
        ("weight", "i4", (count,)),
        ("registers", "u1", (count, REGISTERS)),
        ("filled", "u1", (count,)),
    ]


@kernel
def mix(value: Any) -> Any:
    """A 64-bit hash (SplitMix64's finaliser)."""
    bits = np.uint64(value)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))


@kernel
def add(record: Any, sketch: int, hashed: int) -> None:
    register = hashed & (REGISTERS - 1)
    rank = 1
    while rank < 15 and hashed >> (5 + rank) & 1:
        rank += 1
    held: Any = np.int64(record.registers[sketch, register])
    whole = held >> 4
    if rank > whole:
        record.filled[sketch] += whole == 0
        record.weight[sketch] += (FULL_WEIGHT >> whole) - (FULL_WEIGHT >> rank)
    record.registers[sketch, register] = max(whole, rank) << 4 | max(held & 15, rank)


@kernel
def slide(record: Any, sketch: int, keep: bool) -> None:
    """Start a new half. The current one stays in the window if `keep`."""
    if record.filled[sketch] == 0:
        return
    filled = weight = 0
    for register in range(REGISTERS):
        rank: Any = np.int64(record.registers[sketch, register]) & (15 * keep)
        record.registers[sketch, register] = rank << 4
        filled += rank > 0
        weight += FULL_WEIGHT - (FULL_WEIGHT >> rank)
    record.filled[sketch], record.weight[sketch] = filled, weight


@kernel(error_model="numpy")
def count(record: Any, sketch: int) -> float:
    if record.filled[sketch] < len(_LINEAR_COUNT):
        return _LINEAR_COUNT[record.filled[sketch]]
    return np.rint(_SCALE / (REGISTERS * FULL_WEIGHT - record.weight[sketch]))
