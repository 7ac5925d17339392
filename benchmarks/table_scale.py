"""Time, peak memory and latency of `catneuro search` on a generated CSV file.

python benchmarks/table_scale.py --rows 1000000 --columns 50 --budget 60
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from catneuro.export.runtime import session_of

CHUNK_ROWS = 20_000
NOISE = 0.3


def write_table(path: Path, rows: int, columns: int) -> None:
    rng = np.random.default_rng(0)
    names = [f"x{place}" for place in range(columns)] + ["y"]
    with pyarrow.csv.CSVWriter(
        path, pa.schema([(name, pa.float32()) for name in names])
    ) as writer:
        for start in range(0, rows, CHUNK_ROWS):
            x = rng.standard_normal(
                (columns, min(CHUNK_ROWS, rows - start)), np.float32
            )
            y = (
                x[0] * x[1]
                + np.sin(2 * x[2])
                + np.abs(x[3])
                + NOISE * rng.standard_normal(x.shape[1], np.float32)
            )
            writer.write(pa.table([*x, y], names))


def latency_us(model: Path, rows: int) -> float:
    session = session_of(model.read_bytes())
    feed = {
        each.name: np.zeros([rows, *each.shape[1:]], "f4" if each.shape[1:] else "f8")
        for each in session.get_inputs()
    }
    return 1e6 * min(
        timeit.repeat(lambda: session.run(None, feed), number=1, repeat=30)
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--budget", type=float, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "t.csv"), arguments.rows, arguments.columns)
        command = [sys.executable, "-m", "catneuro"]
        began = time.monotonic()
        search = (
            f"search t.csv --target y --budget {arguments.budget} --workers 1 --out run"
            " --json"
        )
        result = json.loads(
            subprocess.check_output(command + search.split(), cwd=folder)
        )
        peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
        print(f"{time.monotonic() - began:.1f} s, {peak_mb:.0f} MB at most")
        print(f"test RMSE {result['test_loss']:.3f}, noise {NOISE}")
        print(
            f"{result['weights']:,} weights in {result['networks']} networks, from"
            f" {result['evaluated']} candidates"
        )
        subprocess.check_output(
            [*command, "export", "run", "--float-inputs", "--out", "floats.onnx"],
            cwd=folder,
        )
        for model in (Path(folder, "run", "model.onnx"), Path(folder, "floats.onnx")):
            times = ", ".join(
                f"{latency_us(model, rows):,.0f} us for {rows}" for rows in (1, 1000)
            )
            print(f"{model.name}: {model.stat().st_size:,} bytes; {times}")


if __name__ == "__main__":
    main()
