"""Whole fighter jobs by the wall clock, and their models in the real game if
FIGHTINGICE_HOME names one.

The real game's opponents think by the clock too, so run this on a quiet machine.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROUNDS = 24

# The options of each search, and whom its model meets. The second searches on the table
# of the first.
JOBS = {
    "zen": ("", ("Thunder", "ReiwaThunder")),
    "zen-3000": ("--max-weights 3000 --budget 90", ("Thunder",)),
    "garnet": ("--character GARNET --budget 90", ("Thunder",)),
    "lud": ("--character LUD --budget 90", ("Thunder",)),
}


def catneuro(*arguments: object) -> dict[str, Any]:
    return json.loads(
        subprocess.check_output(
            [sys.executable, "-m", "catneuro", *map(str, arguments), "--json"]
        )
    )


def search(config: str, out: Path, *options: object) -> None:
    began = time.monotonic()
    result = catneuro("search", config, "--out", out, *options)
    peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    figures = f"{result['evaluated']:,} candidates, {result['weights']:,} weights"
    print(
        f"{out.name}: {time.monotonic() - began:.0f} s, {figures}; {peak_gb:.1f} GB at"
        " most so far",
        flush=True,
    )


def play(model: Path, opponent: str, home: str) -> None:
    result = catneuro(
        "play",
        model,
        "--opponent",
        opponent,
        "--rounds",
        ROUNDS,
        "--real",
        "--game",
        home,
    )
    score = (
        f"{result['wins']} of {ROUNDS}, {result['mean_hp_difference']:+.0f} ±"
        f" {result['margin']:.0f}"
    )
    checks = (
        f"{result['distinct_rounds']} distinct rounds, rules {result['rules']}, load"
        f" {os.getloadavg()[0]:.1f}"
    )
    print(f"  against {opponent}: {score}; {checks}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "out",
        type=Path,
        help="a folder for the runs; those that it has are played, not made again",
    )
    parser.add_argument(
        "--game",
        help=(
            "a FightingICE folder; default: FIGHTINGICE_HOME, or else the built-in"
            " fighter"
        ),
    )
    parser.add_argument("--job", action="append", choices=JOBS, help="default: all")
    options = parser.parse_args()
    home = os.environ.get("FIGHTINGICE_HOME")
    game = options.game or home
    for name in options.job or list(JOBS)[: None if game else 2]:
        given, opponents = JOBS[name]
        run = options.out / name
        source = (
            ["--table", options.out / "zen" / "table.parquet"]
            if name == "zen-3000"
            else []
        )
        if not run.exists():
            search(
                "fighter",
                run,
                *given.split(),
                *source,
                *(["--game", game] if game else []),
            )
        for opponent in opponents if home else ():
            play(run / "model.onnx", opponent, home)
    if not (options.out / "quick").exists():
        search("quick", options.out / "quick")


if __name__ == "__main__":
    main()
