import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.culture import DISTRIBUTIONS, CultureError, Distributor, Rules, neighbours

LADDER = Rules(5, ladder=(4, 2, 4, 3, 0, 1, 2))
RANKED = Rules(
    6,
    rank_weights=((1, 1, 0, 0, 0, 0), (0, 0, 1, 1, 0, 0), (0, 0, 0, 0, 1, 3)),
    repeatable=(0,),
    evaluative_ladder=(0, 1, 2, 5, 3, 4),
)
EVERYONE = neighbours(7)
GAMES = (*DISTRIBUTIONS, "my_plugins:Imitate", "my_plugins:Grudge")

pytestmark = pytest.mark.usefixtures("my_plugins")


def play(distributor, fitness, sources, generations=1, rng=None):
    """The last generation's deal, when fitness and sources are the same in each."""
    rng = rng or np.random.default_rng(0)
    return [distributor.distribute(fitness, sources, rng) for _ in range(generations)][
        -1
    ].tolist()


def deals(distributor, rng, generations):
    size = len(distributor.sources)
    return [
        distributor.distribute(rng.random(size), distributor.sources, rng).tolist()
        for _ in range(generations)
    ]


@pytest.mark.parametrize("rules", [LADDER, RANKED], ids=["ladder", "ranked"])
@pytest.mark.parametrize("game", GAMES)
def test_a_game_restored_from_json_goes_on_as_an_unbroken_one(game, rules):
    def new():
        return Distributor(game, neighbours(12), rules)

    unbroken = deals(new(), np.random.default_rng(1), 30)
    first = new()
    second = new()
    rng = np.random.default_rng(1)
    start = deals(first, rng, 10)
    second.restore(json.loads(json.dumps(first.state(), allow_nan=False)))
    assert start + deals(second, rng, 20) == unbroken
    assert len({tuple(deal) for deal in unbroken}) > 1


@given(
    st.sampled_from(DISTRIBUTIONS),
    st.sampled_from([LADDER, RANKED]),
    st.lists(st.floats(), min_size=4, max_size=9),
)
def test_any_fitness_at_all_gives_valid_sources(game, rules, fitness):
    distributor = Distributor(game, neighbours(len(fitness)), rules)
    rng = np.random.default_rng(0)
    for shift in range(8):
        sources = distributor.distribute(
            np.roll(fitness, shift), distributor.sources, rng
        )
        assert set(sources) <= set(range(rules.n_sources))
    json.dumps(distributor.state(), allow_nan=False)


def test_cooperation_goes_by_share_of_the_local_range_and_not_by_order():
    assert play(
        Distributor("stag-hunt", EVERYONE, LADDER), [0, 1, 2, 31, 41, 59, 60], [1] * 7
    ) == [4, 4, 4, 3, 0, 1, 2]
    assert play(Distributor("stag-hunt", EVERYONE, LADDER), [3] * 7, [1] * 7) == [1] * 7


def test_a_draw_by_rank_follows_its_row_and_leaves_out_the_current_source():
    rng = np.random.default_rng(0)

    def draws(held):
        games = (Distributor("stag-hunt", neighbours(4), RANKED) for _ in range(200))
        return np.transpose([play(game, [4, 3, 2, 1], held, rng=rng) for game in games])

    best, second, _, worst = draws([0, 2, 0, 0])
    assert (set(best), set(second), set(worst)) == ({0, 1}, {3}, {4, 5})
    assert np.mean(worst == 5) == pytest.approx(0.75, abs=0.1)
    assert set(draws([1, 0, 0, 0])[0]) == {0}


def test_after_a_failed_evaluation_stag_hunt_takes_the_source_with_the_largest_sum():
    game = Distributor("stag-hunt", EVERYONE, LADDER)
    held = [0, 1, 1, 1, 3, 3, 4]
    assert play(game, [9, 4, 4, 4, 1, 1, 1], held, 6) == held
    assert play(game, [9, 4, 4, 4, 1, 1, 2], held, 6) == [1, 1, 1, 1, 1, 1, 4]
    assert game.state()["streak"] == [0] * 6 + [10]


def test_an_evaluative_ladder_is_stepped_along_and_wraps():
    game = Distributor("stag-hunt", EVERYONE, RANKED)
    held = [0, 1, 2, 3, 4, 5, 0]
    assert play(game, np.ones(7), held, 6) == [4, 0, 1, 5, 3, 2, 4]
    assert play(game, np.ones(7), held, 6) == [1, 2, 5, 4, 0, 3, 1]


@pytest.mark.parametrize(("improved", "defects"), [(4, False), (5, True)])
def test_prisoners_defect_when_five_of_seven_improved(improved, defects):
    game = Distributor("prisoners-dilemma", EVERYONE, LADDER)
    play(game, np.ones(7), [3] * 7)
    assert (
        play(game, [2] * improved + [0] * (7 - improved), [3] * 7) == [3] * 7
    ) == defects


@pytest.mark.parametrize(("own_progress", "kept"), [(False, 3), (True, 7)])
def test_whose_last_fitness_the_prisoners_are_judged_against(own_progress, kept):
    game = Distributor(
        "prisoners-dilemma",
        EVERYONE,
        Rules(3, ladder=(0, 1), own_progress=own_progress),
    )
    play(game, np.arange(7), [2] * 7)
    assert play(game, np.arange(7) + 0.5, [2] * 7).count(2) == kept


def test_in_stackelberg_the_strongest_source_takes_the_fittest_share():
    game = Distributor("stackelberg", EVERYONE, Rules(3, ladder=(0,)))
    held = [0, 0, 1, 1, 1, 2, 0]
    assert play(game, [1, 2, 3, 4, 5, 7, 0], held, 6) == held
    assert play(game, [1, 2, 3, 4, 5, 7, 0], held) == [0, 0, 2, 2, 1, 1, 0]


def test_only_the_published_stackelberg_loses_sources_for_good():
    def left(game):
        return len(
            set(
                deals(
                    Distributor(game, EVERYONE, LADDER), np.random.default_rng(0), 500
                )[-1]
            )
        )

    assert left("stackelberg") == 5
    assert left("stackelberg-published") < 4


@pytest.mark.parametrize(
    ("game", "winner"), [("weighted-majority", 1), ("majority", 0)]
)
def test_weight_or_number_wins_the_vote_and_the_loser_is_put_back(game, winner):
    distributor = Distributor(game, EVERYONE, Rules(2, ladder=(0,)))
    held = [0] * 6 + [1]
    fitness = [0] * 6 + [1]
    assert play(distributor, fitness, held, 2) == held
    assert play(distributor, fitness, held).count(winner) == 6


@pytest.mark.parametrize(
    ("game", "low", "high"),
    [("roulette", 0.8, 0.95), ("auction", 0.8, 1), ("random", 0.4, 0.6)],
)
def test_the_share_that_goes_to_the_stronger_of_two_sources(game, low, high):
    held = np.arange(100) % 2
    rng = np.random.default_rng(0)
    distributor = Distributor(game, neighbours(100), Rules(2, ladder=(0,)))
    assert low <= np.mean(play(distributor, 3 * held + rng.random(100), held, 3)) < high


def test_the_game_of_listing_5_2_copies_the_neighbours_who_improved():
    game = Distributor("my_plugins:Imitate", neighbours(5, "ring"), LADDER)
    held = [0, 1, 2, 3, 4]
    play(game, np.ones(5), held)
    assert play(game, [0, 0, 2, 0, 0], held) == [0, 2, 2, 2, 4]


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("staghunt", "Did you mean 'stag-hunt'"),
        ("no_such_module:Game", "No module named 'no_such_module'"),
        ("my_plugins:Absent", "no attribute 'Absent'"),
        ("my_plugins:Midpoint", "lacks play, payoff, outcome"),
        ("my_plugins:OutOfRange", "outcome must be 7 whole numbers from 0 to 4"),
    ],
)
def test_a_game_that_cannot_be_played_is_named(game, message):
    with pytest.raises(CultureError, match=message):
        play(Distributor(game, EVERYONE, LADDER), np.ones(7), [0] * 7)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"ladder": (0, 3)},
        {"rank_weights": ((1, 1),)},
        {"ladder": (0,), "evaluative_ladder": (0, 1)},
        {"ladder": (0,), "majority_every": 0},
    ],
)
def test_rules_that_do_not_fit_their_sources_are_refused(arguments):
    with pytest.raises(CultureError):
        Rules(3, **arguments)


def test_arrays_and_states_of_another_size_are_refused():
    game = Distributor("stag-hunt", EVERYONE, LADDER)
    with pytest.raises(CultureError, match="Expected 7 fitness values"):
        play(game, np.ones(6), [0] * 7)
    with pytest.raises(CultureError, match="from 0 to 4"):
        play(game, np.ones(7), [5] * 7)
    with pytest.raises(CultureError, match="does not fit"):
        game.restore(Distributor("stag-hunt", neighbours(8), LADDER).state())
