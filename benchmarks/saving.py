"""What saving and tracking cost a search, and how its memory grows.

The arguments are those of `catneuro search`.

python benchmarks/saving.py quick python benchmarks/saving.py t.csv --target y
--generations 200

It runs in a scratch folder that holds `t.csv`, of 600 rows, and `fighter.yaml`, a tiny
job. Give other files in full. Shares are of the process's CPU time, so other load does
not change them; the wait for the disk is given beside them.
"""

import functools
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

from kills import write_inputs

from catneuro.cli.app import main
from catneuro.runs import checkpoint, evolve, tracking
from catneuro.runs import folder as run_folder
from catneuro.search.evolution import Evolution

spent: Counter[str] = Counter()
resident_mb: dict[int, float] = {}
inside: set[str] = set()


def timed(
    name: str,
    function: Callable[..., Any],
    clock: Callable[[], float] = time.thread_time,
) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        if name in inside:
            return function(*arguments, **named)
        inside.add(name)
        began = clock()
        try:
            return function(*arguments, **named)
        finally:
            spent[name] += clock() - began
            inside.remove(name)

    return call


def run(
    search: evolve.Search,
    deadline: float,
    report: Any,
    on_generation: Any,
    loss_scale: float,
    real: Any = evolve.Search.run,
) -> None:
    def after() -> None:
        timed("saving", on_generation)()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        resident_mb[search.evolution.generation] = (
            pages * os.sysconf("SC_PAGE_SIZE") / 1e6
        )

    real(search, deadline, report, after, loss_scale)


if __name__ == "__main__":
    evolve.Search.run = run
    for owner, name in [
        (checkpoint.Checkpoint, "save"),
        (Evolution, "to_json"),
        (run_folder.RunFolder, "save"),
        (run_folder.Run, "write_about"),
    ]:
        setattr(owner, name, timed("saving", getattr(owner, name)))
    tracking.Tracker.start = timed("importing MLflow", tracking.Tracker.start)
    tracking.Tracker._serve = timed("tracking", tracking.Tracker._serve)
    os.fsync = timed("disk", os.fsync, time.monotonic)
    sys.argv.insert(1, "search")
    started = time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(Path(folder))
            main()
    finally:
        cpu_s = time.process_time()
        wall_s = time.monotonic() - started
        print(
            f"{cpu_s:.1f} CPU-seconds in {wall_s:.1f} s, {len(resident_mb)} generations"
        )
        for name in ("saving", "tracking", "importing MLflow"):
            print(f"{name}: {spent[name]:.2f} CPU-seconds, {spent[name] / cpu_s:.2%}")
        print(
            f"waiting for the disk: {spent['disk']:.2f} s, {spent['disk'] / wall_s:.2%}"
            " of the wall time"
        )
        if 200 in resident_mb:
            early = resident_mb[20]
            late = resident_mb[200]
            print(
                f"memory: {early:.0f} MB at generation 20, {late:.0f} MB at 200,"
                f" {late / early:.3f} times"
            )
