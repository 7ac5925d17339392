import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.distributions import (
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from catneuro.sampler.conditions import conditions_of
from catneuro.sampler.space import ParameterSpace

DISTRIBUTIONS = [
    FloatDistribution(-1.7e308, 1.7e308),
    FloatDistribution(1e-300, 1e300, log=True),
    FloatDistribution(1, 1 + 1e-12),
    FloatDistribution(-0.3, 0.9, step=0.1),
    IntDistribution(-7, 11, step=3),
    IntDistribution(0, 1),
    IntDistribution(1, 10**12, log=True),
    CategoricalDistribution([True, False]),
    CategoricalDistribution([64, 8, 0.5]),
    CategoricalDistribution([None, "a", float("nan"), 2]),
]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(DISTRIBUTIONS), min_size=1), st.integers(0, 99))
def test_every_operation_gives_values_that_the_distributions_allow(chosen, seed):
    space = ParameterSpace(chosen)
    rng = np.random.default_rng(seed)
    genomes = space.sample(3, rng)
    for operation in space.operations(genomes[0]):
        genomes.append(space.vary(operation, genomes[-1], genomes[0], genomes, rng))
    genomes += space.nearby(genomes, 0.5, rng)
    assert np.abs(space.rows(genomes)).max() <= 0.5 + 1e-9
    for genome in genomes:
        for distribution, value in zip(chosen, genome, strict=True):
            assert distribution._contains(value)


def test_conditions_on_categories_on_counts_and_on_each_other_are_found():
    def trials(count, rng):
        genomes = rng.random((count, 6))
        genomes[:, 1] = rng.integers(3, size=count)
        genomes[:, 2] = rng.integers(1, 6, size=count)
        whole = genomes.copy()
        genomes[genomes[:, 1] == 1, 2] = np.nan
        genomes[~(genomes[:, 2] >= 3), 3] = np.nan
        genomes[genomes[:, 1] != 1, 4] = np.nan
        return whole, genomes

    rng = np.random.default_rng(0)
    columns = np.arange(6)
    conditions = conditions_of(
        trials(40, rng)[1], columns == 1, np.isin(columns, [1, 2])
    )
    whole, expected = trials(200, rng)
    for child, condition in conditions.items():
        whole[~condition.holds(whole), child] = np.nan
    np.testing.assert_array_equal(whole, expected)


def test_a_parameter_that_is_no_longer_asked_for_is_dropped_and_a_new_one_kept():
    genomes = np.random.default_rng(0).random((40, 3))
    genomes[20:, 1] = np.nan
    genomes[:20, 2] = np.nan
    conditions = conditions_of(genomes, np.zeros(3, bool), np.zeros(3, bool))
    assert list(conditions) == [1]
    assert not conditions[1].holds(genomes).any()
