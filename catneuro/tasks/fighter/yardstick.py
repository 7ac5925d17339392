"""The fixed opponent by which fighters are measured, and ranking two of them.

Each known character's yardstick is a small network, which was learned once and is
never changed. No scripted opponent would do: strong models beat them all alike. Any
other character gets the planner that sees the game without delay.

No model is trained, tuned or chosen against the yardstick within a search.
"""

import json
import math
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx

from catneuro.runs.tracked import Challenge
from fightingice_bridge.arena import BuiltIn, Player
from fightingice_bridge.matches import Match, Score
from fightingice_bridge.model import METADATA_KEY, Matchup, Model
from fightingice_bridge.observation import Layout

NETWORKS = Path(__file__).with_name("yardsticks")
# The CPU time that a finalist's rounds take, roughly.
YARDSTICK_S = 1.0

_LAYOUT_KEY = "layout"
_NETWORK_ROUNDS = 400
_PLANNER_ROUNDS = 100  # each takes five times as long
_SEED = 0
_CHALLENGE_SEED = 1
_CHALLENGE_ROUNDS = 600


def as_yardstick(model: Path) -> bytes:
    """A fighter's ONNX file without the characters' data, which is the game's own."""
    network = onnx.load(model)
    layout = json.dumps(asdict(Model(model).layout))
    onnx.helper.set_model_props(network, {_LAYOUT_KEY: layout})
    return network.SerializeToString()


def yardstick_for(matchup: Matchup) -> Player:
    """The fixed player of the matchup's first opposing character."""
    files = {file.stem: file for file in NETWORKS.glob("*.onnx")}
    file = files.get(matchup.opponent.name.upper())
    if file is None:
        return BuiltIn.NO_DELAY
    network = onnx.load(file)
    (stored,) = network.metadata_props
    layout = Layout.from_json(json.loads(stored.value))
    own = Matchup(matchup.opponent, matchup.character, matchup.rules, layout)
    onnx.helper.set_model_props(network, {METADATA_KEY: own.to_json()})
    return Model(network.SerializeToString())


def _score(
    players: tuple[Player, Player], of: Matchup, rounds: int, seed: int
) -> Score:
    return Match(players, (of.character, of.opponent), of.rules).score(rounds, seed)


def against_yardstick(
    player: Player, matchup: Matchup, most_rounds: int, seed: int = _SEED
) -> Score:
    """The player's rounds against the yardstick. All meet the same random numbers.

    Several opposing characters share the rounds equally, each with its own yardstick.
    """
    pairings = [matchup.against(opponent) for opponent in matchup.opponents]
    yardsticks = [yardstick_for(pairing) for pairing in pairings]
    usual_rounds = (
        _PLANNER_ROUNDS if BuiltIn.NO_DELAY in yardsticks else _NETWORK_ROUNDS
    )
    rounds = math.ceil(min(usual_rounds, most_rounds) / len(pairings))
    differences = [
        _score((player, yardstick), pairing, rounds, seed).hp_differences
        for yardstick, pairing in zip(yardsticks, pairings, strict=True)
    ]
    return Score(np.concatenate(differences))


def yardstick_figures(model: Model, most_rounds: int) -> dict[str, float]:
    """The model's result against the yardstick, by the keys of a search's result."""
    score = against_yardstick(model, model.matchup, most_rounds)
    return {
        "yardstick_hp": score.mean_hp_difference,
        "yardstick_hp_margin": score.margin or 0.0,
        "yardstick_win_share": score.wins / score.rounds,
        "yardstick_rounds": score.rounds,
    }


def same_game(one: Matchup, other: Matchup) -> bool:
    """Whether the characters and rules are the same. The observations may differ."""
    return (
        one.character == other.character
        and set(one.opponents) == set(other.opponents)
        and one.rules == other.rules
    )


def challenge(model: Model, holder: Model) -> Challenge:
    """The model wins if its lead in HP is beyond the 95% interval.

    In a mirror match the two play each other. Otherwise neither has learned to play
    every opposing character, so both play the same rounds against the yardstick.
    """
    matchup = model.matchup
    if matchup.opponents == (matchup.character,):
        lead = _score((model, holder), matchup, _CHALLENGE_ROUNDS, _CHALLENGE_SEED)
        ground = f"It won {lead.wins} of {lead.rounds} rounds against the holder"
    else:
        own, other = (
            against_yardstick(each, matchup, _CHALLENGE_ROUNDS, _CHALLENGE_SEED)
            for each in (model, holder)
        )
        lead = Score(own.hp_differences - other.hp_differences)
        ground = f"It and the holder each played the yardstick for {lead.rounds} rounds"
    mean = lead.mean_hp_difference
    margin = lead.margin or 0.0
    reason = f"{ground}, and its lead was {mean:+.0f} ± {margin:.0f} HP a round"
    if abs(mean) <= margin:
        return Challenge(False, f"{reason}, which is a draw.")
    return Challenge(mean > 0, f"{reason}.")
