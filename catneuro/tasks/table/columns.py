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
    if config.screen_columns and (useful := useful_columns(dataset, config.planned_s)):
        if is_sparse(dataset, useful):
            return dataset, useful
        dataset = _with_spare(dataset, useful)
    if config.cross_columns:
        crosses = proposed_crosses(dataset, encoder_limit(config))
        encoding = replace(dataset.schema.encoding, crosses=crosses)
        dataset = _with_encoding(dataset, encoding)
    return dataset, None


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


def _with_spare(dataset: Dataset, useful: tuple[str, ...]) -> Dataset:
    """The dataset, not yet encoded, in which all other columns are spare."""
    encoding = dataset.schema.encoding
    spare = tuple(
        each.name
        for each in encoding.columns
        if each.source not in useful and each.score_of is None
    )
    columns = tuple(
        replace(each, edges=()) if each.name in spare else each
        for each in encoding.columns
    )
    return _with_encoding(dataset, replace(encoding, columns=columns, spare=spare))


def _with_encoding(dataset: Dataset, encoding: Encoding) -> Dataset:
    """The recipe has it too, so that a resumed run reads the same inputs."""
    schema = replace(dataset.schema, encoding=encoding)
    recipe = replace(dataset.recipe, schema=schema)
    return replace(dataset, schema=schema, recipe=recipe)
