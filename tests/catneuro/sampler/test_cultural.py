import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import optuna
import pytest
from optuna.samplers import PartialFixedSampler, RandomSampler
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from catneuro import CATNeuroError
from catneuro.sampler import CulturalSampler

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::optuna.exceptions.ExperimentalWarning"
)


def bowl(trial):
    x = trial.suggest_float("x", -5, 5)
    y = trial.suggest_float("y", -5, 5)
    return (x - 3) ** 2 + (y + 2) ** 2


def mixed(trial):
    loss = (math.log10(trial.suggest_float("rate", 1e-7, 1, log=True)) + 5) ** 2 / 4
    loss += (math.log2(trial.suggest_int("batch", 1, 1024, log=True)) - 8) ** 2 / 9
    loss += (trial.suggest_float("dropout", 0, 0.9, step=0.1) - 0.2) ** 2 * 4
    return loss + (trial.suggest_categorical("kind", ["a", None, 3]) is not None)


def optimised(objective, trials, sampler=None, catch=(), **options):
    study = optuna.create_study(sampler=sampler or CulturalSampler(seed=0), **options)
    study.optimize(objective, trials, catch=catch)
    return study


def params(study):
    return [trial.params for trial in study.trials]


def test_it_finds_the_optimum_of_every_kind_of_parameter():
    study = optimised(mixed, 35)
    assert study.best_value < 0.02
    assert study.best_params["kind"] is None


def test_the_seed_decides_the_trials_whatever_the_direction_and_the_unit():
    expected = params(optimised(bowl, 12))
    upside_down = optimised(lambda t: -(2.0**70) * bowl(t), 12, direction="maximize")
    assert params(upside_down) == expected
    other = params(optimised(bowl, 12, CulturalSampler(seed=1)))
    assert not any(each in expected for each in other)


def test_a_pickled_study_goes_on_as_the_unbroken_one():
    study = optimised(mixed, 9)
    copy = pickle.loads(pickle.dumps(study))
    study.optimize(mixed, 4)
    copy.optimize(mixed, 4)
    assert params(copy) == params(study)


def test_a_sampler_that_is_reused_forgets_the_earlier_study():
    sampler = CulturalSampler(seed=0)
    optimised(mixed, 9, sampler, study_name="same")
    again = optimised(bowl, 12, sampler, study_name="same")
    assert params(again) == params(optimised(bowl, 12))


def test_a_small_grid_is_covered_without_repeats_and_then_goes_on():
    def grid(trial):
        return trial.suggest_int("n", 1, 6) + len(
            trial.suggest_categorical("word", ["a", "bb", "ccc"])
        )

    study = optimised(grid, 22, CulturalSampler(seed=0, n_startup_trials=1))
    assert len({tuple(each.values()) for each in params(study)[:18]}) == 18


def test_conditional_parameters_are_searched_too():
    def branches(trial):
        if trial.suggest_categorical("model", ["flat", "deep"]) == "flat":
            return 0.5 + trial.suggest_float("unused", 0, 1)
        layers = trial.suggest_int("layers", 1, 3)
        widths = [trial.suggest_float(f"width{at}", 0, 1) for at in range(layers)]
        return 0.2 * abs(layers - 2) + sum((each - 0.8) ** 2 for each in widths)

    assert optimised(branches, 40).best_value < 1e-3


def test_a_range_may_depend_on_another_parameter():
    def nested(trial):
        low = trial.suggest_float("low", 0, 10)
        return (low - 7) ** 2 + (trial.suggest_float("high", low, 11) - 8) ** 2

    assert optimised(nested, 30).best_value < 0.01


def test_a_range_that_is_narrowed_keeps_what_was_learned():
    study = optimised(bowl, 14)
    study.optimize(
        lambda trial: (
            (trial.suggest_float("x", 2.5, 5) - 3) ** 2
            + (trial.suggest_float("y", -5, 5) + 2) ** 2
        ),
        10,
    )
    assert min(trial.value for trial in study.trials[14:]) < 0.01


def test_several_objectives_give_a_wide_and_close_front():
    def trade(trial):
        x = trial.suggest_float("x", 0, 1)
        penalty = 3 * (trial.suggest_float("y", 0, 1) - 0.8) ** 2
        return x + penalty, math.sqrt(x) - penalty

    study = optimised(trade, 35, directions=["minimize", "maximize"])
    front = np.array([trial.values for trial in study.best_trials])
    close = np.sort(front[np.sqrt(front[:, 0]) - front[:, 1] < 0.02, 0])
    assert np.diff([0, *close, 1]).max() < 0.15


@pytest.mark.parametrize("how", ["function", "on the trial", "zero if met"])
def test_a_constraint_is_found_and_then_pressed_against(how):
    def excess(trial):
        amount = trial.params["x"] + 3.5
        return max(amount, 0) if how == "zero if met" else amount

    def objective(trial):
        loss = bowl(trial)
        if how != "function":
            trial.set_constraint("x", excess(trial))
        return loss

    function = (lambda trial: [excess(trial)]) if how == "function" else None
    study = optimised(objective, 30, CulturalSampler(seed=0, constraints_func=function))
    assert 6.5**2 <= study.best_value < 6.5**2 + 1.5


@pytest.mark.parametrize("bad", ["raises", "pruned", math.nan, math.inf, 1e308])
def test_it_keeps_out_of_a_region_where_trials_go_wrong(bad):
    def objective(trial):
        loss = bowl(trial)
        if trial.params["x"] > 1:
            return loss
        if bad == "raises":
            raise MemoryError
        if bad == "pruned":
            trial.report(-100, step=0)
            raise optuna.TrialPruned
        return bad

    study = optimised(objective, 30, catch=MemoryError)
    assert study.best_value < 0.05
    assert sum(each["x"] <= 1 for each in params(study)[15:]) <= 4


def test_it_learns_from_trials_that_are_all_pruned():
    def objective(trial):
        trial.report(bowl(trial), step=3)
        raise optuna.TrialPruned

    trials = optimised(objective, 25).trials
    assert min(each.intermediate_values[3] for each in trials) < 0.2


def test_it_works_under_hyperband():
    def objective(trial):
        loss = bowl(trial)
        for step in range(9):
            trial.report(loss + 1 / (1 + step), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    pruner = optuna.pruners.HyperbandPruner(max_resource=9)
    study = optimised(objective, 35, pruner=pruner, study_name="brackets")
    assert study.get_trials(states=[TrialState.PRUNED])
    assert study.best_value < 0.05


@pytest.mark.parametrize("value", [0.0, 7.0, -math.inf, 5e-324])
def test_a_constant_objective_is_explored(value):
    study = optimised(lambda trial: 0 * bowl(trial) + value, 10)
    assert len({each["x"] + 20 * each["y"] for each in params(study)}) == 10


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_enqueued_trials_are_learned_from_and_completed():
    def valley(trial):
        x = trial.suggest_float("x", -5, 5)
        return (trial.suggest_float("y", -5, 5) - x) ** 2

    study = optuna.create_study(sampler=CulturalSampler(seed=0))
    study.enqueue_trial({"x": 9.0, "y": -6.0})
    study.optimize(valley, 20)
    for _ in range(6):
        study.enqueue_trial({"x": -4.0})
    study.optimize(valley, 6)
    assert min(abs(each["y"] + 4) for each in params(study)[20:]) < 0.2


def test_the_free_parameters_are_searched_under_a_partial_fix():
    sampler = PartialFixedSampler({"x": -4.0}, CulturalSampler(seed=0))
    assert optimised(bowl, 16, sampler).best_value < 49.01


def test_trials_that_are_out_at_once_keep_apart():
    study = optimised(mixed, 10)
    trials = [study.ask() for _ in range(8)]
    for trial in trials:
        trial.suggest_float("rate", 1e-7, 1, log=True)
    for trial in trials:
        mixed(trial)
    for first, second in itertools.combinations(trials, 2):
        assert first.params != second.params


def test_threads_share_a_sampler():
    study = optuna.create_study(sampler=CulturalSampler(seed=0))
    study.optimize(bowl, 40, n_jobs=4)
    assert {trial.state for trial in study.trials} == {TrialState.COMPLETE}
    assert study.best_value < 0.1


def test_workers_with_one_seed_share_a_storage_and_a_later_one_goes_on(tmp_path):
    def worker():
        return optuna.create_study(
            storage=JournalStorage(JournalFileBackend(str(tmp_path / "journal"))),
            sampler=CulturalSampler(seed=0),
            study_name="shared",
            load_if_exists=True,
        )

    workers = [worker() for _ in range(3)]
    for _ in range(6):
        trials = [each.ask() for each in workers]
        for each, trial, loss in zip(
            workers, trials, [*map(bowl, trials)], strict=True
        ):
            each.tell(trial, loss)
    reloaded = worker()
    reloaded.optimize(bowl, 4)
    assert len({tuple(each.values()) for each in params(reloaded)}) == 22
    assert min(trial.value for trial in reloaded.trials[18:]) < 0.02


def test_it_takes_over_a_long_study_of_another_sampler():
    study = optimised(bowl, 600, RandomSampler(seed=0))
    before = study.best_value
    study.sampler = CulturalSampler(seed=0)
    study.optimize(bowl, 5)
    assert study.best_value < before / 10


def test_the_published_algorithm_needs_no_forecast():
    sampler = CulturalSampler(seed=0, settings={"brood": 1})
    late = [trial.value for trial in optimised(bowl, 80, sampler).trials[50:]]
    assert np.median(late) < 8  # it is 25 for random search


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"seed": -1}, "seed"),
        ({"n_startup_trials": 2.5}, "n_startup_trials"),
        ({"settings": {"populaton": 9}}, "population"),
        ({"settings": {"distribution": "stag"}}, "stag-hunt"),
    ],
)
def test_a_bad_argument_is_named(arguments, named):
    with pytest.raises(CATNeuroError, match=named):
        CulturalSampler(**arguments)


def test_it_imports_neither_torch_nor_mlflow():
    check = (
        "import sys, catneuro.sampler; print({'torch', 'mlflow'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", check], text=True)
    assert printed.strip() == "set()"


def test_trials_from_far_outside_a_new_range_do_no_harm():
    study = optimised(lambda trial: trial.suggest_float("x", 0, 1e12), 12)
    study.optimize(lambda trial: (trial.suggest_float("x", 0, 1) - 0.3) ** 2, 20)
    assert min(trial.value for trial in study.trials[12:]) < 1e-3
