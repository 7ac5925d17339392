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
from catneuro.runs.progress import progress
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
    treatments: pd.DataFrame
    curves: pd.DataFrame


class Outcome(NamedTuple):
    result: dict[str, Any]
    text: str


def _play_all(
    treatments: Sequence[Treatment], automata: int, seed: int, workers: int | None
) -> Generator[Trials, None, None]:
    """An automaton's seed depends only on its place and its selection policy, so a
    treatment is the same in any run.
    """
    seeds: dict[str, Any] = {
        selection: stream.generate_state(automata, np.uint64)
        for selection, stream in zip(
            ("standard", "tactic"), np.random.SeedSequence(seed).spawn(2), strict=True
        )
    }
    starts = range(0, automata, _AUTOMATA_PER_TASK)
    tasks = [
        (game, settings, seeds[settings.selection][start : start + _AUTOMATA_PER_TASK])
        for (game, settings, *_), start in itertools.product(treatments, starts)
    ]
    if not current_cluster.get():  # Compiles, if need be, where Ctrl-C can reach it.
        play(*tasks[0][:2], tasks[0][2][:1])
    with task_pool(workers) as pool:
        parts = pool.in_order(play, tasks)
        for _ in treatments:
            yield Trials(
                *map(
                    np.concatenate,
                    zip(*itertools.islice(parts, len(starts)), strict=True),
                )
            )


def factors(treatment: Treatment) -> dict[str, Any]:
    """The columns of a treatment's row that are known before it is played."""
    game = treatment.game
    settings = treatment.settings
    thresholds = {"thresholds": str(settings.thresholds), **asdict(settings.thresholds)}
    return {
        "learner": treatment.learner,
        **asdict(game),
        **({} if treatment.learner == "standard" else thresholds),
        **{
            name: getattr(settings, name)
            for name in ("compensation_threshold", "adaptive", "anticipation")
        },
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
    """Play the treatments, comparing each with the Standard one listed before it for
    its game.
    """
    if automata < 2:
        raise RunError(
            "The measures compare samples, so a treatment needs at least 2 automata,"
            f" not {automata}."
        )
    standard: dict[Game, Runs] = {}
    rows = []
    lines = []
    # Roughly as the contests.
    work = np.cumsum([treatment.game.collection_length + 2 for treatment in treatments])
    with (
        progress("TruthTable") as report,
        closing(_play_all(treatments, automata, seed, workers)) as played,
    ):
        for index, (treatment, trials) in enumerate(
            zip(treatments, played, strict=True)
        ):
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
            lines.append(
                {"treatment": np.full(len(line["contest"]), index, np.int32), **line}
            )
            report(
                work[index] / work[-1],
                f"{index + 1:,} of {len(treatments):,} treatments",
            )
    columns = {
        name: np.concatenate([line[name] for line in lines]) for name in lines[0]
    }
    return Tables(pd.DataFrame(rows), pd.DataFrame(columns))


def _write_tables(folder: Path, seed: int, **tables: pd.DataFrame) -> None:
    for name, table in tables.items():
        write_frame(folder / f"{name}.parquet", table, {**FORMAT, "seed": seed})


def _given(**options: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in options.items()
        if value is not None and value is not False
    }


def _command(options: dict[str, Any]) -> str:
    """The command line that repeats a run."""
    words = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")
        for name, value in _given(**options).items()
    ]
    return " ".join(["catneuro truth-table", *words])


def _treatment(tables: Tables, command: str) -> tuple[Outcome, str]:
    standard, tactic, control = (row for _, row in tables.treatments.iterrows())
    result = {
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
        f" {standard.termination:,})\nWithout borrowing: Payoff {control.payoff:.1f},"
        f" Expense {control.expense:+,.0f}"
    )
    return Outcome(result, text), treatment_page(*tables, command)


def _experiment(
    number: int, tables: Tables, judged: pd.DataFrame, command: str
) -> tuple[Outcome, str]:
    payoff, expense = tables.treatments.query("learner == 'tactic'")[
        ["payoff", "expense"]
    ].mean()
    result = {
        "payoff": payoff,
        "expense": expense,
        "verdicts": judged.to_dict("records"),
    }
    lines = [
        f"Experiment {number}: mean Payoff {payoff:.1f}, mean Expense {expense:+,.0f}"
    ]
    lines += [
        f"{row.conclusion:>3}  {row.verdict:<14}  {row.claim}"
        for row in judged.itertuples()
    ]
    return Outcome(result, "\n".join(lines)), experiment_page(
        number, *tables, judged, command
    )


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
) -> Outcome:
    """One treatment with its Standard baseline and its control, or a whole experiment.

    None stands for the default.
    """
    factors = _given(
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
    settings = Settings(
        thresholds=Thresholds() if thresholds is None else Thresholds.parse(thresholds),
        **extras,
    )
    factor_options = factors | _given(thresholds=thresholds)
    if experiment is None:
        treatments = experiments.single(Game(**factors), settings)
    elif factor_options:
        option = "--" + next(iter(factor_options)).replace("_", "-")
        raise RunError(
            f"An experiment sets its own games and thresholds. Leave out {option}, or"
            " else --experiment."
        )
    else:
        treatments = experiments.treatments(experiments.design(experiment), settings)
    command = _command(
        {
            "experiment": experiment,
            **factor_options,
            **extras,
            "automata": automata,
            "seed": seed,
        }
    )

    with on_cluster(scheduler):
        folder = new_folder(out, "truth-table")
        started_s = time.process_time()
        tables = measure(treatments, automata, seed, workers)
    _write_tables(folder, seed, **tables._asdict())
    if experiment is None:
        (result, text), page = _treatment(tables, command)
    else:
        judged = verdicts(Results(*tables))
        _write_tables(folder, seed, verdicts=judged)
        (result, text), page = _experiment(experiment, tables, judged, command)
    write_bytes(report := folder / "report.html", page.encode())
    result |= {
        "treatments": len(treatments),
        "cpu_s": time.process_time() - started_s,
        "run": folder,
        "report": report,
    }
    return Outcome(result, f"{text}\nReport: {report}")
