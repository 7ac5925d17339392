import pytest

from catneuro.runs import warm_up
from catneuro.runs.budget import Budget


@pytest.mark.parametrize(("workers", "processes"), [(1, 0), (2, 1)])
def test_compiling_beside_the_kernel_costs_none_of_the_budget(
    monkeypatch, workers, processes
):
    warm_up.warm_up(Budget(None))
    seconds = []
    started = []
    start = warm_up._kernel_compiler

    def watched():
        started.append(start())
        return started[-1]

    monkeypatch.setattr("catneuro_base.clock.now", lambda: sum(seconds))
    monkeypatch.setattr(warm_up, "awaits_caching", lambda function: True)
    monkeypatch.setattr(warm_up, "_kernel_compiler", watched)
    budget = Budget(570)
    warm_up.warm_up_beside(budget, lambda: seconds.append(15), workers)
    assert (seconds, budget.spent_s) == ([15], 0)
    assert [process.returncode for process in started] == [0] * processes
