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
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from catneuro.export.runtime import session_of

CHUNK_ROWS = 20_000
NOISE = 0.3


def write_table(path: Path, rows: int, columns: int) -> None:
    """Four of the columns are useful."""
    rng = np.random.default_rng(0)
    names = [f"x{place}" for place in range(columns)] + ["y"]
    schema = pa.schema([(name, pa.float32()) for name in names])
    with pyarrow.csv.CSVWriter(path, schema) as writer:
        for start in range(0, rows, CHUNK_ROWS):
            count = min(CHUNK_ROWS, rows - start)
            x = rng.standard_normal((columns, count), np.float32)
            noise = NOISE * rng.standard_normal(count, np.float32)
            y = x[0] * x[1] + np.sin(2 * x[2]) + np.abs(x[3]) + noise
            writer.write(pa.table([*x, y], names))


def latency_us(model: Path, rows: int) -> float:
    session = session_of(model.read_bytes())
    feed = {}
    for each in session.get_inputs():
        is_matrix = len(each.shape) > 1
        dtype = np.float32 if is_matrix else np.float64
        feed[each.name] = np.zeros([rows, *each.shape[1:]], dtype)
    timings = timeit.repeat(lambda: session.run(None, feed), number=1, repeat=30)
    return 1e6 * min(timings)


def catneuro(folder: Path, arguments: str) -> dict[str, Any]:
    command = [sys.executable, "-m", "catneuro", *arguments.split(), "--json"]
    return json.loads(subprocess.check_output(command, cwd=folder))


def measure(folder: Path, budget_s: float) -> None:
    began = time.monotonic()
    search = f"search t.csv --target y --budget {budget_s} --workers 1 --out run"
    result = catneuro(folder, search)
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    print(f"{time.monotonic() - began:.1f} s, {peak_mb:.0f} MB at most")
    print(f"test RMSE {result['test_loss']:.3f}, noise {NOISE}")
    print(
        f"{result['weights']:,} weights in {result['networks']} networks, from"
        f" {result['evaluated']} candidates"
    )
    catneuro(folder, "export run --float-inputs --out floats.onnx")
    for model in (folder / "run/model.onnx", folder / "floats.onnx"):
        times = [f"{latency_us(model, rows):,.0f} us for {rows}" for rows in (1, 1000)]
        print(f"{model.name}: {model.stat().st_size:,} bytes; {', '.join(times)}")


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
        measure(Path(folder), arguments.budget)


if __name__ == "__main__":
    main()
