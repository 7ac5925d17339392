import os
import subprocess
import sys
import time

import psutil
import pytest

from catneuro.jobs.errors import JobError
from catneuro.jobs.workers import Stop, task_pool


@pytest.mark.parametrize("threads", [True, False])
def test_results_come_as_they_finish_and_leaving_the_pool_ends_the_rest(threads):
    def task(endless):
        stop = Stop()
        while endless and not stop.is_set():
            time.sleep(0.01)
        return os.getpid()

    with task_pool(2, threads=threads) as pool:
        assert list(pool.in_order(lambda s: time.sleep(s) or s, [(0.1,), (0,), (0.01,)])) == [0.1, 0, 0.01]
        with pytest.raises(ZeroDivisionError):
            list(pool.finished(divmod, [(1, 0)]))
        place, pid = next(pool.finished(task, [(True,), (False,), (True,), (True,)]))
    assert place == 1
    assert pid == os.getpid() if threads else not psutil.pid_exists(pid)


def test_a_process_that_dies_is_a_clear_error():
    with pytest.raises(JobError, match="worker process died"), task_pool(1) as pool:
        list(pool.finished(os._exit, [(1,)]))


def test_processes_end_with_a_parent_that_is_killed():
    script = """
import os, time
from catneuro.jobs.workers import task_pool
with task_pool(1) as pool:
    list(pool.finished(lambda: print(os.getpid(), flush=True) or time.sleep(60), [()]))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        worker = int(parent.stdout.readline())
        parent.kill()
        assert parent.communicate(timeout=20)[0] == b""  # the pipe closes when the last process that holds it ends
    assert worker != parent.pid
