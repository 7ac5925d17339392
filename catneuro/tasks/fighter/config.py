"""The settings of a fighter's job, and the matchup that they describe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from catneuro.runs.config import (
    STRICT,
    RunConfig,
    Share,
    overlaid,
    read_config,
    validated,
    with_limits,
)
from catneuro.tasks.fighter.game import rules_in
from fightingice_bridge.game.characters import Rules, load_character
from fightingice_bridge.model import Matchup
from policy.league import matchup_of
from policy.settings import LearnSettings


class FinalistSettings(BaseModel):
    model_config = STRICT

    count: int = Field(
        3, ge=1, description="How many of the best assemblies are trained in full."
    )
    epochs: int = Field(20, ge=1, description="Most passes over the whole table.")
    tuning_rows: int = Field(
        2_000_000,
        ge=0,
        description=(
            "States of their own that get rollouts, in a job with no budget; 0 for no"
            " tuning."
        ),
    )
    hardening_share: float = Field(
        0.0,
        ge=0,
        le=0.6,
        description=(
            "Share of the leader's tuning for a best response that spars with it."
        ),
    )
    sharpening: float = Field(
        4.0,
        gt=0,
        description="Factor on the finalists' logits, which makes them more decisive.",
    )
    rounds: int = Field(
        600,
        ge=2,
        description="Simulated rounds against the teacher and its snapshots, for each.",
    )


class FighterConfig(RunConfig):
    game: Path | None = Field(
        None,
        description=(
            "A FightingICE folder. Without one, the built-in fighter is learned."
        ),
    )
    character: str | None = Field(
        None, description="Default: ZEN, or the built-in fighter if there is no game."
    )
    opponent_character: str | None = Field(
        None, description="Default: the same character."
    )
    rules: Rules | None = Field(
        None,
        description='"7.0" or "7.1". Default: those of the game in the folder, or 7.1.',
    )
    table: Path | None = Field(
        None, description="A policy table to search on, in place of learning one."
    )
    learn_share: Share = Field(
        0.48, description="Share of the budget for learning the table."
    )
    finalist_share: Share = Field(
        0.35, description="Share of the rest for the finalists."
    )
    learn: LearnSettings = LearnSettings()
    finalists: FinalistSettings = FinalistSettings()


def fighter_config(
    name: str,
    options: Mapping[str, Any],
    budget_s: float | None = None,
    generations: int | None = None,
) -> FighterConfig:
    fields = with_limits(overlaid(read_config(name), options), budget_s, generations)
    if isinstance(fields.get("rules"), float):
        fields["rules"] = str(fields["rules"])
    return validated(FighterConfig, fields, name)


def configured_matchup(config: FighterConfig) -> Matchup:
    character = load_character(config.game, config.character)
    opponent = load_character(config.game, config.opponent_character or character.name)
    return matchup_of(
        character,
        opponent,
        config.rules or rules_in(config.game) or "7.1",
        config.learn,
    )


def learning_config(
    name: str, options: Mapping[str, Any], budget_s: float | None
) -> FighterConfig:
    """For learning alone.

    Unless a budget is given, that takes the share that it would have of the whole job.
    """
    config = fighter_config(name, options, budget_s)
    if budget_s is None and config.budget_s is not None:
        return config.model_copy(
            update={"budget_s": config.budget_s * config.learn_share}
        )
    return config
