"""Going through recorded rounds: their results, whether the simulator agrees with them,
and a moving picture.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from catneuro.runs.errors import RunError
from catneuro.runs.files import replacing
from catneuro.tasks.fighter.game import rules_in
from fightingice_bridge.game.characters import Rules
from fightingice_bridge.match_log import read_rounds


def _files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the logs and traces in it, since not every shell expands a
    pattern.
    """
    files = []
    for path in paths:
        inside = (
            sorted([*path.glob("*.npz"), *path.glob("*.parquet")])
            if path.is_dir()
            else [path]
        )
        if not inside:
            raise RunError(f"{path} holds no .npz or .parquet file.")
        files += inside
    return files


def replay(
    paths: Sequence[Path], game: Path | None, rules: Rules | None, check: bool
) -> dict[str, Any]:
    """With `check`, stop at the first field that the simulator has otherwise, and
    describe it as `difference`.
    """
    rounds = []
    rules = rules or rules_in(game)
    for path in _files(paths):
        for number, played in enumerate(read_rounds(path, game), 1):
            names = [each.name for each in played.characters]
            hp = played.player("hp")[-1]
            hp = hp.clip(0) if played.hp_limit else hp
            rounds.append(
                {
                    "file": path,
                    "round": number,
                    "characters": names,
                    "hp": hp.tolist(),
                    "frames": len(played.keys),
                }
            )
            difference = (
                check
                and dataclasses.replace(
                    played, rules=rules or played.rules
                ).first_difference()
            )
            if difference:
                return {
                    "rounds": rounds,
                    "difference": f"{path}, round {number}: {difference}.",
                }
    return {"rounds": rounds, "difference": None}


def draw(path: Path, game: Path | None, number: int, out: Path) -> None:
    from fightingice_bridge.animation import write_gif

    played = next(
        itertools.islice(read_rounds(_files([path])[0], game), number - 1, None), None
    )
    if played is None:
        raise RunError(f"{path} has fewer than {number} rounds.")
    with replacing(out) as scratch:
        write_gif(played, scratch)
