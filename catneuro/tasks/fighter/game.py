"""What a user's game folder says about the rules and the characters."""

import warnings
from pathlib import Path

from fightingice_bridge.client.installation import JAR, Installation
from fightingice_bridge.game.characters import Character, Rules


def rules_in(game: Path | None) -> Rules | None:
    """The version of the game in a folder, if it has more than character files."""
    return Installation.at(game).version if game and (game / JAR).is_file() else None


def warn_if_changed(learned: Character, met: Character, where: object) -> None:
    if changes := learned.differences(met):
        warnings.warn(
            f"{met.name} in {where} differs from the {learned.name} that was learned,"
            f" in {changes}. Expect weaker play, or learn again with that data.",
            stacklevel=1,
        )
