"""The refusal of a file that a newer CATNeuro wrote."""

from fightingice_bridge.game.errors import GameError


def require_format(source: object, name: str, found: int, newest: int, error: type[ValueError] = GameError) -> None:
    if found > newest:
        raise error(f"{source} has {name} format {found}, and this CATNeuro reads up to {newest}. Upgrade CATNeuro.")
