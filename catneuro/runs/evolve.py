"""The architecture search as a stage of a job: generation after generation, each saved
when it is finished.
"""

import json
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

import pandas as pd
from pydantic import TypeAdapter

from catneuro.genome.lowering import Assembly
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.runs.checkpoint import Checkpoint, Saved
from catneuro.runs.config import RunConfig
from catneuro.runs.errors import RunError
from catneuro.runs.files import write_bytes, write_frame
from catneuro.runs.folder import FORMAT_VERSION, MODEL, Run, RunFolder
from catneuro.runs.progress import Report
from catneuro.runs.tracking import Tracker
from catneuro.search.evolution import Evolution, Trial
from catneuro.training.evaluator import DIVERGED, OUT_OF_TIME, Evaluator, Outcome
from catneuro.training.problem import Problem
from catneuro.training.trainer import Engine

TRIALS = "trials.parquet"

_HOPELESS_GENERATIONS = 5


@dataclass(frozen=True)
class Record:
    """One candidate of one generation.

    It is a repeat if its outcome has another number.
    """

    number: int
    generation: int
    source: str
    donor: int | None
    outcome: Outcome

    @property
    def was_trained(self) -> bool:
        return self.outcome.number == self.number and self.outcome.rows_trained > 0

    @property
    def row(self) -> dict[str, object]:
        fields = vars(self.outcome) | vars(self) | {"trained_as": self.outcome.number}
        return {name: value for name, value in fields.items() if name != "outcome"}

    def trial(self, assembly: Assembly) -> Trial | None:
        outcome = self.outcome
        return (
            None
            if outcome.loss is None
            else Trial(outcome.number, assembly, outcome.loss, outcome.size)
        )


@dataclass(frozen=True)
class Trained:
    """An assembly with its weights. `loss` is on held-out rows."""

    number: int
    assembly: Assembly
    network: Network
    weights: Weights
    loss: float


_RECORDS = TypeAdapter(list[Record])


def generation_metrics(
    records: list[Record], sources: list[str], before: Mapping[str, float] | None = None
) -> list[dict[str, float]]:
    """Figures for each generation.

    `best_loss` and `best_size` are of the best so far, those `before` included.
    """
    by_generation: dict[int, list[Record]] = {}
    for record in records:
        by_generation.setdefault(record.generation, []).append(record)
    before = {"best_loss": math.inf, "best_size": 0, "evaluated": 0, **(before or {})}
    metrics = []
    best = (before["best_loss"], before["best_size"])
    trained = before["evaluated"]
    for generation in by_generation.values():
        sound = sorted(
            (each.outcome.loss, each.outcome.size)
            for each in generation
            if each.outcome.loss is not None
        )
        best = min([best, *sound])
        trained = trained + sum(each.was_trained for each in generation)
        shares = Counter(each.source for each in generation)
        figures: dict[str, float] = {
            "evaluated": trained,
            "failed": len(generation) - len(sound),
        }
        figures |= {
            f"share/{source.replace(':', '.')}": shares[source] / len(generation)
            for source in sources
        }
        if best[0] < math.inf:
            figures |= {"best_loss": best[0], "best_size": best[1]}
        if sound:
            sizes = sorted(size for _, size in sound)
            figures |= {"lowest_loss": sound[0][0]}
            figures |= {
                "median_loss": sound[len(sound) // 2][0],
                "median_size": sizes[len(sound) // 2],
            }
        metrics.append(figures)
    return metrics


def _trials(records: list[Record]) -> pd.DataFrame:
    return pd.DataFrame(each.row for each in records).astype(
        {"donor": "Int64", "loss": float}
    )


def saved_search(
    run: RunFolder,
) -> tuple[pd.DataFrame, list[Trial], dict[int, Weights]] | None:
    """What the checkpoint holds: the trials so far, the best of them, and weights by
    candidate.
    """
    if not (saved := Checkpoint(run, _RECORDS).load()):
        return None
    best = TypeAdapter(list[Trial]).validate_python(json.loads(saved.evolution)["best"])
    return _trials(saved.records), best, saved.weights


class Search:
    """With a run folder, it goes on from what is saved there."""

    def __init__(
        self,
        task: Problem,
        config: RunConfig,
        engine: Engine,
        pool: Executor,
        run: Run | None,
    ) -> None:
        self._task = task
        self._config = config
        self._run = run
        self.evolution = Evolution(config.search, task.lowering, config.seed)
        self._evaluator = Evaluator(task, config.training, engine, pool, config.seed)
        self.records: list[Record] = []
        self._metrics: list[dict[str, float]] = []
        self._fingerprints: set[str] = set()
        self._checkpoint = run and Checkpoint(run, _RECORDS)
        if self._checkpoint and (saved := self._checkpoint.load()):
            self.evolution.restore(saved.evolution)
            self._evaluator.weights = saved.weights
            self._evaluator.remember(record.outcome for record in saved.records)
            self._add(saved.records)

    def _add(self, records: list[Record]) -> None:
        self.records += records
        self._metrics += generation_metrics(
            records, self.evolution.source_names, *self._metrics[-1:]
        )
        self._fingerprints.update(
            record.outcome.fingerprint for record in records if record.was_trained
        )

    @property
    def evaluated(self) -> int:
        """Distinct candidates that were trained."""
        return len(self._fingerprints)

    @property
    def metrics(self) -> list[dict[str, float]]:
        return self._metrics.copy()

    def best(self, count: int) -> list[Trained]:
        """In the order of the ranking."""
        return self._trained(self.evolution.best[:count])

    def front(self) -> list[Trained]:
        return self._trained(self.evolution.front)

    def _trained(self, trials: list[Trial]) -> list[Trained]:
        weights = self._evaluator.weights
        lower = self._task.lowering
        return [
            Trained(
                trial.number,
                trial.assembly,
                lower(trial.assembly),
                weights[trial.number],
                trial.loss,
            )
            for trial in trials
        ]

    def run(
        self,
        deadline: float,
        report: Report,
        on_generation: Callable[[], object] = lambda: None,
    ) -> None:
        """Until the generations, the patience or the time run out.

        The first generation is always begun.
        """
        evolution = self.evolution
        began = time.monotonic()
        first = self.evolution.generation
        limit = self._config.search.generations or math.inf
        while not evolution.finished and (
            time.monotonic() < deadline or not evolution.best
        ):
            if not evolution.best and evolution.generation >= _HOPELESS_GENERATIONS:
                break
            self.generation(deadline)
            on_generation()
            by_clock = (time.monotonic() - began) / max(deadline - began, 1e-9)
            best = "".join(
                f", best loss {each.loss:.4f} with {each.size:,} weights"
                for each in evolution.best[:1]
            )
            status = (
                f"generation {evolution.generation}, {self.evaluated:,}"
                f" candidates{best}"
            )
            report(
                max(by_clock, (evolution.generation - first) / (limit - first)), status
            )
        self._write_trials()
        if not evolution.best:
            raise RunError(self._why_all_failed())

    def generation(self, deadline: float) -> None:
        """Evaluate one, and save it."""
        generation = self.evolution.generation
        candidates = self.evolution.ask()
        records = [
            Record(each.number, generation, each.source, each.donor, outcome)
            for each, outcome in zip(
                candidates, self._evaluator.evaluate(candidates, deadline), strict=True
            )
        ]
        self.evolution.tell(
            [
                record.trial(each.assembly)
                for record, each in zip(records, candidates, strict=True)
            ]
        )
        self._add(
            [record for record in records if record.outcome.failure != OUT_OF_TIME]
        )
        results = {
            trial.number for trial in (*self.evolution.best, *self.evolution.front)
        }
        self._evaluator.forget_all_but(
            self.evolution.donors() if self._config.training.inheritance else results
        )
        if self._run and self._checkpoint:
            state = Saved(
                self.evolution.to_json().decode(), self.records, self._evaluator.weights
            )
            self._checkpoint.save(generation, state, self._run.budget.spent_s)
            self._run.note_time()

    def _write_trials(self) -> None:
        if self._run:
            write_frame(
                self._run / TRIALS, _trials(self.records), {"version": FORMAT_VERSION}
            )

    def _why_all_failed(self) -> str:
        diverged = sum(record.outcome.failure == DIVERGED for record in self.records)
        if diverged:
            return (
                f"All {diverged} candidates that were trained diverged. Lower"
                " search.space.learning_rates."
            )
        smallest = min(record.outcome.size for record in self.records)
        return (
            f"No candidate fits in {self._config.max_weights:,} weights: the smallest"
            f" needs {smallest:,}."
        )


def following(
    search: Search, run: Run, tracker: Tracker, export: Callable[[Trained], bytes]
) -> Callable[[], None]:
    """What a job does after a generation: tell MLflow, and keep the best model for a
    run that is cut short.
    """
    written = None

    def on_generation() -> None:
        nonlocal written
        tracker.generations(search.metrics)
        if (best := search.evolution.best) and best[0].number != written:
            write_bytes(run / MODEL, export(search.best(1)[0]))
            written = best[0].number

    return on_generation
