"""How fast tables are read, and how soon a file past a limit is refused.

    python benchmarks/reading.py speed [--rows N]
    python benchmarks/reading.py limits

Times are CPU seconds. Each refusal is measured in a new process, imports included,
whose address space is capped at 2 GB. That needs Linux.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet

from catneuro.data.files import read_table

REFUSAL = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from pathlib import Path
from catneuro_base.errors import CATNeuroError
path = Path(sys.argv[1])
try:
    if path.suffix == ".yaml":
        from catneuro.runs.yaml_files import read_yaml
        read_yaml(path)
    else:
        from catneuro.data.files import read_table
        read_table(path, ["y"])
except CATNeuroError as error:
    print(str(error).replace(str(path), path.name)[:90])
"""


def cpu_s(function: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def speed(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000, 40)).round(4)).add_prefix("c")
    for place in range(9):
        frame[f"t{place}"] = rng.choice(["red", "green", "New York"], 1000)
    frame["y"] = rng.normal(size=1000).round(4)
    header, _, plain = frame.to_csv(index=False).partition("\n")
    bodies = {
        "plain": plain,
        "text in quotes": frame.to_csv(index=False, header=False, quoting=2),
        "a comma ends each row": plain.replace("\n", ",\n"),
    }
    path = folder / "t.csv"
    for name, body in bodies.items():
        path.write_text(header + "\n" + body * (rows // 1000))
        ours = cpu_s(read_table, path, ["y"])
        peer = cpu_s(lambda: pd.read_csv(path, index_col=False))
        print(f"{name}: {ours:.2f} s, and pandas.read_csv {peer:.2f} s")


def gzip_of_4_gb(path: Path, line: bytes) -> Path:
    member = gzip.compress(line * (4_000_000 // len(line)))
    path.write_bytes(gzip.compress(b"a,y\n") + member * 1000)
    return path


def workbook_with(path: Path, rows: list[list[str]], corner: str | None = None) -> Path:
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if corner:
        book.active[corner] = 1
    book.save(path)
    return path


def files_past_limits(folder: Path) -> Iterator[Path]:
    yield gzip_of_4_gb(folder / "one_line.csv.gz", b"0")
    yield gzip_of_4_gb(folder / "short_rows.csv.gz", b"1,2\n")
    yield gzip_of_4_gb(folder / "long_rows.csv.gz", b"1," + b"2" * 2000 + b"\n")

    (folder / "wide.csv").write_text("y" + ",x" * 3_000_000 + "\n1\n")
    yield folder / "wide.csv"
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(17 << 30)  # which takes no room on the disk
    yield folder / "huge.csv"

    yield workbook_with(folder / "far_cell.xlsx", [["y"]], "CL1048576")
    yield workbook_with(folder / "long_texts.xlsx", [["x" * 32_000] * 100] * 1000)
    padded = workbook_with(folder / "padded.xlsx", [["y"]])
    with (
        zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/padding.xml", "w") as member,
    ):
        for _ in range(600):
            member.write(b" " * 2**20)
    yield padded

    texts = pa.DictionaryArray.from_arrays(np.zeros(10**6, "i4"), ["x" * 100_000])
    path = folder / "long_texts.parquet"
    pyarrow.parquet.write_table(pa.table({"y": texts}), path, store_schema=False)
    yield path
    zeros = pa.table(dict.fromkeys(map(str, range(30)), pa.array(np.zeros(10**7))))
    pyarrow.parquet.write_table(zeros, folder / "zeros.parquet")
    yield folder / "zeros.parquet"
    pyarrow.feather.write_feather(zeros, folder / "zeros.feather", "zstd")
    yield folder / "zeros.feather"

    (folder / "deep.yaml").write_text("seed: " + "[" * 100_000)
    yield folder / "deep.yaml"
    levels = [f"a{at + 1}: &a{at + 1} [*a{at}, *a{at}]\n" for at in range(15)]
    (folder / "aliases.yaml").write_text(
        "a0: &a0 [" + "x," * 999 + "]\n" + "".join(levels)
    )
    yield folder / "aliases.yaml"


def limits(folder: Path) -> None:
    for path in files_past_limits(folder):
        before = os.times()
        ended = subprocess.run(
            [sys.executable, "-c", REFUSAL, path], capture_output=True, text=True
        )
        after = os.times()
        spent_s = after.children_user - before.children_user
        spent_s += after.children_system - before.children_system
        outcome = ended.stdout.strip() or f"NOT REFUSED {ended.stderr[-200:]}"
        print(f"{path.name}: {spent_s:.1f} s. {outcome}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["speed", "limits"])
    parser.add_argument("--rows", type=int, default=300_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.study == "speed":
            speed(Path(folder), options.rows)
        else:
            limits(Path(folder))


if __name__ == "__main__":
    main()
