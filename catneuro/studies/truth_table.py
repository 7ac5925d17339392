"""Run TruthTable treatments on all cores, and write their tables and their page."""

import itertools
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catneuro.report.truth_table.html import experiment_page, treatment_page
from catneuro.report.truth_table.measures import TILE_COLUMNS, Runs, compare, curves
from catneuro.report.truth_table.results import Results
from catneuro.report.truth_table.verdicts import verdicts
from catneuro.runs.errors import RunError
from catneuro.runs.files import new_folder, write_bytes, write_frame
from catneuro.runs.folder import REPORT
from catneuro.runs.progress import progress
from catneuro.runs.result import Result
from catneuro.runs.workers import Scheduler, current_cluster, on_cluster, task_pool
from policy.automata import experiments
from policy.automata.experiments import Treatment
from policy.automata.settings import Settings, Thresholds
from policy.automata.truth_table import (
    INPUTS,
    MEASURES,
    NEXT_STATE,
    TEST_INTERVAL,
    Game,
    Trials,
    play,
)

FORMAT = {"format": "catneuro-truth-table", "version": 1}

# Few enough that a task ends within a second of Ctrl-C, and that one treatment spreads
# over several cores.
_AUTOMATA_PER_TASK = 15


class Tables(NamedTuple):
    """A row for each treatment, and a row for each of its tests over time."""

    treatments: pd.DataFrame
    curves: pd.DataFrame


def _play_all(
    treatments: Sequence[Treatment], automata: int, seed: int, workers: int | None
) -> Generator[Trials, None, None]:
    """The trials of each treatment in turn.

    An automaton's seed depends only on its place and its selection policy, so a
    treatment is the same in any run.
    """
    standard, tactic = np.random.SeedSequence(seed).spawn(2)
    seeds: dict[str, Any] = {
        "standard": standard.generate_state(automata, np.uint64),
        "tactic": tactic.generate_state(automata, np.uint64),
    }
    starts = range(0, automata, _AUTOMATA_PER_TASK)
    tasks = []
    for treatment, start in itertools.product(treatments, starts):
        own = seeds[treatment.settings.selection][start : start + _AUTOMATA_PER_TASK]
        tasks.append((treatment.game, treatment.settings, own))
    if not current_cluster.get():
        # This compiles, if need be, in the main thread, where Ctrl-C can reach it.
        game, settings, own = tasks[0]
        play(game, settings, own[:1])
    with task_pool(workers) as pool:
        results = pool.in_order(play, tasks)
        for _ in treatments:
            parts = itertools.islice(results, len(starts))
            yield Trials(*map(np.concatenate, zip(*parts, strict=True)))


def factors(treatment: Treatment) -> dict[str, Any]:
    """The columns of a treatment's row that are known before it is played."""
    game = treatment.game
    settings = treatment.settings
    row = {"learner": treatment.learner, **asdict(game)}
    if treatment.learner != "standard":
        row |= {"thresholds": str(settings.thresholds), **asdict(settings.thresholds)}
    return row | {
        "compensation_threshold": settings.compensation_threshold,
        "adaptive": settings.adaptive,
        "anticipation": settings.anticipation,
        "case": treatment.case,
        "featured": treatment.featured,
        "inputs": INPUTS,
        "final_state": NEXT_STATE[game.state] if game.switching else game.state,
        "advantage": game.advantage,
        **game.change._asdict(),
    }


def measure(
    treatments: Sequence[Treatment],
    automata: int = 30,
    seed: int = 0,
    workers: int | None = None,
) -> Tables:
    """Play the treatments, and compare each with the Standard one for its game.

    The Standard one must be listed before the others.
    """
    if automata < 2:
        raise RunError(
            "The measures compare samples, so a treatment needs at least 2 automata,"
            f" not {automata}."
        )
    standard: dict[Game, Runs] = {}
    rows = []
    lines = []
    # The time that a treatment takes grows roughly like this.
    work = np.cumsum([treatment.game.collection_length + 2 for treatment in treatments])
    with (
        progress("TruthTable") as report,
        closing(_play_all(treatments, automata, seed, workers)) as played,
    ):
        for index, trials in enumerate(played):
            treatment = treatments[index]
            tests = dict(zip(MEASURES, np.moveaxis(trials.tests, 2, 0), strict=True))
            runs = Runs(tests, trials.terminations, TEST_INTERVAL)
            row = {"treatment": index, **factors(treatment), "automata": automata}
            row["mastered"] = int(trials.mastered.sum())
            row["termination"] = runs.last_point * TEST_INTERVAL
            row["final_score"] = tests["score"][:, -1].mean()
            if treatment.learner == "standard":
                standard[treatment.game] = runs
            else:
                row |= compare(runs, standard[treatment.game])
            rows.append(row)
            line = curves(runs)
            numbers = np.full(len(line["contest"]), index, np.int32)
            lines.append({"treatment": numbers, **line})
            status = f"{index + 1:,} of {len(treatments):,} treatments"
            report(work[index] / work[-1], status)
    columns = {
        name: np.concatenate([line[name] for line in lines]) for name in lines[0]
    }
    return Tables(pd.DataFrame(rows), pd.DataFrame(columns))


def _given(**options: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in options.items()
        if value is not None and value is not False
    }


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _command(**options: Any) -> str:
    """The command line that repeats a run."""
    words = ["catneuro truth-table"]
    for name, value in _given(**options).items():
        words.append(_option(name) if value is True else f"{_option(name)} {value}")
    return " ".join(words)


def _treatment_result(tables: Tables) -> Result:
    standard, tactic, control = (row for _, row in tables.treatments.iterrows())
    fields = {
        "payoff": tactic.payoff,
        "expense": int(tactic.expense),
        "n_tile_advantage": tactic[TILE_COLUMNS].tolist(),
        "termination": tactic.termination,
        "standard_termination": standard.termination,
        "control_payoff": control.payoff,
        "control_expense": int(control.expense),
    }
    text = (
        f"Payoff {tactic.payoff:.1f}, Expense {tactic.expense:+,.0f}"
        f" ({tactic.termination:,} contests against the Standard automaton's"
        f" {standard.termination:,})\n"
        f"Without borrowing: Payoff {control.payoff:.1f},"
        f" Expense {control.expense:+,.0f}"
    )
    return Result(fields, text)


def _experiment_result(number: int, tables: Tables, judged: pd.DataFrame) -> Result:
    tactic = tables.treatments.query("learner == 'tactic'")
    payoff = tactic.payoff.mean()
    expense = tactic.expense.mean()
    lines = [
        f"Experiment {number}: mean Payoff {payoff:.1f}, mean Expense {expense:+,.0f}"
    ]
    for row in judged.itertuples():
        lines.append(f"{row.conclusion:>3}  {row.verdict:<14}  {row.claim}")
    fields = {
        "payoff": payoff,
        "expense": expense,
        "verdicts": judged.to_dict("records"),
    }
    return Result(fields, "\n".join(lines))


def _write_results(
    folder: Path, tables: Tables, experiment: int | None, seed: int, command: str
) -> Result:
    """Write the tables and the page, and return the figures."""
    attributes = {**FORMAT, "seed": seed}
    for name, table in tables._asdict().items():
        write_frame(folder / f"{name}.parquet", table, attributes)
    if experiment is None:
        write_bytes(folder / REPORT, treatment_page(*tables, command).encode())
        return _treatment_result(tables)
    judged = verdicts(Results(*tables))
    write_frame(folder / "verdicts.parquet", judged, attributes)
    page = experiment_page(experiment, *tables, judged, command)
    write_bytes(folder / REPORT, page.encode())
    return _experiment_result(experiment, tables, judged)


def run_truth_table(
    *,
    experiment: int | None = None,
    state: int | None = None,
    collection_length: int | None = None,
    thresholds: str | None = None,
    targets: int | None = None,
    switching: bool | None = None,
    compensation_threshold: float | None = None,
    anticipation: str | None = None,
    adaptive: bool | None = None,
    automata: int = 30,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Scheduler = None,
    out: Path | None = None,
) -> Result:
    """One treatment with its Standard baseline and its control, or a whole experiment.

    None stands for the default.
    """
    game = _given(
        state=state,
        collection_length=collection_length,
        targets=targets,
        switching=switching,
    )
    extras = _given(
        compensation_threshold=compensation_threshold,
        anticipation=anticipation,
        adaptive=adaptive,
    )
    parsed = Thresholds() if thresholds is None else Thresholds.parse(thresholds)
    settings = Settings(thresholds=parsed, **extras)
    chosen = game | _given(thresholds=thresholds)
    if experiment is None:
        treatments = experiments.single(Game(**game), settings)
    elif chosen:
        raise RunError(
            "An experiment sets its own games and thresholds. Leave out"
            f" {_option(next(iter(chosen)))}, or else --experiment."
        )
    else:
        treatments = experiments.treatments(experiments.design(experiment), settings)
    command = _command(
        experiment=experiment, **chosen, **extras, automata=automata, seed=seed
    )

    with on_cluster(scheduler):
        folder = new_folder(out, "truth-table")
        started_s = time.process_time()
        tables = measure(treatments, automata, seed, workers)
    result = _write_results(folder, tables, experiment, seed, command)
    fields = {
        **result,
        "treatments": len(treatments),
        "cpu_s": time.process_time() - started_s,
        "run": folder,
        "report": folder / REPORT,
    }
    return Result(fields, f"{result.text}\nReport: {folder / REPORT}")
