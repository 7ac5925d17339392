"""The one clock that budgets, deadlines and timings are read from."""

import time


def now() -> float:
    """Seconds since an arbitrary moment. It never goes back.

    On Windows before Python 3.13, `time.monotonic` ticks only every 15.6 ms, which is
    longer than many of the steps that are timed to plan a training.
    """
    return time.perf_counter()
