"""Which of a table's columns, and which pairs of them, a search's networks may read."""

from dataclasses import replace

import numpy as np

from catneuro.data.dataset import Dataset
from catneuro.data.encoding import Encoding
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.crosses import proposed_crosses
from catneuro.tasks.table.limits import encoder_limit
from catneuro.tasks.table.screening import is_sparse, useful_columns


def with_columns_searched(
    dataset: Dataset, config: TableConfig
) -> tuple[Dataset, tuple[str, ...] | None]:
    """A new search's dataset, not yet encoded, with its spare columns and its crosses.

    Where the table is too wide for that, it gives the only columns to keep.
    """
    useful = None
    if config.screen_columns:
        useful = useful_columns(dataset, config.planned_s)
    if useful and is_sparse(dataset, useful):
        return dataset, useful
    encoding = dataset.schema.encoding
    if config.cross_columns:
        crosses = proposed_crosses(dataset, encoder_limit(config))
        encoding = replace(encoding, crosses=crosses)
    if useful:
        encoding = _with_spare(encoding, useful)
    schema = replace(dataset.schema, encoding=encoding)
    # The recipe has it too, so that a resumed run reads the same inputs.
    recipe = replace(dataset.recipe, schema=schema)
    return replace(dataset, schema=schema, recipe=recipe), None


def _with_spare(encoding: Encoding, useful: tuple[str, ...]) -> Encoding:
    """All other columns are spare and get no bins, but for text and crossed ones."""
    crossed = {name for cross in encoding.crosses for name in cross.names}
    spare = tuple(
        each.name
        for each in encoding.columns
        if not (each.source in useful or each.name in crossed or each.score_of)
    )
    columns = tuple(
        replace(each, edges=()) if each.name in spare else each
        for each in encoding.columns
    )
    return replace(encoding, columns=columns, spare=spare)


def with_only(dataset: Dataset, sources: tuple[str, ...]) -> Dataset:
    """The dataset, not yet encoded, with only those of the table's columns."""
    encoding = dataset.schema.encoding
    places = [at for at, each in enumerate(encoding.columns) if each.source in sources]
    columns = tuple(encoding.columns[place] for place in places)
    schema = replace(dataset.schema, encoding=replace(encoding, columns=columns))
    dense = np.ascontiguousarray(dataset.rows.dense[:, places])
    left_out = len(dataset.schema.kinds) - len(schema.kinds)
    note = (
        f"Left out {left_out:,} columns that say nothing about the target. To keep"
        " them, set screen_columns to false."
    )
    return replace(
        dataset,
        schema=schema,
        rows=dataset.rows._replace(dense=dense),
        notes=[*dataset.notes, note],
    )
