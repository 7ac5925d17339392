"""Times `load().predict` on tables of mixed columns, and sizes a small model's file.

    python benchmarks/predict.py

Times are CPU time, the least of several rounds. The networks are untrained, since
their weights do not change the time.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import pandas as pd

from catneuro.data.dataset import prepare
from catneuro.data.roles import Roles
from catneuro.data.splits import Holdout
from catneuro.export.runtime import session_of
from catneuro.export.table_graph import table_onnx
from catneuro.export.table_inputs import inputs_of
from catneuro.export.table_model import TableModel
from catneuro.network.network import Network
from catneuro.network.weights import initial_weights
from catneuro.ops.activation import Activate
from catneuro.ops.dense import Linear
from catneuro.ops.embed import Embed

ROUNDS = 5


def mixed_table(rows: int, columns: int) -> pd.DataFrame:
    """Of every 20 columns, 14 hold numbers, 4 text, one booleans and one dates."""
    rng = np.random.default_rng(0)
    cells: dict[str, Any] = {}
    for place in range(columns):
        if place % 5 == 4:
            column = rng.choice(["north", "south", "east", "west"], rows)
        elif place % 20 == 7:
            column = rng.random(rows) < 0.5
        elif place % 20 == 12:
            days = rng.integers(18_000, 19_500, rows)
            column = days.astype("datetime64[D]").astype(str)
        else:
            column = rng.normal(50, 10, rows).round(2)
        cells[f"c{place}"] = column
    return pd.DataFrame(cells)


def model_of(
    table: pd.DataFrame,
    hidden: int,
    max_weights: int | None = None,
    float_inputs: bool = False,
) -> tuple[bytes, int]:
    """The file of a network that reads every input, and its number of weights."""
    labelled = table.assign(y=np.arange(len(table)) % 2)
    holdout = Holdout(0.2, 0.1, 0)
    schema = prepare(labelled, Roles(targets=("y",)), holdout, None, max_weights).schema
    inputs = inputs_of(schema.encoding)
    embeddings = [
        Embed(f"{each.name}_vectors", (each.name,), 1, each.levels, int(each.ordered))
        for each in inputs[1:]
    ]
    layers = (
        Linear("hidden", (inputs[0].name, *(each.name for each in embeddings)), hidden),
        Activate("active", ("hidden",), "relu"),
        Linear("output", ("active",), 2),
    )
    network = Network(inputs, (*embeddings, *layers))
    weights = initial_weights(network, np.random.default_rng(0))
    return table_onnx(schema, network, weights, float_inputs), network.weight_count


def cpu_ms(call: Callable[[Any], Any], data: Any, repeats: int) -> float:
    rounds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for _ in range(repeats):
            call(data)
        rounds.append((time.process_time() - start) / repeats)
    return 1000 * min(rounds)


def runtime_us(content: bytes, row: dict[str, np.ndarray]) -> float:
    session = session_of(content)
    return 1000 * cpu_ms(lambda feed: session.run(None, feed), row, 500)


def time_runtime_alone(columns: int) -> None:
    """One row in ONNX Runtime, beside a graph that only takes the same inputs."""
    table = mixed_table(300, columns)
    content, _ = model_of(table, hidden=64)
    model = onnx.load_from_string(content)
    row = {
        name: cells[:1].to_numpy(object) if cells.nunique() == 4 else np.zeros(1)
        for name, cells in table.items()
    }
    whole_us = runtime_us(content, row)
    first = model.graph.input[0]
    model.graph.ClearField("node")
    model.graph.node.append(onnx.helper.make_node("Abs", [first.name], ["y"]))
    model.graph.ClearField("output")
    model.graph.output.add(name="y")
    empty_us = runtime_us(model.SerializeToString(), row)
    floats, _ = model_of(table, hidden=64, float_inputs=True)
    floats_us = runtime_us(floats, {"input": np.zeros((1, columns), np.float32)})
    print(
        f"{columns} columns in ONNX Runtime alone: {whole_us:.0f} µs, of which"
        f" {empty_us:.0f} to take the inputs; {floats_us:.0f} µs with float inputs"
    )


def main() -> None:
    time_runtime_alone(4)
    time_runtime_alone(20)
    for columns, repeats, many in ((20, 200, 100_000), (5000, 2, 1000)):
        table = mixed_table(300, columns)
        content, weights = model_of(table, hidden=128)
        load_ms = cpu_ms(TableModel, content, 1)
        print(f"{columns:,} columns, {weights:,} weights: loads in {load_ms:.0f} ms")
        predict = TableModel(content).predict
        cases = {
            "one row of a data frame": (table[:1], repeats),
            "one row, all of it text": (table[:1].astype(str), repeats),
            "one record": (table[:1].to_dict("records"), repeats),
            f"{many:,} rows": (mixed_table(many, columns), 1),
        }
        for name, (data, count) in cases.items():
            print(f"  {name}: {cpu_ms(predict, data, count):,.2f} ms")
    for columns, hidden in ((5, 78), (10, 44), (20, 19)):
        content, weights = model_of(mixed_table(300, columns), hidden, 1000)
        print(f"{columns} columns, {weights:,} weights: {len(content):,} bytes")


if __name__ == "__main__":
    main()
