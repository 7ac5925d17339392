import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, rosen

from catneuro import Optimizer, optimize
from catneuro.catgame import Adaptive, CATGameError, Published, landscapes

SETTINGS = [
    Adaptive(),
    Adaptive(population=4, niches=2),
    Published(),
    Published(domain="differential"),
]


def rastrigin(x):
    return ((x - 1.3) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1.3))).sum(-1)


@pytest.mark.parametrize(
    ("function", "dimensions", "at"),
    [(rastrigin, 6, 1.3), (rosen, 6, 1.0), (rastrigin, 1, 1.3)],
)
def test_it_finds_the_global_minimum(function, dimensions, at):
    result = optimize(function, [(-5, 5)] * dimensions, max_evaluations=10_000, seed=0)
    assert result.x == pytest.approx([at] * dimensions, abs=1e-3)
    assert result.fun == function(result.x) < 1e-6


@pytest.mark.parametrize("domain", ["gradient", "differential"])
def test_the_published_settings_descend_too(domain):
    settings = Published(domain=domain)
    assert (
        optimize(
            lambda x: np.abs(x - 2).sum(),
            [(-5, 5)] * 3,
            5000,
            settings=settings,
            seed=0,
        ).fun
        < 0.1
    )


@given(
    st.sampled_from(SETTINGS),
    st.integers(1, 400),
    st.lists(
        st.tuples(st.floats(-1e6, 1e6), st.floats(1, 1e3), st.booleans()),
        min_size=1,
        max_size=4,
    ),
    st.lists(st.floats(), min_size=1, max_size=5),
)
def test_whatever_the_values_every_point_is_counted_and_within_bounds(
    settings, budget, axes, values
):
    low, width, whole = np.array(axes).T
    seen = []
    answers = itertools.cycle(values)
    integers = np.flatnonzero(whole)

    def function(x):
        seen.append((x.copy(), next(answers)))
        x[:] = np.nan
        return seen[-1][1]

    result = optimize(
        function,
        Bounds(low, low + width),
        budget,
        integers=integers,
        settings=settings,
        seed=0,
    )
    points, told = map(np.array, zip(*seen, strict=True))
    assert result.nfev == len(seen) == budget
    assert ((low <= points) & (points <= low + width)).all()
    assert (points[:, integers] % 1 == 0).all()
    assert result.success == np.isfinite(told).any()
    if result.success:
        best = np.where(np.isfinite(told), told, np.inf).argmin()
        assert (result.fun, result.x.tolist()) == (told[best], points[best].tolist())


@pytest.mark.parametrize("settings", SETTINGS)
def test_plain_vectorised_and_ask_tell_forms_agree(settings):
    arguments = {"bounds": [(-5, 5)] * 3, "settings": settings, "seed": 3}
    optimizer = Optimizer(**arguments)
    while optimizer.nfev < 600:
        optimizer.tell(rastrigin(optimizer.ask(1)))
    for vectorized in (False, True):
        assert (
            optimize(
                rastrigin, max_evaluations=600, vectorized=vectorized, **arguments
            ).fun
            == optimizer.fun
        )


def test_it_works_round_a_region_of_failure():
    result = optimize(
        lambda x: np.nan if x[0] < 1 else rastrigin(x), [(-5, 5)] * 2, 3000, seed=0
    )
    assert result.fun < 1e-6


def test_integers_are_found_beside_reals_and_no_point_is_paid_for_twice():
    seen = []

    def function(x):
        seen.append(tuple(x))
        return ((x - [17.2, -3.0, 0.25]) ** 2).sum()

    result = optimize(
        function, [(0, 100), (-3, 3), (-1, 1)], 800, integers=[0, 1], seed=0
    )
    assert result.x == pytest.approx([17, -3, 0.25], abs=1e-5)
    assert len(set(seen)) == len(seen)


def test_a_minimum_on_a_wall_is_reached_and_a_fixed_parameter_stays():
    assert optimize(np.sum, [(0, 1), (2, 2), (-3, 5)], 500, seed=0).x.tolist() == [
        0,
        2,
        -3,
    ]


def test_remembered_niches_make_later_landscapes_cheap():
    def mean_cost(settings):
        optimizer = Optimizer([(-1, 1)] * 2, settings=settings, seed=0)
        costs = []
        for landscape in itertools.islice(
            landscapes(3.9, np.random.default_rng(7)), 20
        ):
            optimizer.changed()
            start = optimizer.nfev
            cost = 1500
            while optimizer.nfev < start + 1500:
                optimizer.tell(-landscape.heights(optimizer.ask()))
                cost = (
                    min(cost, optimizer.nfev - start)
                    if -optimizer.fun > 0.999 * landscape.peak
                    else cost
                )
            costs.append(cost)
        return np.mean(costs[5:])

    assert mean_cost(Adaptive()) < 0.75 * mean_cost(Adaptive(niches=1))


def test_a_change_forgets_the_record_and_checks_the_old_optimum_first():
    optimizer = Optimizer([(-5, 5)] * 2, seed=0)
    while optimizer.nfev < 2000:
        optimizer.tell(rastrigin(optimizer.ask()))
    optimizer.ask()
    optimizer.changed()
    assert np.isnan(optimizer.fun)
    optimizer.tell(rastrigin(optimizer.ask(1)) + 50)
    assert optimizer.fun == pytest.approx(50)


@pytest.mark.usefixtures("my_plugins")
@pytest.mark.parametrize("settings", [Adaptive(), Published()])
def test_a_users_own_source_and_game_take_part(settings):
    class Oracle:
        def influence(self, point, accepted, rng):
            return [0.5, -0.25]

    def needle(x):
        return float(x.tolist() != [2, -1])

    arguments = {"distribution": "my_plugins:Imitate", "settings": settings, "seed": 0}
    assert optimize(needle, [(-4, 4)] * 2, 400, **arguments).fun == 1
    assert (
        optimize(needle, [(-4, 4)] * 2, 400, sources=[Oracle()], **arguments).fun == 0
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": []}, "pair for each parameter"),
        ({"bounds": [(0, 1, 2)]}, "pair for each parameter"),
        ({"bounds": [(0, 1), (3, 2)]}, r"parameter 1 .* not \(3.0, 2.0\)"),
        ({"bounds": [(0, np.inf)]}, "finite"),
        ({"bounds": [(0.2, 0.8)], "integers": [0]}, "whole number"),
        ({"integers": [1]}, "positions below 1"),
        ({"max_evaluations": 0}, "at least 1"),
        ({"settings": "published"}, r"Published\(\)"),
        ({"function": lambda x: "good"}, "a number for each"),
        ({"function": lambda x: 1.0, "vectorized": True}, "a number for each"),
        ({"sources": [object()]}, "needs a method influence"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(CATGameError, match=message):
        optimize(
            **{"function": np.sum, "bounds": [(0, 1)], "max_evaluations": 100}
            | arguments
        )


def test_ask_and_tell_must_take_turns():
    optimizer = Optimizer([(0, 1)])
    with pytest.raises(CATGameError, match="Call ask first"):
        optimizer.tell([1.0])
    optimizer.ask()
    with pytest.raises(CATGameError, match="already asked"):
        optimizer.ask()
