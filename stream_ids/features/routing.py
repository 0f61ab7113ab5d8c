"""Which partition a row belongs to, so that one host's flows meet in one place."""

import numpy as np

from stream_ids.flows.addresses import client_hash


def partition_of(rows: np.ndarray, partitions: int) -> np.ndarray:
    """The partition of each `FLOW` row: its originator's, or the likely one's before pairing."""
    return (client_hash(rows) % np.uint64(partitions)).astype(np.intp)
