"""A run's table, with the rows, folds and encodings that the run began with."""

import pandas as pd

from catneuro.data.dataset import Dataset, build, prepare
from catneuro.data.recipe import Recipe
from catneuro.data.table import Table
from catneuro.runs.files import write_bytes
from catneuro.runs.folder import RunFolder
from catneuro.runs.migrations.table_rows import former_recipe
from catneuro.tasks.table.config import TableConfig

RECIPE = "rows.parquet"

_TEXT_SHARE = 0.3  # of the budget, at most


def _text_seconds(config: TableConfig) -> float | None:
    """The time for learning from text, or None if the model is meant for a device."""
    if config.max_flash or config.max_ram or config.max_macs:
        return None
    return _TEXT_SHARE * config.planned_s


def dataset_for(
    config: TableConfig,
    frame: pd.DataFrame,
    validation: pd.DataFrame | None,
    run: RunFolder | None = None,
    robust_target: bool = False,
) -> Dataset:
    """The table made ready: for a new search, or for the `run` that is resumed."""
    holdout = config.holdout(len(frame))
    if run and (run / RECIPE).is_file():
        table = Table(frame, config.roles, validation)
        return build(table, Recipe.read(run / RECIPE), [])
    if run and run.began_in_format < 3:
        table = Table(frame, config.roles, validation)
        recipe = former_recipe(run.path, table, holdout, config.max_weights)
        return build(table, recipe, [])
    return prepare(
        frame,
        config.roles,
        holdout,
        validation,
        config.max_weights,
        robust_target,
        _text_seconds(config),
    )


def store_recipe(run: RunFolder, dataset: Dataset) -> None:
    """Keep the dataset's rows, folds and encodings, before anything is trained."""
    if not (run / RECIPE).is_file():
        write_bytes(run / RECIPE, dataset.recipe.to_parquet())
