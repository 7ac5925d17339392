"""A generation as a search really runs it, beside that of an earlier release.

    python benchmarks/generation.py [--beside CHECKOUT] -- fighter --table TABLE
    python benchmarks/generation.py [--beside CHECKOUT] -- houses.csv --target price

What follows `--` goes to `catneuro search`, which is ended after some generations.
Each is timed whole: training, pruning, scoring, breeding and saving. The first is left
out, since it loads the compiled code. CHECKOUT is a folder with a release's source. A
policy table must be one that it can read. With one worker each, the two run at the same
time, so that they meet the same load.

"Serial" is the time of the search's own thread, during which the workers wait.
"""

import argparse
import functools
import importlib
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parents[1]
CLOCKS = {
    "cpu_s": time.process_time,
    "serial_s": time.thread_time,
    "wall_s": time.perf_counter,
}


def free_the_device() -> None:
    """Train as on a GPU whose updates, pruning, scoring and clearing take no time."""
    import torch

    from catneuro.runs import engine
    from catneuro.training.group.pruning import GroupPruner
    from catneuro.training.group.step import Group
    from catneuro.training.torch_step import TorchStep

    def cut(pruner: Any, weights: Any, *others: Any) -> Any:
        due, surplus = others[-2:]
        if torch.equal(due, surplus):
            weights.zero_()  # an export insists that enough are cut
        return due == surplus

    stand_ins = [
        (engine, "Engine", functools.partial(engine.Engine, group_size=256)),
        (Group, "step", lambda group: None),
        (GroupPruner, "_cut", cut),
        (torch, "zeros_like", torch.empty_like),
        (torch.Tensor, "new_zeros", torch.Tensor.new_empty),
        (TorchStep, "loss", lambda step, *_: 10 + step.network.weight_count % 97),
    ]
    for owner, name, stand_in in stand_ins:
        setattr(owner, name, stand_in)


def watch_search(generations: int, arguments: list[str]) -> None:
    """Run the command in this process, and print each generation's figures."""
    import catneuro

    is_early_release = (Path(catneuro.__path__[0]) / "jobs").exists()
    module = "catneuro.jobs.evolve" if is_early_release else "catneuro.runs.evolve"
    search_class = importlib.import_module(module).Search
    run_generation = search_class.generation

    def timed(search: Any, deadline: float) -> None:
        known = len(search.records)
        began = {name: clock() for name, clock in CLOCKS.items()}
        run_generation(search, deadline)
        figures = {name: clock() - began[name] for name, clock in CLOCKS.items()}
        trained = [each.outcome for each in search.records[known:] if each.was_trained]
        figures["candidates"] = len(trained)
        figures["rows"] = sum(outcome.rows_trained for outcome in trained)
        figures["loss"] = search.metrics[-1]["best_loss"]
        print(json.dumps(figures), flush=True)
        if len(search.metrics) > generations:
            raise KeyboardInterrupt

    search_class.generation = timed
    sys.argv = ["catneuro", "search", *arguments]
    runpy.run_module("catneuro", run_name="__main__")


def measure(checkout: Path, options: argparse.Namespace, seed: int) -> list[Any]:
    """The figures of each generation but the first."""
    arguments = [
        str(Path(each).resolve()) if Path(each).is_file() else each
        for each in options.search
    ]
    arguments += ["--seed", str(seed), "--workers", str(options.workers)]
    arguments += ["--budget", str(options.budget)]
    command = [sys.executable, str(Path(__file__).resolve()), "--watch"]
    if options.free_device:
        command.append("--free-device")
    command += ["--generations", str(options.generations), "--", *arguments]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"},
            text=True,
            capture_output=True,
        )
    lines = [line for line in done.stdout.splitlines() if line.startswith("{")]
    if len(lines) < 2:
        sys.exit(f"The search of {checkout} ended too soon:\n{done.stderr}")
    return [json.loads(line) for line in lines[1:]]


def describe(runs: list[list[Any]]) -> str:
    generations = [generation for run in runs for generation in run]
    sums = {name: sum(each[name] for each in generations) for name in generations[0]}
    cpu_s = sums["cpu_s"]
    cells = [
        f"{cpu_s / len(generations):.2f}",
        f"{sums['serial_s'] / len(generations):.2f}",
        f"{sums['candidates'] / cpu_s:.2f}",
        f"{sums['rows'] / cpu_s:,.0f}",
        f"{statistics.mean(run[-1]['loss'] for run in runs):.4f}",
        f"{cpu_s / sums['wall_s']:.2f}",
    ]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("search", nargs="+", help="the arguments of the search")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    parser.add_argument("--generations", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--budget", type=float, default=3600, metavar="SECONDS")
    parser.add_argument("--watch", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "--free-device",
        action="store_true",
        help="measure what the host would have to do for a GPU",
    )
    options = parser.parse_args()
    if options.watch:
        if options.free_device:
            free_the_device()
        watch_search(options.generations, options.search)
        return
    checkouts = [HERE]
    if options.beside and options.free_device:
        parser.error("--free-device is only for this code.")
    if options.beside:
        checkouts.append(options.beside.resolve())
    runs: dict[Path, list[list[Any]]] = {checkout: [] for checkout in checkouts}
    with ThreadPoolExecutor(len(checkouts) if options.workers == 1 else 1) as pool:
        for seed in range(options.seeds):
            measured = functools.partial(measure, options=options, seed=seed)
            for checkout, run in zip(
                checkouts, pool.map(measured, checkouts), strict=True
            ):
                runs[checkout].append(run)
    print(
        "| Code | CPU-s a generation | Serial | Candidates per CPU-s | Rows per CPU-s"
        " | Best loss | Cores busy |"
    )
    print("| --- " * 7 + "|")
    for checkout in checkouts:
        print(f"| {checkout.name} | {describe(runs[checkout])} |")


if __name__ == "__main__":
    main()
