"""Lists recorded rounds, checks the simulator against them, and draws them."""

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
    """Replace each folder by the logs and traces in it. Not every shell expands `*`."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        inside = sorted([*path.glob("*.npz"), *path.glob("*.parquet")])
        if not inside:
            raise RunError(f"{path} holds no .npz or .parquet file.")
        files += inside
    return files


def replay(
    paths: Sequence[Path], game: Path | None, rules: Rules | None, check: bool
) -> dict[str, Any]:
    """List the result of each recorded round.

    With `check`, stop at the first field in which the simulator departs from a record,
    and describe it under `difference`.
    """
    rounds = []
    rules = rules or rules_in(game)
    for path in _files(paths):
        for number, played in enumerate(read_rounds(path, game), 1):
            summary = {
                "file": path,
                "round": number,
                "characters": [each.name for each in played.characters],
                "players": played.player_names,
                "titles": [played.title(0), played.title(1)],
                "hp": played.final_hp().tolist(),
                "frames": len(played.keys),
            }
            rounds.append(summary)
            if not check:
                continue
            checked = dataclasses.replace(played, rules=rules or played.rules)
            difference = checked.first_difference()
            if difference:
                text = f"{path}, round {number}: {difference}."
                return {"rounds": rounds, "difference": text}
    return {"rounds": rounds, "difference": None}


def draw(path: Path, game: Path | None, number: int, out: Path) -> None:
    """Draw the round with this number, counting from 1, as an animated GIF.

    It may replace an earlier drawing of a round, but no other file.
    """
    from fightingice_bridge.animation import is_drawn_round, write_gif

    if not out.parent.is_dir():
        raise RunError(f"There is no folder {out.parent} to write {out.name} in.")
    if out.exists() and not (out.is_file() and is_drawn_round(out)):
        raise RunError(
            f"{out} already exists, and is not a round that CATNeuro drew. Remove it,"
            " or choose another --gif."
        )
    rounds = read_rounds(_files([path])[0], game)
    played = next(itertools.islice(rounds, number - 1, None), None)
    if played is None:
        raise RunError(f"{path} has fewer than {number} rounds.")
    with replacing(out) as scratch:
        write_gif(played, scratch)
