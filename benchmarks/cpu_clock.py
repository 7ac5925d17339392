"""Budgets in CPU time, so that a busy machine does not distort a benchmark."""

import time
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock


def cpu_clock() -> AbstractContextManager[Any]:
    """Within this block, CATNeuro's clock is the CPU time of the process.

    Releases up to 0.3.0 read `time.monotonic`, and later ones `time.perf_counter`.
    """
    return mock.patch.multiple(
        time, monotonic=time.process_time, perf_counter=time.process_time
    )
