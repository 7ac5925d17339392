"""The settings of a fighter's job, and the matchup that they describe."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, field_validator

from catneuro.runs.config import (
    STRICT,
    RunConfig,
    Share,
    load_config,
)
from catneuro.runs.errors import RunError
from catneuro.runs.folder import RUN, RunFolder
from catneuro.tasks.fighter.game import rules_in, warn_if_changed
from fightingice_bridge.game.characters import Rules, load_character
from fightingice_bridge.model import Matchup
from policy.matchups import matchup_of
from policy.settings import LearnSettings
from policy.table import read_matchup


class FinalistSettings(BaseModel):
    """The settings under `finalists`. Each field's description says what it does.

    Example:
        >>> FinalistSettings(count=2).rounds
        600
    """

    model_config = STRICT

    count: int = Field(
        3, ge=1, description="How many of the best assemblies are trained in full."
    )
    epochs: int = Field(20, ge=1, description="Most passes over the whole table.")
    tuning_rows: int = Field(
        3_000_000,
        ge=0,
        description=(
            "States of their own play that they are tuned in, in a job with no budget;"
            " 0 for no tuning."
        ),
    )
    sharpening: float = Field(
        1.0,
        gt=0,
        description="Factor on the finalists' logits. Above 1 they are easier to read.",
    )
    rounds: int = Field(
        600,
        ge=2,
        description="Simulated rounds against the teacher and its snapshots, for each.",
    )


class FighterConfig(RunConfig):
    """All the settings of a fighter's job. Each field's description says what it does.

    Example:
        >>> FighterConfig(game="../FightingICE7.1", budget_s=600).finalists.count
        3
    """

    game: Path | None = Field(
        None,
        description=(
            "A FightingICE folder. Without one, the built-in fighter is learned."
        ),
    )
    character: str | None = Field(
        None, description="Default: ZEN, or the built-in fighter if there is no game."
    )
    opponent_character: str | tuple[str, ...] | None = Field(
        None, description="A name, or a list of names. Default: the same character."
    )
    rules: Rules | None = Field(
        None,
        description='"7.0" or "7.1". Default: those of the game in the folder, or 7.1.',
    )
    table: Path | None = Field(
        None, description="A policy table to search on, in place of learning one."
    )
    learn_share: Share = Field(
        0.76, description="Share of the budget for learning the table."
    )
    finalist_share: Share = Field(
        0.45, description="Share of the rest for the finalists."
    )
    learn: LearnSettings = LearnSettings()
    finalists: FinalistSettings = FinalistSettings()

    @field_validator("rules", mode="before")
    @classmethod
    def _as_text(cls, rules: Any) -> Any:
        """YAML reads 7.1 as a number."""
        return str(rules) if isinstance(rules, float) else rules

    @field_validator("opponent_character", mode="before")
    @classmethod
    def _as_name_or_names(cls, names: Any) -> Any:
        """A list of one is the same setting as its name, and an empty one is none."""
        if not isinstance(names, list | tuple):
            return names
        if len(names) == 1:
            return names[0]
        return names or None

    @property
    def opponent_characters(self) -> tuple[str, ...]:
        """The names that `opponent_character` gives, which may be none."""
        names = self.opponent_character or ()
        return (names,) if isinstance(names, str) else names


def fighter_config(
    name: str,
    options: Mapping[str, Any],
    budget_s: float | None = None,
    generations: int | None = None,
) -> FighterConfig:
    """The config of that name or file, with a command's options and limits."""
    return load_config(FighterConfig, name, options, budget_s, generations)


def configured_matchup(config: FighterConfig) -> Matchup:
    """The matchup that the settings name, with the characters of their game."""
    character = load_character(config.game, config.character)
    opponents = [
        load_character(config.game, name or character.name)
        for name in config.opponent_characters or [character.name]
    ]
    opponent, *further = dict.fromkeys(opponents)
    rules = config.rules or rules_in(config.game) or "7.1"
    return matchup_of(character, opponent, rules, config.learn, further)


def matchup_for(config: FighterConfig) -> Matchup:
    """The matchup of a search: that of its policy table, if it is given one."""
    table = config.table
    if not table:
        return configured_matchup(config)
    matchup = read_matchup(table)
    unlearned = [
        name for name in config.opponent_characters if not matchup.opponent_named(name)
    ]
    own = config.character or matchup.character.name
    if own.casefold() != matchup.character.name.casefold():
        unlearned.insert(0, own)
    if unlearned:
        raise RunError(
            f"{table} is for {matchup.character.name} against"
            f" {matchup.opponent_names}, not for {unlearned[0]}."
        )
    if config.game:
        for learned in dict.fromkeys([matchup.character, *matchup.opponents]):
            met = load_character(config.game, learned.name)
            warn_if_changed(learned, met, config.game)
    if config.rules not in (None, matchup.rules):
        raise RunError(
            f"{table} was learned by the rules of {matchup.rules}, not of"
            f" {config.rules}."
        )
    return matchup


def stored_matchup(run: RunFolder) -> Matchup:
    """The matchup that a run began with."""
    return Matchup.from_json(json.dumps(run.read_about()["matchup"]), str(run / RUN))


def learning_config(
    name: str, options: Mapping[str, Any], budget_s: float | None
) -> FighterConfig:
    """The settings for learning a table and no more.

    Unless a budget is given, learning takes the share that it has of the whole job.
    """
    config = fighter_config(name, options, budget_s)
    if budget_s is None and config.budget_s is not None:
        return config.model_copy(
            update={"budget_s": config.budget_s * config.learn_share}
        )
    return config
