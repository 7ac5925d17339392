"""The matchups of a job's learners, and the sparring partners of its settings."""

from collections.abc import Sequence

from fightingice_bridge import layouts
from fightingice_bridge.game.characters import Character, Rules
from fightingice_bridge.model import Matchup, Model
from fightingice_bridge.opponents import simulated_opponent
from policy.opponents import Opponent, OpponentKind
from policy.settings import LearnSettings


def matchup_of(
    character: Character,
    opponent: Character,
    rules: Rules,
    settings: LearnSettings,
    further_opponents: Sequence[Character] = (),
) -> Matchup:
    """Pair a character with others, with the observation that the settings ask for."""
    if settings.observation == "thesis":
        layout = layouts.thesis()
    else:
        layout = layouts.with_round(layouts.standard(character, opponent))
    layout = layouts.with_identities(layout, [opponent, *further_opponents])
    return Matchup(character, opponent, rules, layout, tuple(further_opponents))


def opposing_matchup(
    matchup: Matchup, opponent: Character, settings: LearnSettings
) -> Matchup:
    """Return the matchup as one of its opponents sees it."""
    return matchup_of(opponent, matchup.character, matchup.rules, settings)


def model_as_opponent(model: Model, matchup: Matchup, kind: OpponentKind) -> Opponent:
    """Make a model an opponent that plays its own character."""
    name = model.matchup.character.name
    character = matchup.opponent_named(name)
    if character is None:
        model.matchup.require_character(matchup.opponent.name)
    return Opponent(model, kind, character=matchup.opponents.index(character))


def sparring_partners(matchup: Matchup, settings: LearnSettings) -> list[Opponent]:
    """Load the opponents that the settings name.

    A model plays its own character, and any other player each of the opposing ones.
    """
    partners = []
    for name in settings.opponents:
        player = simulated_opponent(name)
        if isinstance(player, Model):
            partners.append(model_as_opponent(player, matchup, OpponentKind.FIXED))
            continue
        for place in range(len(matchup.opponents)):
            partners.append(Opponent(player, OpponentKind.FIXED, character=place))
    return partners
