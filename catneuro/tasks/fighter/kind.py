"""A fighter's search as a kind of run: resuming it, its report and its result."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from catneuro.assessment.text import counted
from catneuro.report.fights import Fights
from catneuro.report.search.data import ReportData
from catneuro.runs.engine import resolve_device
from catneuro.runs.errors import RunError
from catneuro.runs.fingerprints import find_again
from catneuro.runs.folder import MODEL, Run, RunFolder
from catneuro.runs.pipeline import SearchKind
from catneuro.runs.tracked import Challenge, Registered
from catneuro.tasks.fighter import yardstick
from catneuro.tasks.fighter.analysis import play_fights
from catneuro.tasks.fighter.config import FighterConfig, matchup_for, stored_matchup
from catneuro.tasks.fighter.players import inputs_of
from catneuro.tasks.fighter.task import TABLE, FighterTask, outline_of
from catneuro_base import shell
from fightingice_bridge.arena import BuiltIn, Player
from fightingice_bridge.function_player import FunctionPlayer
from fightingice_bridge.game.characters import Character
from fightingice_bridge.model import Matchup, Model
from fightingice_bridge.scripted import one_move_player, runner
from policy.errors import PolicyError
from policy.table import read_teacher_and_rival

_REPORT_ROUNDS = 30  # against each opponent, as Waris played each model
_STALLERS = {
    "a player that only jumps": one_move_player("JUMP"),
    "a player that runs away": FunctionPlayer(runner, stateless=True),
}


def _teachers(run: RunFolder, matchup: Matchup) -> dict[str, Model]:
    """The teacher and its rival, where they play an opposing character.

    They are kept in the policy table, so without it there are none.
    """
    about = run.read_about()
    teachers = {}
    with suppress(RunError, PolicyError):
        table = run / TABLE
        if given := about["config"]["table"]:
            table = find_again(Path(given), about["given"]["table"], run.path)
        teacher, rival = map(Model, read_teacher_and_rival(table))
        if matchup.character in matchup.opponents:
            teachers["its teacher"] = teacher
        if rival.matchup.character != matchup.character:
            teachers["its teacher's rival"] = rival
    return teachers


def _fights(run: RunFolder, matchup: Matchup, seed: int) -> dict[str, Fights]:
    """Play the look-ahead opponent as each character, the teachers and two stallers."""
    model = Model(run / MODEL)
    meetings: list[tuple[str, Player, Character]] = []
    for character in matchup.opponents:
        meetings.append(("the look-ahead opponent", BuiltIn.LOOK_AHEAD, character))
    for name, teacher in _teachers(run, matchup).items():
        meetings.append((name, teacher, teacher.matchup.character))
    for name, staller in _STALLERS.items():
        meetings.append((name, staller, matchup.opponent))
    fights = {}
    for name, opponent, character in meetings:
        title = f"{name} ({character.name})" if matchup.further_opponents else name
        pairing = matchup.against(character)
        fights[title] = play_fights(model, opponent, pairing, _REPORT_ROUNDS, seed)
    return fights


def _warnings(summary: Mapping[str, Any]) -> list[str]:
    return [verdict["text"] for verdict in summary.get("verdicts", ())]


class FighterKind(SearchKind[FighterConfig]):
    """A search for a FightingICE player.

    Example:
        >>> KIND.search(fighter_config("quick", {}))["yardstick_hp"]
    """

    name = "fighter"
    config_type = FighterConfig

    def new_task(self, config: FighterConfig) -> FighterTask:
        return FighterTask(config, matchup_for(config))

    def stored_task(self, run: Run) -> FighterTask:
        config = self.config_of(run)
        return FighterTask(config, stored_matchup(run), run.began_in_format)

    def check(self, run: Run, began_with: Mapping[str, Any]) -> None:
        """The config must be sound, and a given policy table the same."""
        config = self.config_of(run)
        resolve_device(config.device)
        if not config.table:
            return
        if not run.about["given"]:
            raise RunError(
                f"{run.path} learns its own table, and cannot be given another."
            )
        known = run.about["given"]["table"]
        found = find_again(config.table, known, run.path, outline_of)
        run.about["config"]["table"] = str(found)

    def model_name(self, run: Run) -> str:
        matchup = stored_matchup(run)
        opponents = sorted(opponent.name for opponent in matchup.opponents)
        return f"catneuro-{matchup.character.name}-vs-{'-'.join(opponents)}"

    def same_task(self, run: Run, other: Registered) -> bool:
        theirs = Model(other.folder / MODEL).matchup
        return yardstick.same_game(stored_matchup(run), theirs)

    def challenge(self, run: Run, holder: Registered) -> Challenge:
        return yardstick.challenge(Model(run / MODEL), Model(holder.folder / MODEL))

    def describe(self, data: ReportData, run: RunFolder) -> ReportData:
        """Add the characters, and some rounds that the model plays now."""
        matchup = stored_matchup(run)
        fights = {}
        if (run / MODEL).is_file():
            fights = _fights(run, matchup, data.config["seed"])
        architecture = data.architecture
        if architecture:
            architecture = replace(architecture, inputs=inputs_of(matchup.layout))
        characters = (matchup.character.name, matchup.opponent_names)
        return replace(
            data, architecture=architecture, characters=characters, fights=fights
        )

    def key_figures(self, summary: Mapping[str, Any]) -> dict[str, float]:
        keys = ("yardstick_hp", "yardstick_win_share", "weights")
        return {key: summary[key] for key in keys if key in summary}

    def headline(self, summary: Mapping[str, Any]) -> list[str]:
        if "yardstick_hp" not in summary:  # a result of an older release
            return []
        template = (
            "Strength: {yardstick_hp:+.0f} ± {yardstick_hp_margin:.0f} HP a round"
            " against the yardstick, winning {yardstick_win_share:.0%} of"
            " {yardstick_rounds} rounds. Compare searches by this figure."
        )
        return [template.format_map(summary), *_warnings(summary)]

    def text(self, fields: Mapping[str, Any]) -> str:
        candidates = counted(fields["evaluated"], "candidate")
        generations = counted(fields["generations"], "generation")
        origin = (
            f"{fields['model']} plays {fields['character']} with {fields['weights']:,}"
            f" weights, the best of {candidates} in {generations}."
        )
        own_figures = (
            "Against its teacher and the teacher's snapshots it won {win_share:.0%} of"
            " {rounds} rounds ({mean_hp_difference:+.0f} HP).\n"
            "Test loss {distilled_test_loss:.4f} as distilled, {test_loss:.4f} as it"
            " plays."
        )
        play = shell.command("catneuro", "play", fields["model"])
        lines = [
            origin,
            *self.headline(fields),
            own_figures.format_map(fields),
            f"Try it: {play} --opponent look-ahead --rounds 100",
        ]
        return "\n".join(lines)


KIND = FighterKind()
