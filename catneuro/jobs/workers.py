"""Local workers: threads, since all heavy code runs without the GIL and they then share one copy of the data."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


def worker_count(requested: int | None) -> int:
    """The number asked for, or else every core that this process may use."""
    if requested is not None:
        return requested
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def worker_pool(requested: int | None) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its queued work when the block is left early, as it is on Ctrl-C."""
    pool = ThreadPoolExecutor(worker_count(requested), thread_name_prefix="catneuro")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
