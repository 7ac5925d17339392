"""The last stage of a search on signals: the best train for ever longer, in rounds.

A short training favours small amounts of augmentation, and one split favours whoever
was lucky on it. So the rounds try other amounts, and use several folds if rows are few.
The winner then has a last course on all training rows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import TypeAdapter

from catneuro.data.rows import Rows
from catneuro.data.signals.holdout import Division
from catneuro.genome.lowering import Assembly
from catneuro.network.values import Weights
from catneuro.network.weights import packed, unpacked
from catneuro.runs.budget import Span
from catneuro.runs.evolve import Search, Trained
from catneuro.runs.pieces import Pieces
from catneuro.runs.task import Context
from catneuro.runs.workers import worker_count
from catneuro.tasks.signal.config import SignalConfig
from catneuro.tasks.signal.contenders import ROUNDS, Contender, shortlist
from catneuro.tasks.signal.courses import Allowance, CourseTrainer
from catneuro.training.metrics import Metric
from catneuro.training.signal_problem import SignalProblem
from catneuro_base import clock

# Each round's share of the stage's time. The last is the winner's course.
_SHARES = (0.2, 0.2, 0.3, 0.3)
_EPOCH_FACTORS = (0.5, 0.5, 1.0, 1.5)
# Without a budget: the stage's time for each generation, in candidates' trainings.
_TRAININGS_PER_GENERATION = 9
_EPOCHS_FOR_A_FOLD = 40
_LEAST_TRAINING = 0.4  # of a candidate's; a new schedule that is shorter only harms
_CHEAPER = 0.9
_OVERTRAINED = 0.15  # a rise of the loss, from one round to a later one
_NOTE = TypeAdapter(list[tuple[int, Assembly, float]])


def _before_overtraining(winners: Sequence[Contender]) -> Contender | None:
    """The winner of an earlier round, if the last round's is clearly worse."""
    if not winners:
        return None
    best = min(winners, key=lambda each: each.loss)
    harm = winners[-1].loss - best.loss
    return best if harm > _OVERTRAINED * abs(best.loss) else None


class FinalistStage:
    """Turns a search's best candidates into trained models.

    Args:
        problem: All the rows.
        division: Their folds.
        metric: What the finalists are chosen by.
        config: The settings, sized to the data.
        context: The engine, the threads and the run folder.
        keep: Called with the best network so far, after each round.
    """

    def __init__(
        self,
        problem: SignalProblem,
        division: Division,
        metric: Metric,
        config: SignalConfig,
        context: Context,
        keep: Callable[[Trained], object],
    ) -> None:
        self._problem = problem
        self._division = division
        self._metric = metric
        self._config = config
        self._context = context
        self._keep = keep
        self._trainer = CourseTrainer(
            problem, config.training, context.engine, config.seed
        )
        self._pieces = Pieces(context.run)
        self._workers = worker_count(config.workers)
        self._span = Span(0, math.inf)
        self._untimed_s = 0.0

    def _held_rows(self, folds: int) -> Rows:
        """The targets of the first folds' validation rows."""
        held = np.concatenate(
            [each.validation for each in self._division.folds[:folds]]
        )
        data = self._problem.data
        return data._replace(dense=data.values).take(held)

    def run(self, search: Search, span: Span) -> list[Contender]:
        """The winner, a runner-up, and cheaper networks if costs are limited."""
        contenders = self._race(search, span)
        lowering = self._problem.lowering
        for limit in lowering.limits if self._context.run else ():
            cheapest = min(search.front(), key=lambda each: limit.measure(each.network))
            costs = [limit.measure(each.trained.network) for each in contenders]
            if limit.measure(cheapest.network) < _CHEAPER * min(costs):
                contenders.append(self._scored(cheapest, [cheapest.weights], 0.0))
        return contenders

    def _race(self, search: Search, span: Span) -> list[Contender]:
        config = self._config
        self._span = Span(span.at(config.search_share), span.end)
        if span.end < math.inf and not Pieces.begun(self._context.run):
            self._span = Span.until(span.end)
        trainings = _TRAININGS_PER_GENERATION * search.evolution.generation
        self._untimed_s = trainings * config.candidate_s
        candidates = shortlist(
            search.best(config.search.keep_best), config.finalists.count
        )
        ranked = [self._scored(each, [each.weights], 0.0) for each in candidates]
        earlier: list[Contender] = []
        with self._context.progress("Training the finalists") as report:
            for number, entrants in enumerate(ROUNDS):
                finished = self._round(number, entrants(ranked, config.search.space))
                if finished:
                    ranked = finished
                    earlier.append(ranked[0])
                    self._keep(replace(ranked[0].trained, weights=ranked[0].weights[0]))
                report(sum(_SHARES[: number + 1]), f"best loss {ranked[0].loss:.4f}")
            if best := _before_overtraining(earlier):
                return self._last_course([best], afresh=True)
            return self._last_course(ranked[:2], afresh=False)

    def _scored(
        self, trained: Trained, weights: list[Weights], epochs: float
    ) -> Contender:
        folds = zip(weights, self._division.folds, strict=False)
        outputs = np.concatenate(
            [
                self._trainer.outputs(trained, own, fold.validation)
                for own, fold in folds
            ]
        )
        loss = self._metric.loss(outputs, self._held_rows(len(weights)))
        return Contender(trained, weights, epochs, outputs, loss)

    def _work_s(self, number: int) -> float:
        """The time of all workers together that is left for that round."""
        if self._span.end == math.inf:
            return _SHARES[number] * self._untimed_s
        end = self._span.at(sum(_SHARES[: number + 1]))
        return self._workers * (end - clock.now())

    def _allowance(self, number: int, trainings: int, epochs: float) -> Allowance:
        by_clock = self._span.end < math.inf
        if by_clock:
            trainings = self._workers * math.ceil(trainings / self._workers)
        return Allowance(self._work_s(number) / trainings, by_clock, epochs)

    def _folds(self, number: int, entrants: Sequence[Contender]) -> int:
        """The first round has as many as its time allows, and the others the same."""
        if entrants[0].epochs:
            return len(entrants[0].weights)
        problem = self._problem
        rows = _EPOCHS_FOR_A_FOLD * len(problem.split.train)
        needed_s = max(problem.candidate_s, rows * problem.usual_row_s)
        affordable = int(self._work_s(number) / (len(entrants) * needed_s))
        return max(1, min(affordable, len(self._division.folds)))

    def _round(self, number: int, entrants: list[Contender]) -> list[Contender]:
        """The entrants after more training, the best first; none without time."""
        name = f"round-{number}"
        if self._pieces.note(name) is None:
            least_s = _LEAST_TRAINING * self._problem.candidate_s
            entrants = entrants[: max(0, int(self._work_s(number) / least_s))]
            self._save(
                name, self._trained_further(number, entrants) if entrants else []
            )
        scored = self._context.pool.map(
            lambda each: self._scored(*each), self._load(name)
        )
        sound = [each for each in scored if math.isfinite(each.loss)]
        return sorted(sound, key=lambda each: each.loss)

    def _trained_further(
        self, number: int, entrants: Sequence[Contender]
    ) -> list[Contender]:
        folds = self._folds(number, entrants)
        jobs = [(at, fold) for at in range(len(entrants)) for fold in range(folds)]
        allowance = self._allowance(number, len(jobs), _EPOCH_FACTORS[number])

        def train(job: tuple[int, int]) -> tuple[Weights, float]:
            at, fold = job
            trained = entrants[at].trained
            own = dict(enumerate(entrants[at].weights))
            epochs = allowance.epochs * self._trainer.epochs_of(trained)
            rows = self._division.folds[fold].train
            limit = replace(allowance, epochs=epochs)
            return self._trainer.train(
                trained, own.get(fold), rows, limit, (number, fold)
            )

        results = list(self._context.pool.map(train, jobs))
        further = []
        for at, entrant in enumerate(entrants):
            weights, epochs = zip(*results[at * folds : (at + 1) * folds], strict=True)
            total = entrant.epochs + epochs[0]
            further.append(replace(entrant, weights=list(weights), epochs=total))
        return further

    def _last_course(self, leaders: list[Contender], afresh: bool) -> list[Contender]:
        """If longer training did harm, it starts `afresh`, as long as was best."""
        number = len(_SHARES) - 1
        name = f"round-{number}"
        has_spare_worker = self._workers > 1 or self._span.end == math.inf
        if not (self._context.run and has_spare_worker):
            leaders = leaders[:1]
        division = self._division
        rows = division.trainable
        if not self._config.finalists.refit:
            rows = division.folds[0].train
        allowance = self._allowance(number, 1, _EPOCH_FACTORS[number])

        def train(leader: Contender) -> Contender:
            trained = leader.trained
            epochs = allowance.epochs * self._trainer.epochs_of(trained)
            limit = replace(allowance, epochs=leader.epochs if afresh else epochs)
            start = None if afresh else leader.weights[0]
            weights, _ = self._trainer.train(trained, start, rows, limit, (number,))
            return replace(leader, weights=[weights])

        if self._pieces.note(name) is None:
            has_time = allowance.seconds >= _LEAST_TRAINING * self._problem.candidate_s
            self._save(
                name, list(self._context.pool.map(train, leaders)) if has_time else []
            )
        for at, (_, (weights,), _) in enumerate(self._load(name)[: len(leaders)]):
            leaders[at] = self._better_of(leaders[at], weights, rows)
        return leaders

    def _better_of(
        self, leader: Contender, last: Weights, rows: np.ndarray
    ) -> Contender:
        """A last course on those rows is given up if it diverged or was too short."""
        before = self._scored(leader.trained, leader.weights[:1], leader.epochs)
        after = self._scored(leader.trained, [last], leader.epochs)
        if not after.loss <= before.loss:
            return leader
        saw_validation = np.isin(self._division.folds[0].validation, rows).any()
        return replace(leader, final=last) if saw_validation else after

    def _save(self, name: str, contenders: Sequence[Contender]) -> None:
        every = [weights for each in contenders for weights in each.weights]
        note = [(e.trained.number, e.trained.assembly, e.epochs) for e in contenders]
        arrays = packed(dict(enumerate(every)))
        self._pieces.put(name, arrays, _NOTE.dump_json(note).decode())

    def _load(self, name: str) -> list[tuple[Trained, list[Weights], float]]:
        entries = _NOTE.validate_json(self._pieces.note(name) or "[]")
        every = unpacked(self._pieces.arrays(name))
        loaded = []
        for at, (number, assembly, epochs) in enumerate(entries):
            folds = len(every) // len(entries)
            weights = [every[at * folds + fold] for fold in range(folds)]
            network = self._problem.lowering(assembly)
            trained = Trained(number, assembly, network, weights[0], math.nan)
            loaded.append((trained, weights, epochs))
        return loaded
