"""Whole fighter jobs by the wall clock, and how their models stand.

Each row can be measured alone, and makes the searches that it needs. The real game is
the one that FIGHTINGICE_HOME names. Its opponents think by the clock too, so run this
on a quiet machine.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REAL_ROUNDS = 24
SIMULATED_ROUNDS = 1000
EXPLOIT_S = 30
SHORT_SEARCH = ("--budget", 90)
CHARACTERS = ("ZEN", "GARNET", "LUD")


def catneuro(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "catneuro", *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command))


def score_text(result: dict[str, Any]) -> str:
    return (
        f"won {result['wins']:,} of {result['rounds']:,},"
        f" {result['mean_hp_difference']:+.0f} ± {result['margin']:.0f}"
    )


@dataclass(frozen=True)
class Bench:
    """The script's options, which `main` describes, and the rows that it measures."""

    out: Path
    game: Path | None
    real_game: Path | None
    model: Path | None
    earlier: Path | None

    def search(self, name: str, config: str, *options: object) -> Path:
        """Make a run, unless the folder has it, and return its model."""
        run = self.out / name
        if run.exists():
            return run / "model.onnx"
        began = time.monotonic()
        result = catneuro("search", config, "--out", run, *options)
        seconds = time.monotonic() - began
        peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
        print(
            f"  {name}: {seconds:.0f} s, {result['evaluated']:,} candidates,"
            f" {result['weights']:,} weights; {peak_gb:.1f} GB at most so far"
        )
        return run / "model.onnx"

    def fighter(self, name: str, *options: object) -> Path:
        game = ("--game", self.game) if self.game else ()
        return self.search(name, "fighter", *game, *options)

    def default_model(self) -> Path:
        return self.model or self.fighter("zen")

    def play_real(self, model: Path, opponent: str) -> None:
        game = self.real_game
        if not game or not (game / "data" / "ai" / f"{opponent}.jar").is_file():
            print(f"  against {opponent}: left out, as FIGHTINGICE_HOME lacks it")
            return
        match = ("--opponent", opponent, "--rounds", REAL_ROUNDS)
        result = catneuro("play", model, *match, "--real", "--game", game)
        print(
            f"  against {opponent}: {score_text(result)}; {result['distinct_rounds']}"
            f" distinct rounds, rules {result['rules']}, load {os.getloadavg()[0]:.1f}"
        )

    def play_simulated(self, model: Path, opponent: Path) -> None:
        match = ("--opponent", opponent, "--rounds", SIMULATED_ROUNDS)
        print(f"  against {opponent}: {score_text(catneuro('play', model, *match))}")

    def against_real(self, opponent: str) -> None:
        self.play_real(self.default_model(), opponent)

    def tricks(self) -> None:
        script = Path(__file__).with_name("cheap_tricks.py")
        subprocess.run([sys.executable, script, self.default_model()], check=True)

    def exploit(self) -> None:
        result = catneuro("exploit", self.default_model(), "--budget", EXPLOIT_S)
        print(
            f"  a best response from {result['states_tried']:,} states"
            f" {score_text(result)}"
        )

    def against_earlier(self) -> None:
        if self.earlier is None:
            print("  left out, as no --earlier model is given")
            return
        self.play_simulated(self.default_model(), self.earlier)

    def small(self) -> None:
        table = self.fighter("zen").with_name("table.parquet")
        limits = ("--max-weights", 3000, *SHORT_SEARCH)
        self.play_real(self.fighter("zen-3000", "--table", table, *limits), "Thunder")

    def mirror(self, character: str) -> None:
        model = self.fighter(character.lower(), "--character", character, *SHORT_SEARCH)
        self.play_real(model, "Thunder")

    def three(self) -> None:
        """A ZEN for all three characters, against a short search of each for ZEN."""
        opponents = [f"--opponent-character={name}" for name in CHARACTERS]
        generalist = self.fighter("zen-three", *opponents)
        for name in CHARACTERS:
            pairing = ("--character", name, "--opponent-character", "ZEN")
            specialist = self.fighter(
                f"{name.lower()}-specialist", *pairing, *SHORT_SEARCH
            )
            self.play_simulated(generalist, specialist)


ROWS: dict[str, Callable[[Bench], object]] = {
    "zen": Bench.default_model,
    "blackmamba": lambda bench: bench.against_real("BlackMamba"),
    "thunder": lambda bench: bench.against_real("Thunder"),
    "reiwa-thunder": lambda bench: bench.against_real("ReiwaThunder"),
    "tricks": Bench.tricks,
    "exploit": Bench.exploit,
    "earlier": Bench.against_earlier,
    "zen-3000": Bench.small,
    "garnet": lambda bench: bench.mirror("GARNET"),
    "lud": lambda bench: bench.mirror("LUD"),
    "three": Bench.three,
    "quick": lambda bench: bench.search("quick", "quick"),
}
ROWS_THAT_NEED_A_GAME = ("garnet", "lud", "three")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "out",
        type=Path,
        help="a folder for the runs; those that it has are played, not made again",
    )
    parser.add_argument(
        "--game",
        type=Path,
        help=(
            "a FightingICE folder; default: FIGHTINGICE_HOME, or else the built-in"
            " fighter"
        ),
    )
    parser.add_argument("--row", action="append", choices=ROWS, help="default: all")
    parser.add_argument(
        "--model", type=Path, help="measure this in place of the default search's model"
    )
    parser.add_argument(
        "--earlier", type=Path, help="the default model of an earlier release"
    )
    options = parser.parse_args()
    home = os.environ.get("FIGHTINGICE_HOME")
    real_game = Path(home) if home else None
    game = options.game or real_game
    bench = Bench(options.out, game, real_game, options.model, options.earlier)
    for name in options.row or ROWS:
        print(name, flush=True)
        if name in ROWS_THAT_NEED_A_GAME and not game:
            print("  left out, as it needs the game's characters")
        else:
            ROWS[name](bench)


if __name__ == "__main__":
    main()
