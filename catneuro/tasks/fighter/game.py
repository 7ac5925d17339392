"""What a user's game folder says about the rules and the characters."""

import warnings
from pathlib import Path

from fightingice_bridge.client.installation import JAR, Installation
from fightingice_bridge.game.characters import Character, Rules


def rules_in(game: Path | None) -> Rules | None:
    """Return the version of the game in a folder, or None if it has no jar."""
    if game is None or not (game / JAR).is_file():
        return None
    return Installation.at(game).version


def warn_if_changed(learned: Character, met: Character, where: object) -> None:
    """Warn if the character that a model meets in `where` is not as it learned."""
    changes = learned.differences(met)
    if changes:
        warnings.warn(
            f"{met.name} in {where} differs from the {learned.name} that was learned,"
            f" in {changes}. Expect weaker play, or learn again with that data.",
            stacklevel=1,
        )
