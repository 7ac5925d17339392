"""Draws a round as an animated GIF, with hitboxes, HP and energy bars and actions."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import (
    COMPETITION_HP,
    FLOOR,
    FRAMES_PER_SECOND,
    MAX_ENERGY,
    MOVE,
    NO_ATTACK,
    STAGE_WIDTH,
)
from fightingice_bridge.rounds import (
    ATTACK_FIELDS,
    PLAYER_FIELDS,
    PROJECTILE_FIELDS,
    Round,
)

_SCALE = 2 / 3
_WIDTH = round(STAGE_WIDTH * _SCALE)
_HEIGHT = round(FLOOR * _SCALE) + 14
# One picture for three frames, shown for 50 ms, is the game's own speed.
_EVERY_FRAMES = 3
_FRAME_MS = 50
_LAST_FRAME_MS = 1500
_BAR_WIDTH = 270
_MARGIN = 14
_FONT = ImageFont.load_default(14)
_LONGEST_TITLE = 60

_GIF_COMMENT = b"A round drawn by CATNeuro"

# Pillow holds every picture until the file is written: about 1 GB for this many frames.
MAX_GIF_FRAMES = 10_800

_PALETTE = (
    "f7f8fa",
    "c5ccd6",
    "1f2933",
    "0072b2",
    "d55e00",
    "9ccbe6",
    "f3bf99",
    "e69f00",
)
# Positions in the palette. Each of P2's colours comes directly after P1's.
_PAPER = 0
_RULE = 1
_INK = 2
_BODY = 3
_PALE_BODY = 5
_ENERGY = 7
_ATTACK_TYPE = (MOVE.names or ()).index("attack_type")


def _named(fields: tuple[str, ...], values: np.ndarray) -> dict[str, int]:
    return dict(zip(fields, values.tolist(), strict=True))


def _box(fields: dict[str, int]) -> list[float]:
    """Return a hitbox's left, top, right and bottom in the picture's pixels."""
    left, right = sorted((fields["left"], fields["right"]))
    top, bottom = sorted((fields["top"], fields["bottom"]))
    return [_SCALE * edge for edge in (left, top, right, bottom)]


def _bar(
    draw: ImageDraw.ImageDraw,
    index: int,
    top: int,
    height: int,
    share: float,
    colour: int,
) -> None:
    """Draw a bar that is `share` full and empties toward the player's own edge."""
    for width, fill in ((_BAR_WIDTH, _RULE), (_BAR_WIDTH * min(share, 1), colour)):
        if width > 0:
            left = _WIDTH - _MARGIN - width if index else _MARGIN
            draw.rectangle((left, top, left + width, top + height), fill)


def _draw_body(draw: ImageDraw.ImageDraw, index: int, player: dict[str, int]) -> None:
    left, top, right, bottom = _box(player)
    fill = _BODY if player["control"] else _PALE_BODY
    draw.rectangle((left, top, right, bottom), fill + index, _BODY + index, 2)
    eye = right - 7 if player["facing_right"] else left + 7
    draw.rectangle((eye - 2, top + 10, eye + 2, top + 14), _INK)


@functools.lru_cache
def _fitted(title: str) -> str:
    """Cut the start off a title that would not fit over its bar, beside the HP."""
    room = _BAR_WIDTH - _FONT.getlength("P1 000 HP")
    shown = title[-_LONGEST_TITLE:]
    while _FONT.getlength(shown) > room:
        shown = shown[1:]
    return title if shown == title else f"...{shown[3:]}"


def _draw_status(
    draw: ImageDraw.ImageDraw, played: Round, index: int, player: dict[str, int]
) -> None:
    """Draw a player's name, HP, energy and action in its corner."""
    edge = _WIDTH - _MARGIN if index else _MARGIN
    anchor = "ra" if index else "la"
    if played.hp_limit:
        hp = max(player["hp"], 0)
        hp_share = hp / played.hp_limit
    else:
        hp = player["hp"]
        hp_share = 1 + hp / COMPETITION_HP
    title = f"P{index + 1} {_fitted(played.title(index))}   {hp} HP"
    draw.text((edge, 10), title, _INK, anchor=anchor)
    _bar(draw, index, 30, 12, hp_share, _BODY + index)
    _bar(draw, index, 46, 4, player["energy"] / MAX_ENERGY, _ENERGY)
    draw.text((edge, 56), Action(player["action"]).name, _BODY + index, anchor=anchor)


def _draw_attacks(draw: ImageDraw.ImageDraw, played: Round, row: int) -> None:
    attacks = [_named(PROJECTILE_FIELDS, shot) for shot in played.projectiles[row]]
    for owner in range(2):
        attack = _named(ATTACK_FIELDS, played.attacks[row, owner])
        attacks.append({"owner": owner, **attack})
    for attack in attacks:
        if attack["action"] == NO_ATTACK:
            continue
        move = played.characters[attack["owner"]].moves[attack["action"]]
        if move[_ATTACK_TYPE]:
            draw.rectangle(_box(attack), _ENERGY, _BODY + attack["owner"], 2)


def draw_state(played: Round, row: int, frame: int) -> Image.Image:
    """Draw one of a round's states, with the clock at `frame`."""
    picture = Image.new("P", (_WIDTH, _HEIGHT), _PAPER)
    picture.putpalette(bytes.fromhex("".join(_PALETTE)))
    draw = ImageDraw.Draw(picture)
    draw.font = _FONT
    draw.rectangle((0, FLOOR * _SCALE, _WIDTH, _HEIGHT), _RULE)
    clock = f"{frame / FRAMES_PER_SECOND:.0f} s"
    draw.text((_WIDTH / 2, 38), clock, _INK, anchor="mm")
    for index in range(2):
        player = _named(PLAYER_FIELDS, played.players[row, index])
        _draw_body(draw, index, player)
        _draw_status(draw, played, index, player)
    _draw_attacks(draw, played, row)
    return picture


def _pictures(played: Round) -> Iterator[Image.Image]:
    last = len(played.players) - 1
    for row in [*range(0, last, _EVERY_FRAMES), last]:
        picture = draw_state(played, row, row)
        picture.info["duration"] = _LAST_FRAME_MS if row == last else _FRAME_MS
        yield picture


def write_gif(played: Round, path: Path) -> None:
    """Draw a round. A pale body has no control, and amber boxes are attacks."""
    if len(played.keys) > MAX_GIF_FRAMES:
        raise GameError(
            f"The round has {len(played.keys):,} frames, and a GIF may show at most"
            f" {MAX_GIF_FRAMES:,}. Draw a shorter round."
        )
    pictures = _pictures(played)
    next(pictures).save(
        path,
        "GIF",
        save_all=True,
        append_images=pictures,
        loop=0,
        optimize=False,
        comment=_GIF_COMMENT,
    )


def is_drawn_round(path: Path) -> bool:
    """Return whether a file is a GIF that `write_gif` made."""
    try:
        with Image.open(path, formats=["GIF"]) as picture:
            return picture.info.get("comment") == _GIF_COMMENT
    except (OSError, Image.DecompressionBombError):
        return False
