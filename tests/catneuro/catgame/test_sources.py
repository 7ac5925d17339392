import numpy as np
import pytest

from catneuro.catgame import Published
from catneuro.catgame.beliefs import new_beliefs, update_beliefs
from catneuro.catgame.population import Population
from catneuro.catgame.sources import (
    DOMAIN,
    HISTORY,
    NORMATIVE,
    SITUATIONAL,
    TOPOGRAPHIC,
    influence,
    place_probes,
)

SIZE = 1000


def moves(source, start, streak=0, distribution="stag-hunt", **settings):
    """Where individuals at `start` go, on a plane that rises along x, after beliefs
    have formed near (0.5, 0.5).
    """
    rng = np.random.default_rng(0)
    population = Population(
        distribution, Published(population=SIZE, **settings), (), 2, rng
    )
    swarm = population.swarm
    beliefs = population.beliefs
    society = population.society
    swarm.positions[:] = rng.uniform(0.45, 0.55, (SIZE, 2))
    update_beliefs(beliefs, swarm.positions, swarm.positions[:, 0].copy(), rng)
    movers = beliefs.ranking[len(beliefs.accepted) :]
    swarm.positions[movers] = start
    society.sources[:] = source
    society.streak[:] = streak
    society.fitness[:] = swarm.positions[:, 0]
    place_probes(swarm, society)
    swarm.probe_fitness[:] = swarm.probes[:, 0]
    influence(swarm, beliefs, society, rng)
    return swarm.positions[movers]


def test_situational_stays_close():
    assert moves(SITUATIONAL, (0, 0)).std() == pytest.approx(0.025, rel=0.1)


def test_history_draws_the_less_fit_towards_a_past_best_and_scatters_the_fitter():
    drawn = moves(HISTORY, (0, 0))
    assert drawn.min() >= 0
    assert drawn[:, 0].mean() == pytest.approx(0.275, abs=0.02)
    assert moves(HISTORY, (0.6, 0))[:, 1].std() == pytest.approx(0.25, rel=0.1)


def test_normative_brings_outsiders_into_the_interval_of_the_accepted():
    x, y = moves(NORMATIVE, (-0.5, 0.5)).T
    assert 0.52 < x.min() < x.max() < 0.55
    assert y.std() > 0.3


def test_topographic_scatters_widely_about_the_accepted_and_stays_in_the_box():
    scattered = moves(TOPOGRAPHIC, (-0.9, -0.9))
    assert np.median(scattered) == pytest.approx(0.5, abs=0.12)
    assert (scattered.min(), scattered.max()) == (-1, 1)


@pytest.mark.parametrize(
    ("distribution", "streak", "level"),
    [
        ("stag-hunt", 0, 1),
        ("stag-hunt", 500, 1e-5),
        ("weighted-majority", 5, 0.3),
        ("weighted-majority-annealed", 5, 0.8**5),
    ],
)
def test_domain_goes_uphill_by_a_step_that_only_the_games_and_the_control_anneal(
    distribution, streak, level
):
    x, y = moves(DOMAIN, (0, 0), streak, distribution).T
    assert x.mean() == pytest.approx(0.003 * level * np.sqrt(2 / np.pi), rel=0.1)
    assert not y.any()


def test_the_differential_form_of_domain_lands_among_the_accepted():
    assert np.median(
        moves(DOMAIN, (0, 0), domain="differential"), axis=0
    ) == pytest.approx([0.5375, 0.5], abs=0.01)


def test_beliefs_hold_the_best_quarter_its_two_clusters_and_only_new_bests():
    rng = np.random.default_rng(0)
    beliefs = new_beliefs(16, 1)
    positions = np.array([[-0.9], [0.8], [0.9], [0.7], *[[0.0]] * 12])
    fitness = 16.0 - np.arange(16)
    for shift, gain in ((0, 0), (0.0005, 1), (0.05, -1), (0.05, 1)):
        update_beliefs(beliefs, positions + shift, fitness + gain, rng)
    assert beliefs.accepted.tolist() == [0, 1, 2, 3]
    assert dict(zip(beliefs.cluster_best, beliefs.cluster_size, strict=True)) == {
        0: 1,
        1: 3,
    }
    assert beliefs.history[: beliefs.history_count[0], 0] == pytest.approx(
        [-0.9, -0.85]
    )
