"""Plays the model.onnx beside this file, or those in models/, in a running FightingICE.

`python main.py --help` lists the options.
"""

import argparse
import sys
from pathlib import Path

from catneuro_base.errors import CATNeuroError
from fightingice_bridge.client.connection import DEFAULT_PORT
from fightingice_bridge.client.launcher import LOOPBACK
from fightingice_bridge.client.matches import TIMEOUT_S, RealMatch, play_connected
from fightingice_bridge.client.session import RoundResult
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.state import MAX_ROUND_FRAMES, ROUND_FRAMES


def _announce(result: RoundResult) -> None:
    print(
        f"As P{result.player_index + 1}: {result.own_hp} HP to {result.opponent_hp}",
        flush=True,
    )


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Start the game first, with --pyftg-mode --limithp 400 400.",
    )
    parser.add_argument(
        "--host", default=LOOPBACK, help="where the game runs (%(default)s)"
    )
    parser.add_argument(
        "--port", type=int, default=DEFAULT_PORT, help="its port (%(default)s)"
    )
    parser.add_argument(
        "--side",
        choices=["p1", "p2", "both"],
        help=(
            "our side (p1; with --join, whichever the organiser gives). Give it if the"
            " opponent is an outside program too, since joining takes its place"
        ),
    )
    parser.add_argument(
        "--rounds", type=int, default=3, help="rounds to play (%(default)s)"
    )
    parser.add_argument(
        "--opponent",
        default="MctsAi23i",
        help="an AI in the game's data/ai (%(default)s)",
    )
    parser.add_argument(
        "--character", help="our character (the first model's; not with --join)"
    )
    parser.add_argument(
        "--opponent-character",
        help="the opponent's (the first that the model learned; not with --join)",
    )
    parser.add_argument(
        "--round-frames",
        type=int,
        default=ROUND_FRAMES,
        help="the game's -f, which it does not tell (%(default)s)",
    )
    parser.add_argument(
        "--join",
        action="store_true",
        help="ask for no game, but wait for one that an organiser starts",
    )
    parser.add_argument(
        "--rules",
        choices=["7.0", "7.1"],
        help="the game's version, if not the one that was learned",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        help=f"seconds of silence to wait out ({TIMEOUT_S:g}; with --join, no limit)",
    )
    options = parser.parse_args()
    timeout_is_valid = options.timeout is None or options.timeout > 0
    if not 0 < options.port < 65536 or not timeout_is_valid:
        parser.error("the port must be from 1 to 65535, and the timeout above 0")
    if not 0 < options.round_frames <= MAX_ROUND_FRAMES:
        parser.error(f"--round-frames must be from 1 to {MAX_ROUND_FRAMES:,}")
    if options.join and (options.character or options.opponent_character):
        parser.error("with --join, the organiser chooses the characters")
    return options


def _match(options: argparse.Namespace) -> RealMatch:
    folder = Path(__file__).parent
    models = sorted(folder.glob("models/*.onnx")) or [folder / "model.onnx"]
    controller = Controller(
        models, rules=options.rules, round_frames=options.round_frames
    )
    if options.join:
        return RealMatch(controller, None, options.rounds, options.side or "both")
    if options.character:
        controller.select_character(options.character)
    return RealMatch(
        controller,
        options.opponent,
        options.rounds,
        options.side or "p1",
        options.opponent_character,
    )


def main() -> int:
    options = _options()
    try:
        match = _match(options)
        if options.join:
            print(
                f"Waiting for a game at {options.host}:{options.port}", file=sys.stderr
            )
        play_connected(
            match,
            options.host,
            options.port,
            timeout_s=options.timeout,
            on_round=_announce,
        )
    except CATNeuroError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
