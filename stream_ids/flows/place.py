"""A flow's place in the order in which its partition of the routed topic gave it out.

It is the same on every replay and rises within a partition, which a record's own position does
not once pairing has held some rows back.
"""

import numpy as np

PLACE = "stream_ids.place"  # the entry of `Flows.columns`; int64
PARTITION_SHIFT, _OFFSET_SHIFT = 55, 20


def places(partition: int, offset: int, count: int) -> np.ndarray:
    return np.arange(count) + (partition << PARTITION_SHIFT | offset << _OFFSET_SHIFT)
