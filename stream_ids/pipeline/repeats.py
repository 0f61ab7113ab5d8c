"""Recognise records that ingest has routed before, as it does after a crash or when stale.

Every ingest reads a partition in order, from an offset before which everything is routed. So a
position is a repeat exactly when it is not past the highest seen from its source and partition.
"""

import numpy as np

from stream_ids.compiled import kernel

SOURCE, PARTITION, OFFSET, INDEX = range(4)
# Each new leader of a partition is a new source. Forgetting one can only let a repeat through.
MAX_MARKS = 4096


@kernel
def _advance(marks: np.ndarray, rows: np.ndarray, fresh: np.ndarray, start: int) -> int:
    """Stops at the first row whose partition has no mark, and returns its number."""
    for i in range(start, len(rows)):
        row, m = rows[i], 0
        while m < len(marks) and (
            marks[m, PARTITION] != row["partition"] or marks[m, SOURCE] != np.int64(row["source"])
        ):
            m += 1
        if m == len(marks):
            return i
        ahead = row["offset"] - marks[m, OFFSET]
        fresh[i] = ahead > 0 or (ahead == 0 and row["index"] > marks[m, INDEX])
        if fresh[i]:
            marks[m, OFFSET], marks[m, INDEX] = row["offset"], row["index"]
    return len(rows)


class Marks:
    """The highest position seen from each partition of each source, newest source first."""

    def __init__(self, table: np.ndarray | None = None) -> None:
        self.table = np.empty((0, 4), np.int64) if table is None else table

    def fresh(self, rows: np.ndarray) -> np.ndarray:
        """Which of these positions are new. They are seen from now on."""
        fresh, done = np.empty(len(rows), bool), 0
        while (done := _advance(self.table, rows, fresh, done)) < len(rows):
            mark = [rows["source"][done].view(np.int64), rows["partition"][done], -1, 0]
            self.table = np.vstack([mark, self.table[: MAX_MARKS - 1]])
        return fresh
