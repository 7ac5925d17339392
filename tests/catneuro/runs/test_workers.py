import time

import pytest

from catneuro.runs.workers import Stop, task_pool


def test_results_come_as_they_finish_and_leaving_the_pool_ends_the_rest():
    begun = []

    def task(endless):
        stop = Stop()
        begun.append(endless)
        while endless and not stop.is_set():
            time.sleep(0.01)
        return "ended"

    with task_pool(2) as pool:
        assert list(
            pool.in_order(lambda s: time.sleep(s) or s, [(0.1,), (0,), (0.01,)])
        ) == [0.1, 0, 0.01]
        with pytest.raises(ZeroDivisionError):
            list(pool.finished(divmod, [(1, 0)]))
        assert next(pool.finished(task, [(True,), (False,), *[(True,)] * 1000])) == (
            1,
            "ended",
        )
    assert len(begun) < 1000
    assert not Stop().is_set()
