"""Trains the candidates of a search, and saves each generation when it is finished."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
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
from catneuro.runs.files import write_frame
from catneuro.runs.folder import FORMAT_VERSION, Run, RunFolder
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.progress import Report
from catneuro.search.evolution import Candidate
from catneuro.search.ranking import Score
from catneuro.search.state import Trial
from catneuro.training.evaluator import DIVERGED, OUT_OF_TIME, Evaluator, Outcome
from catneuro.training.problem import Problem
from catneuro.training.trainer import Engine
from catneuro_base import clock

TRIALS = "trials.parquet"

# A search gives up after this many generations without any result.
_HOPELESS_GENERATIONS = 5
# One that counts its trainings gives up after this many in a row without a training.
_BARREN_GENERATIONS = 20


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
        del fields["outcome"], fields["costs"]
        return fields | self.outcome.costs

    @property
    def score(self) -> Score | None:
        """The loss, the size and any other limited costs, or None if it failed."""
        if self.outcome.loss is None:
            return None
        return Score(
            (self.outcome.loss, self.outcome.size, *self.outcome.costs.values())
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


def _generation_metrics(
    records: Sequence[Record], sources: Sequence[str], before: Mapping[str, float]
) -> dict[str, float]:
    """The figures of one generation, given those of the one before.

    `evaluated`, `best_loss` and `best_size` are of the whole search so far.
    """
    scores = sorted(each.score.aims[:2] for each in records if each.score)
    trainings = sum(each.was_trained for each in records)
    figures = {
        "evaluated": before.get("evaluated", 0) + trainings,
        "failed": len(records) - len(scores),
    }
    made_by = Counter(each.source for each in records)
    for source in sources:
        figures[f"share/{source.replace(':', '.')}"] = made_by[source] / len(records)
    leaders = scores[:1]
    if "best_loss" in before:
        leaders.append((before["best_loss"], before["best_size"]))
    if leaders:
        figures["best_loss"], figures["best_size"] = min(leaders)
    if scores:
        middle = len(scores) // 2
        figures["lowest_loss"] = scores[0][0]
        figures["median_loss"] = scores[middle][0]
        figures["median_size"] = sorted(size for _, size in scores)[middle]
    return figures


def _trials(records: list[Record]) -> pd.DataFrame:
    frame = pd.DataFrame(each.row for each in records)
    return frame.astype({"donor": "Int64", "loss": float})


def saved_trials(run: RunFolder) -> tuple[pd.DataFrame, Saved[Record]] | None:
    """The trials in the checkpoint, and all of it. This loads no cell's class."""
    saved = Checkpoint(run, _RECORDS).load()
    return saved and (_trials(saved.records), saved)


class Search:
    """Evolves networks for a problem, and trains a generation of them at a time.

    Args:
        task: The rows, the loss and the lowering.
        config: The settings of the search and of training, and the seed.
        engine: What trains a network.
        pool: The workers that train.
        run: The folder to save in, and to go on from. With None nothing is saved.
        trainings: Stop at exactly this many trainings, whatever the settings'
            generations and patience. A repeat, or a network too large to train,
            does not count.
    """

    def __init__(
        self,
        task: Problem,
        config: RunConfig,
        engine: Engine,
        pool: Executor,
        run: Run | None,
        trainings: int | None = None,
    ) -> None:
        self._task = task
        self._config = config
        self._run = run
        self._most_trainings = trainings
        self.evolution = graph_evolution(config.search, task.lowering, config.seed)
        self._evaluator = Evaluator(task, config.training, engine, pool, config.seed)
        self.records: list[Record] = []
        self.trainings = 0
        self._last_training_generation = -1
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
        sources = self.evolution.source_names
        for _, generation in itertools.groupby(records, lambda each: each.generation):
            before = self._metrics[-1] if self._metrics else {}
            self._metrics.append(_generation_metrics(list(generation), sources, before))
        for record in records:
            if record.was_trained:
                self.trainings += 1
                self._last_training_generation = record.generation
                self._fingerprints.add(record.outcome.fingerprint)

    @property
    def evaluated(self) -> int:
        """How many distinct candidates were trained."""
        return len(self._fingerprints)

    @property
    def metrics(self) -> list[dict[str, float]]:
        """The figures of each generation."""
        return self._metrics.copy()

    def best(self, count: int) -> list[Trained]:
        """The best networks so far, in the order of the ranking."""
        return [self._trained(trial) for trial in self.evolution.best[:count]]

    def front(self) -> list[Trained]:
        """The networks that no other beats in both loss and costs."""
        return [self._trained(trial) for trial in self.evolution.front]

    def _trained(self, trial: Trial[Assembly]) -> Trained:
        network = self._task.lowering(trial.assembly)
        weights = self._evaluator.weights[trial.number]
        return Trained(trial.number, trial.assembly, network, weights, trial.loss)

    def run(
        self,
        deadline: float,
        report: Report,
        on_generation: Callable[[], object] = lambda: None,
        loss_scale: float = 1.0,
    ) -> None:
        """Search until the generations, patience, trainings or time run out.

        `deadline` is on `clock.now`. It is ignored until there is some result.
        `loss_scale` puts the loss that is reported into the target's units.
        """
        began = clock.now()
        first = self.evolution.generation
        last = self._config.search.generations or math.inf
        while not self._is_over(deadline):
            self.generation(deadline)
            on_generation()
            by_clock = (clock.now() - began) / max(deadline - began, 1e-9)
            by_count = (self.evolution.generation - first) / max(last - first, 1)
            report(max(by_clock, by_count), self._status(loss_scale))
        if self._run:
            trials = _trials(self.records)
            write_frame(self._run / TRIALS, trials, {"version": FORMAT_VERSION})
        if not self.evolution.best:
            raise RunError(self._why_all_failed())

    def _is_over(self, deadline: float) -> bool:
        evolution = self.evolution
        if self._most_trainings is None:
            finished = evolution.finished
        else:
            barren = evolution.generation - self._last_training_generation - 1
            finished = (
                self.trainings >= self._most_trainings or barren >= _BARREN_GENERATIONS
            )
        if evolution.best:
            return finished or clock.now() >= deadline
        return finished or evolution.generation >= _HOPELESS_GENERATIONS

    def _status(self, loss_scale: float) -> str:
        generation = self.evolution.generation
        status = f"generation {generation}, {self.evaluated:,} candidates"
        if best := self.evolution.best:
            loss = loss_scale * best[0].loss
            status += f", best loss {loss:.5g} with {best[0].size:,} weights"
        return status

    def generation(self, deadline: float) -> None:
        """Evaluate one generation, breed the next, and save."""
        evolution = self.evolution
        generation = evolution.generation
        records = self._evaluate(evolution.ask_generation(), deadline)
        for record in records:
            evolution.tell(record.number, record.score, same_as=record.outcome.number)
        for untrained in evolution.outstanding:
            evolution.skip(untrained.number)
        self._add(records)

        # Once the offspring are known, fewer weights need keeping.
        evolution.breed()
        if self._config.training.inheritance:
            needed = evolution.donors()
        else:
            needed = {trial.number for trial in (*evolution.best, *evolution.front)}
        self._evaluator.forget_all_but(needed)
        if self._run and self._checkpoint:
            state = evolution.to_json().decode()
            saved = Saved(state, self.records, self._evaluator.weights)
            self._checkpoint.save(generation, saved, self._run.budget.spent_s)
            self._run.note_time()

    def _evaluate(
        self, candidates: list[Candidate[Assembly]], deadline: float
    ) -> list[Record]:
        """The records of those for which the time and the trainings suffice."""
        generation = self.evolution.generation
        allowed = len(candidates)
        if self._most_trainings is not None:
            allowed = self._most_trainings - self.trainings
        records = []
        while candidates and allowed > 0:
            group = candidates[:allowed]
            candidates = candidates[allowed:]
            outcomes = self._evaluator.evaluate(group, deadline)
            for each, outcome in zip(group, outcomes, strict=True):
                record = Record(
                    each.number, generation, each.source, each.donor, outcome
                )
                allowed -= record.was_trained
                if outcome.failure != OUT_OF_TIME:
                    records.append(record)
        return records

    def _why_all_failed(self) -> str:
        diverged = sum(record.outcome.failure == DIVERGED for record in self.records)
        if diverged:
            return (
                f"All {diverged} candidates that were trained diverged. Lower"
                " search.space.learning_rates."
            )
        costs = pd.DataFrame(record.row for record in self.records)
        limits = self._task.lowering.all_limits
        tightest = max(limits, key=lambda each: costs[each.name].min() / each.most)
        if tightest.name == "size" and self._config.max_weights:
            tightest = tightest._replace(most=self._config.max_weights)
        return tightest.refusal(int(costs[tightest.name].min()))
