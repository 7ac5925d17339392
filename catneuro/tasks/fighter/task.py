"""The fighter as a task: learn a policy table, search on it, play off the finalists."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from catneuro.assessment.record import Verdict
from catneuro.assessment.truth import at_most
from catneuro.data.rows import Rows
from catneuro.data.splits import Holdout, split_groups
from catneuro.export.onnx_graph import to_onnx
from catneuro.genome.lowering import Lowering
from catneuro.genome.perceptron import mlp
from catneuro.runs.budget import Span
from catneuro.runs.device import device_figures, device_limits, require_room
from catneuro.runs.engine import resolve_device
from catneuro.runs.errors import RunError
from catneuro.runs.evolve import Search, Trained
from catneuro.runs.files import digest
from catneuro.runs.fingerprints import Outline
from catneuro.runs.folder import FORMAT_VERSION, LEARNER, Run
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.learning_curve import extend_curve
from catneuro.runs.migrations.table_rows import former_episode_split
from catneuro.runs.short_search import time_verdicts
from catneuro.runs.task import Context, Finalist, Tables, Task
from catneuro.runs.verify import verify_export
from catneuro.runs.workers import worker_count
from catneuro.tasks.fighter import learn
from catneuro.tasks.fighter.assessment import play_tables
from catneuro.tasks.fighter.config import FighterConfig
from catneuro.tasks.fighter.finalists import Played, Students, play_off, ranked_by_play
from catneuro.tasks.fighter.models import whole_of
from catneuro.tasks.fighter.players import NetworkPlayer, inputs_of
from catneuro.tasks.fighter.yardstick import (
    YARDSTICK_S,
    against_yardstick,
    yardstick_figures,
)
from catneuro.training.problem import Problem, Scorer
from catneuro.training.trainer import Engine
from catneuro_base.files import remove
from fightingice_bridge.arena import compile_arena
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.model import METADATA_KEY, Matchup, Model
from policy.league import League
from policy.matchups import sparring_partners
from policy.table import PolicyTable, read_matchup, read_table

TABLE = "table.parquet"

# Kept back from the budget for the exports, the report with its rounds, and MLflow.
_CLOSING_S = 7.0
_CHECKED_ROWS = 2000

# The learning curve takes about a hundredth of the learner's time.
_CURVE_ROUNDS = 32
_CURVE_EVERY_ITERATIONS = 4


def outline_of(table: Path) -> Outline:
    """The facts by which a user can tell one policy table from another."""
    matchup = read_matchup(table)
    fighters = (
        f"for {matchup.character.name} against {matchup.opponent_names} by the rules of"
        f" {matchup.rules}"
    )
    return {"rows": pq.read_metadata(table).num_rows, "fighters": fighters}


def _lowering(matchup: Matchup, config: FighterConfig) -> Lowering:
    return Lowering(
        inputs_of(matchup.layout),
        CHOICE_COUNT,
        config.search.space.concatenate_up_to,
        config.max_weights,
        device_limits(config, whole_of),
    )


def problem_of(
    table: PolicyTable, config: FighterConfig, began_in_format: int = FORMAT_VERSION
) -> Problem:
    """Learning the table's probabilities, with whole episodes held out."""
    holdout = Holdout(config.validation_share, config.test_share, config.seed)
    if began_in_format < 3:
        split = former_episode_split(table.episodes, holdout)
    else:
        split = split_groups(table.episodes, holdout, "episodes")[0]
    data = Rows.sparse(table.slots, table.values, table.probabilities)
    return Problem(data, split, "divergence", _lowering(table.matchup, config))


def _measure_learner(run: Run, league: League) -> None:
    """Add a point to the learning curve, at the first iteration and every few after."""
    if (league.iterations - 1) % _CURVE_EVERY_ITERATIONS:
        return
    score = against_yardstick(league.settled(), league.matchup, _CURVE_ROUNDS)
    figures = {"states_tried": league.rows, "yardstick_hp": score.mean_hp_difference}
    extend_curve(run, league.iterations, figures)


class FighterTask(Task[FighterConfig]):
    """A search for a FightingICE player.

    Args:
        config: The settings.
        matchup: Who plays whom, by which rules.
        began_in_format: The format that a resumed run began in.

    Example:
        >>> config = fighter_config("quick", {})
        >>> FighterTask(config, matchup_for(config)).title
        'the policy table of TABBY against TABBY'
    """

    _table: PolicyTable  # set by `prepare`

    def __init__(
        self,
        config: FighterConfig,
        matchup: Matchup,
        began_in_format: int = FORMAT_VERSION,
    ) -> None:
        self.config = config
        self._matchup = matchup
        self._began_in_format = began_in_format
        self._verdicts: list[Verdict] = []

    @property
    def title(self) -> str:
        character = self._matchup.character.name
        return f"the policy table of {character} against {self._matchup.opponent_names}"

    @property
    def folder_name(self) -> str:
        return self._matchup.character.name.lower()

    @property
    def compile_own_code(self) -> Callable[[], None]:
        return compile_arena

    def about(self) -> dict[str, Any]:
        config = self.config
        given = {}
        if table := config.table:
            config = config.model_copy(update={"table": table.resolve()})
            given["table"] = {"sha256": digest(table), **outline_of(table)}
        return {
            "config": config.model_dump(mode="json"),
            "matchup": json.loads(self._matchup.to_json()),
            "given": given,
        }

    def introduction(self) -> list[str]:
        return [learn.describe(self._matchup)]

    def check_settings(self, config: FighterConfig) -> None:
        """Find now what would otherwise stop the job after the table is learned."""
        search = config.search
        resolve_device(config.device)
        sparring_partners(self._matchup, config.learn)
        lowering = _lowering(self._matchup, config)
        first = graph_evolution(search, lowering, config.seed).ask_generation()
        if not (config.budget_s or search.generations or search.patience):
            raise RunError(
                "Nothing would end this search. Give budget_s, search.generations or"
                " search.patience."
            )
        if config.validation_share + config.test_share > 0.9:
            raise RunError(
                "validation_share and test_share must leave at least a tenth of the"
                " table for training."
            )
        least = mlp(lowering.inputs, [1], CHOICE_COUNT).weight_count
        if config.max_weights and config.max_weights < least:
            raise RunError(
                f"max_weights is {config.max_weights:,}, but the smallest player needs"
                f" {least:,}."
            )
        # Some first candidate, with all its widths at 1, must fit the device.
        narrowest = [lowering.at_scale(each.assembly, 0) for each in first]
        smallest = max(narrowest, key=replace(lowering, max_weights=None).room)
        require_room(lowering.limits, smallest, config.int8)

    def prepare(self, context: Context) -> Problem:
        """Read the policy table, or learn it into the run folder."""
        config = self.config
        run = context.run
        assert run is not None
        if config.table or (run / TABLE).exists():
            self._table = read_table(config.table or run / TABLE)
        else:
            league = League(
                self._matchup, config.learn, NetworkPlayer.untrained, config.seed
            )
            deadline = self.span(context).at(config.learn_share)
            measure = None
            if config.tracking.enabled:
                measure = partial(_measure_learner, run)
            self._table = learn.learn_table(
                league, context.pool, deadline, run, measure
            )
            learn.save_table(self._table, run / TABLE)
            run.note_time()
            remove(run / LEARNER)
        return self.problem(config)

    def problem(self, config: FighterConfig) -> Problem:
        # The task's own seed splits the episodes, whatever the search's seed is.
        config = config.model_copy(update={"seed": self.config.seed})
        return problem_of(self._table, config, self._began_in_format)

    def span(self, context: Context, resumed: bool = False) -> Span:
        config = self.config
        waves = math.ceil(config.finalists.count / worker_count(config.workers))
        return context.budget.span(_CLOSING_S + waves * YARDSTICK_S)

    def search_deadline(self, context: Context, span: Span) -> float:
        learn_share = 0.0 if self.config.table else self.config.learn_share
        return span.at(1 - (1 - learn_share) * self.config.finalist_share)

    def finish(
        self, search: Search, problem: Problem, context: Context, span: Span
    ) -> list[Finalist]:
        self._verdicts = time_verdicts(search, self.config)
        students = Students(self._table, self.config, context.pool, context.run)
        candidates = search.best(self.config.finalists.count)
        with context.progress("Finalists") as report:
            ranked = play_off(
                students, candidates, problem, context.engine, span.end, report
            )
        test = Scorer(problem, problem.split.test)
        if self.config.int8:
            rounded = [self._in_int8(each, problem, students) for each in ranked]
            ranked = ranked_by_play(rounded)
        finalists = [
            self._finalist(each, problem, test, context.engine) for each in ranked
        ]
        return list(context.pool.map(self._with_yardstick, finalists))

    def _in_int8(self, played: Played, problem: Problem, students: Students) -> Played:
        """The player with its weights rounded, and the score that it has then."""
        from catneuro.training.int8 import CALIBRATION_ROWS, quantised  # PyTorch

        trained = played.trained
        rows = problem.data.take(at_most(problem.split.train, CALIBRATION_ROWS))
        inputs = rows.matrix(self._matchup.layout.width)
        network, weights = quantised(trained.network, trained.weights, inputs)
        rounded = replace(trained, network=network, weights=weights)
        score = students.score(Model(self.export(rounded)))
        return replace(played, trained=rounded, score=score)

    def _with_yardstick(self, finalist: Finalist) -> Finalist:
        figures = yardstick_figures(Model(finalist.model), self.config.finalists.rounds)
        return replace(finalist, metrics=figures | finalist.metrics)

    def _finalist(
        self, played: Played, problem: Problem, test: Scorer, engine: Engine
    ) -> Finalist:
        """Export the player and measure it."""

        def test_loss(student: Trained) -> float:
            return test(engine.step(student.network, student.weights, problem.loss))

        network = played.trained.network
        weights = played.trained.weights
        score = played.score
        model = self.export(played.trained)
        checked = problem.data.take(problem.split.test[:_CHECKED_ROWS])
        metrics = {
            "weights": network.weight_count,
            "validation_loss": played.trained.loss,
            "distilled_test_loss": test_loss(played.distilled),
            "test_loss": test_loss(played.trained),
            "tuned": played.was_tuned,
            "mean_hp_difference": score.mean_hp_difference,
            "mean_hp_difference_margin": score.margin or 0.0,
            "win_share": score.wins / score.rounds,
            "rounds": score.rounds,
            "export_difference": verify_export(model, network, weights, checked),
            **device_figures(whole_of(network, weights)),
        }
        return Finalist(played.distilled, network, weights, model, metrics)

    @property
    def _metadata(self) -> dict[str, str]:
        return {METADATA_KEY: self._matchup.to_json()}

    def export(self, trained: Trained) -> bytes:
        return to_onnx(trained.network, trained.weights, self._metadata)

    def summary(self, finalists: Sequence[Finalist]) -> Mapping[str, Any]:
        return {
            "character": self._matchup.character.name,
            "opponent": self._matchup.opponent_names,
            "table_rows": len(self._table),
            "verdicts": [verdict.model_dump() for verdict in self._verdicts],
        }

    def assess(self, winner: Trained, seed: int, rounds: int) -> tuple[bytes, Tables]:
        """The winner as it would play, which is sharpened, and how it fights."""
        player = NetworkPlayer(
            self._matchup.layout, winner.network, winner.weights, "divergence"
        ).sharpened(self.config.finalists.sharpening)
        tables = play_tables(player, self._table, rounds, seed)
        return player.to_onnx(self._metadata), tables
