"""Telling the user that the clock stopped a search before it had got going."""

from catneuro.assessment.record import Verdict
from catneuro.assessment.verdicts import too_little_time
from catneuro.runs.config import RunConfig
from catneuro.runs.evolve import Search


def time_verdicts(search: Search, config: RunConfig) -> list[Verdict]:
    """A warning if the budget ran out before any candidate was bred, or else none."""
    generations = search.evolution.generation
    first = sum(record.generation == 0 for record in search.records)
    cut_first = first < config.search.population
    bred_none = generations < 2 and not search.evolution.finished
    if config.budget_s and (cut_first or bred_none):
        return [too_little_time(search.evaluated, generations, config.budget_s)]
    return []
