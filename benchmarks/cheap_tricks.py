"""How a fighter stands against cheap tricks: the players that know one move, some that
stall, and the best table of rules that a short random search finds.
"""

import argparse
import bisect
import functools
import itertools
import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fightingice_bridge import FunctionPlayer, View
from fightingice_bridge.choices import CHOICES
from fightingice_bridge.game.state import FRAMES_PER_SECOND
from fightingice_bridge.matches import Match
from fightingice_bridge.model import Model
from fightingice_bridge.scripted import first_legal, one_move_player, runner

AIR_ACTIONS = [each.name for each in CHOICES if each.name.startswith("AIR")]
GROUND_ACTIONS = [each.name for each in CHOICES if each.name not in AIR_ACTIONS]
DISTANCE_EDGES = (100, 180, 300, 500)
# A rule's situation: whether it is ahead, whether it is in the air, and how far away.
SITUATIONS = list(
    itertools.product((False, True), (False, True), range(len(DISTANCE_EDGES) + 1))
)
SEARCH_ROUNDS = 16
CHILDREN = 4


def is_ahead(view: View) -> bool:
    return view.me.hp > view.opponent.hp


def guard(view: View) -> str:
    """Guards low, or high against a jump."""
    action = "STAND_GUARD" if view.opponent.y > 0 else "CROUCH_GUARD"
    return first_legal(view, action, "AIR_GUARD")


def hopper(view: View) -> str:
    """Jumps in any direction, and guards in the air."""
    jump = ("JUMP", "BACK_JUMP", "FOR_JUMP")[int(3 * view.random)]
    return first_legal(view, jump, "AIR_GUARD")


def kick_then_run(view: View) -> str:
    return runner(view) if is_ahead(view) else first_legal(view, "AIR_DB", "FOR_JUMP")


def kick_then_guard(view: View) -> str:
    return guard(view) if is_ahead(view) else first_legal(view, "AIR_DB", "FOR_JUMP")


STALLERS = (runner, guard, hopper, kick_then_run, kick_then_guard)


@dataclass(frozen=True)
class RuleTable:
    """A player with one action for each of the 20 SITUATIONS."""

    rules: dict[tuple[bool, bool, int], str]

    def __call__(self, view: View) -> str:
        distance = bisect.bisect(DISTANCE_EDGES, abs(view.me.x - view.opponent.x))
        in_air = view.legal[0] == "AIR"
        return first_legal(view, self.rules[is_ahead(view), in_air, distance])

    def mutated(self, count: int, rng: np.random.Generator) -> "RuleTable":
        rules = dict(self.rules)
        for index in rng.choice(len(SITUATIONS), count, replace=False):
            situation = SITUATIONS[index]
            _, in_air, _ = situation
            rules[situation] = str(
                rng.choice(AIR_ACTIONS if in_air else GROUND_ACTIONS)
            )
        return RuleTable(rules)

    def player(self) -> FunctionPlayer:
        return FunctionPlayer(self, "rule table", stateless=True)


def measure(
    model: Model, opponent: FunctionPlayer, rounds: int, seed: int
) -> dict[str, Any]:
    """Play rounds on both sides, and summarise them from the model's side."""
    matchup = model.matchup
    match = Match(
        (model, opponent), (matchup.character, matchup.opponent), matchup.rules
    )
    groups = list(match.groups(rounds, "both", seed))
    hp = np.concatenate([group.hp for group in groups])
    frames = np.concatenate([group.frames for group in groups])
    return {
        "opponent": opponent.name,
        "lost_share": float(np.mean(hp[:, 0] < hp[:, 1])),
        "clock_share": float(np.mean(hp.min(axis=1) > 0)),
        "hp_lead": float(np.mean(hp[:, 0] - hp[:, 1])),
        "round_s": float(frames.mean() / FRAMES_PER_SECOND),
    }


def model_lead(model: Model, seed: int, table: RuleTable) -> float:
    return measure(model, table.player(), SEARCH_ROUNDS, seed)["hp_lead"]


def search_rules(
    model: Model, cpu_s: float, rng: np.random.Generator
) -> tuple[RuleTable, int]:
    """Evolve a table by random mutation. Return it, and the number of tables tried.

    The parent plays again in each generation, so that a lucky one does not stay.
    """
    deadline = time.process_time() + cpu_s
    best = RuleTable({}).mutated(len(SITUATIONS), rng)
    tried = 0
    while time.process_time() < deadline:
        children = [best.mutated(rng.integers(1, 5), rng) for _ in range(CHILDREN)]
        lead = functools.partial(model_lead, model, int(rng.integers(2**32)))
        best = min([best, *children], key=lead)
        tried += CHILDREN
    return best, tried


def print_rows(title: str, rows: list[dict[str, Any]]) -> None:
    print(f"\n{title:26}  lost  clock  HP lead  seconds")
    for row in sorted(rows, key=lambda each: each["hp_lead"]):
        print(
            "{opponent:26} {lost_share:5.0%} {clock_share:6.0%} {hp_lead:+8.0f}"
            " {round_s:8.0f}".format_map(row)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a fighter's model.onnx")
    parser.add_argument("--rounds", type=int, default=40, help="against each player")
    parser.add_argument("--search", type=float, default=40, help="its CPU seconds")
    parser.add_argument("--test-rounds", type=int, default=400, help="for the table")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()
    model = Model(options.model)

    players = {
        "One move": [one_move_player(action.name) for action in CHOICES],
        "Stallers": [FunctionPlayer(each, stateless=True) for each in STALLERS],
    }
    results: dict[str, Any] = {}
    for title, opponents in players.items():
        results[title] = [
            measure(model, each, options.rounds, options.seed) for each in opponents
        ]
        print_rows(title, results[title])

    rng = np.random.default_rng(options.seed)
    table, tried = search_rules(model, options.search, rng)
    # These rounds had no part in the search.
    row = measure(model, table.player(), options.test_rounds, options.seed)
    print_rows(f"Best of {tried:,} tables", [row])
    print()
    rules = []
    for (ahead, in_air, distance), action in sorted(table.rules.items()):
        least = (0, *DISTANCE_EDGES)[distance]
        standing = "ahead" if ahead else "not ahead"
        place = "in the air" if in_air else "on the ground"
        rules.append(f"{standing}, {place}, from {least} pixels: {action}")
    print("\n".join(rules))
    results["Rule table"] = row | {"tables_tried": tried, "rules": rules}
    if options.json:
        options.json.write_text(json.dumps(results, indent=1), "utf-8")


if __name__ == "__main__":
    main()
