"""The results of `catneuro play`, as figures and as text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fightingice_bridge.competition import ended_by_clock
from fightingice_bridge.game.state import FRAMES_PER_SECOND
from fightingice_bridge.matches import Score

_SIDES = ("p1", "p2")

# A finished round, from our side. `side` is 0 for P1.
OUTCOME = np.dtype(
    [(name, "i4") for name in ("side", "hp", "opponent_hp", "frames", "skipped_frames")]
)


@dataclass
class Standing:
    """The rounds that have been played against one opponent.

    Args:
        opponent: Its name, as it was given.
        character: The character that it plays.
        batches: Arrays of OUTCOME records, in the order of play.
    """

    opponent: str
    character: str
    batches: list[np.ndarray] = field(default_factory=list)

    @property
    def outcomes(self) -> np.ndarray:
        return np.concatenate(self.batches)

    def rounds(self) -> list[dict[str, Any]]:
        """Describe each round."""
        rows = []
        for side, hp, opponent_hp, frames, _ in self.outcomes.tolist():
            is_knock_out = not ended_by_clock(hp, opponent_hp)
            row = {
                "opponent": self.opponent,
                "opponent_character": self.character,
                "side": _SIDES[side],
                "hp": hp,
                "opponent_hp": opponent_hp,
                "frames": frames,
                "knock_out_s": frames / FRAMES_PER_SECOND if is_knock_out else None,
            }
            rows.append(row)
        return rows


def figures(standings: Sequence[Standing], real: bool) -> dict[str, Any]:
    """Summarise all the rounds against these opponents."""
    outcomes = np.concatenate([each.outcomes for each in standings])
    hp = outcomes["hp"]
    opponent_hp = outcomes["opponent_hp"]
    differences = hp - opponent_hp
    knock_out_frames = outcomes["frames"][(opponent_hp == 0) & (hp > 0)]
    mean_knock_out_s = None
    if len(knock_out_frames):
        mean_knock_out_s = float(knock_out_frames.mean() / FRAMES_PER_SECOND)
    characters = dict.fromkeys(each.character for each in standings)
    summary = Score(differences).figures() | {
        "time_outs": int(ended_by_clock(hp, opponent_hp).sum()),
        "knock_outs": len(knock_out_frames),
        "mean_knock_out_s": mean_knock_out_s,
        "opponent_character": ", ".join(characters),
    }
    if real:
        results = ["side", "hp", "opponent_hp", "frames"]
        distinct = [set(each.outcomes[results].tolist()) for each in standings]
        summary["distinct_rounds"] = sum(map(len, distinct))
        summary["skipped_frames"] = int(outcomes["skipped_frames"].sum())
        summary["hp_differences"] = differences.tolist()
    return summary


def _sentences(result: dict[str, Any]) -> list[str]:
    margin = ""
    if result["margin"] is not None:
        margin = f" (95% interval: {result['margin']:.0f} either way)"
    opponent = result["opponents"][0]["opponent"]
    endings = f"The clock ended {result['time_outs']} of them"
    if result["knock_outs"]:
        endings += (
            f", and it won {result['knock_outs']} by a knock-out, after"
            f" {result['mean_knock_out_s']:.0f} s on average"
        )
    return [
        f"{result['character']} won {result['wins']} and drew {result['draws']} of"
        f" {result['rounds']} rounds against {opponent}. Mean HP difference"
        f" {result['mean_hp_difference']:+.0f}{margin}.",
        f"{endings}.",
    ]


def _table_row(each: dict[str, Any], with_character: bool) -> list[str]:
    lost = each["rounds"] - each["wins"] - each["draws"]
    lead = f"{each['mean_hp_difference']:+.0f}"
    if each["margin"] is not None:
        lead += f" ± {each['margin']:.0f}"
    knock_out = "-"
    if each["knock_outs"]:
        knock_out = f"{each['mean_knock_out_s']:.0f} s"
    counts = [str(count) for count in (each["wins"], each["draws"], lost)]
    name = each["opponent"]
    if with_character:
        name += f" ({each['opponent_character']})"
    return [name, *counts, lead, str(each["time_outs"]), knock_out]


def _table(result: dict[str, Any]) -> list[str]:
    from catneuro.assessment.text import aligned

    headings = ["Opponent", "Won", "Drawn", "Lost", "HP lead", "Time-outs", "Knock-out"]
    characters = {each["opponent_character"] for each in result["opponents"]}
    rows = [_table_row(each, len(characters) > 1) for each in result["opponents"]]
    return [
        *aligned([headings, *rows]),
        f"The lead is {result['character']}'s mean, with its 95% interval. Knock-out is"
        " the mean time that it took for one.",
    ]


def describe(result: dict[str, Any]) -> str:
    """Put a result in words, or in a table if there were several opponents."""
    lines = _table(result) if len(result["opponents"]) > 1 else _sentences(result)
    if result.get("distinct_rounds", result["rounds"]) < result["rounds"]:
        lines.append(
            f"Only {result['distinct_rounds']} of the rounds differ in their result or"
            " length."
        )
    return "\n".join(lines)
