"""A round as an animated GIF: bodies, attacks, health and energy bars, and the names of
the actions.
"""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.state import (
    COMPETITION_HP,
    FLOOR,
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
# the game's own speed
_EVERY_FRAMES = 3
_FRAME_MS = 50
_LAST_FRAME_MS = 1500
_BAR_WIDTH = 270
_MARGIN = 14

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
# P2's colours follow P1's
_PAPER = 0
_RULE = 1
_INK = 2
_BODY = 3
_PALE_BODY = 5
_ENERGY = 7
_ATTACK_TYPE = (MOVE.names or ()).index("attack_type")


def _box(fields: dict[str, int]) -> list[float]:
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
    """It empties toward the player's own edge."""
    for width, fill in ((_BAR_WIDTH, _RULE), (_BAR_WIDTH * min(share, 1), colour)):
        if width > 0:
            left = _WIDTH - _MARGIN - width if index else _MARGIN
            draw.rectangle((left, top, left + width, top + height), fill)


def _pictures(played: Round) -> Iterator[Image.Image]:
    font = ImageFont.load_default(14)
    last = len(played.players) - 1
    for row in [*range(0, last, _EVERY_FRAMES), last]:
        picture = Image.new("P", (_WIDTH, _HEIGHT), _PAPER)
        picture.putpalette(bytes.fromhex("".join(_PALETTE)))
        draw = ImageDraw.Draw(picture)
        draw.rectangle((0, FLOOR * _SCALE, _WIDTH, _HEIGHT), _RULE)
        draw.text((_WIDTH / 2, 38), f"{row / 60:.0f} s", _INK, font, "mm")
        attacks = [
            dict(zip(PROJECTILE_FIELDS, shot, strict=True))
            for shot in played.projectiles[row].tolist()
        ]
        for index, character in enumerate(played.characters):
            player = dict(
                zip(PLAYER_FIELDS, played.players[row, index].tolist(), strict=True)
            )
            attacks.append(
                {
                    "owner": index,
                    **dict(
                        zip(
                            ATTACK_FIELDS,
                            played.attacks[row, index].tolist(),
                            strict=True,
                        )
                    ),
                }
            )
            left, top, right, bottom = _box(player)
            draw.rectangle(
                (left, top, right, bottom),
                (_BODY if player["control"] else _PALE_BODY) + index,
                _BODY + index,
                2,
            )
            eye = right - 7 if player["facing_right"] else left + 7
            draw.rectangle((eye - 2, top + 10, eye + 2, top + 14), _INK)

            edge, anchor = (_WIDTH - _MARGIN, "ra") if index else (_MARGIN, "la")
            hp = max(player["hp"], 0) if played.hp_limit else player["hp"]
            draw.text(
                (edge, 10),
                f"P{index + 1} {character.name}   {hp} HP",
                _INK,
                font,
                anchor,
            )
            _bar(
                draw,
                index,
                30,
                12,
                hp / played.hp_limit if played.hp_limit else 1 + hp / COMPETITION_HP,
                _BODY + index,
            )
            _bar(draw, index, 46, 4, player["energy"] / MAX_ENERGY, _ENERGY)
            draw.text(
                (edge, 56), Action(player["action"]).name, _BODY + index, font, anchor
            )
        for attack in attacks:
            if (
                attack["action"] != NO_ATTACK
                and played.characters[attack["owner"]].moves[attack["action"]][
                    _ATTACK_TYPE
                ]
            ):
                draw.rectangle(_box(attack), _ENERGY, _BODY + attack["owner"], 2)
        picture.info["duration"] = _LAST_FRAME_MS if row == last else _FRAME_MS
        yield picture


def write_gif(played: Round, path: Path) -> None:
    """A pale body has no control. Amber boxes are attacks."""
    pictures = _pictures(played)
    next(pictures).save(
        path, "GIF", save_all=True, append_images=pictures, loop=0, optimize=False
    )
