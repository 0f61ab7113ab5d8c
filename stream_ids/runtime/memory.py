"""Fit the process's memory management to large, short-lived batches."""

import ctypes
import gc

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def tune() -> None:
    # A batch is thousands of objects; by default each would set off collections that walk every
    # imported module.
    gc.freeze()
    gc.set_threshold(100_000)
    # By default glibc keeps a heap for each thread, and gives big arrays back to the kernel only
    # to fault their pages in again for the next batch.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_MMAP_THRESHOLD, 16 << 20)
        mallopt(M_TRIM_THRESHOLD, 64 << 20)
