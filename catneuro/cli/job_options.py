"""From the options of `search` and `compare` to the config of a fighter's or a table's
job.
"""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from catneuro.cli.tables import SUFFIXES

Source = Annotated[
    str,
    typer.Argument(
        metavar="CONFIG|TABLE",
        help=(
            "A fighter's YAML file or shipped config (fighter, quick, thesis); or a CSV"
            " or Parquet table."
        ),
    ),
]

_ROLES = (
    "task",
    "group",
    "time",
    "weight",
    "ignore",
    "categorical",
    "numeric",
    "decimal",
    "dates",
)
_FOR_TABLE = ("metric", "validation", "encoding")
_FOR_FIGHTER = ("game", "character", "opponent_character", "rules", "table")
_COMMON = ("max_weights", "workers", "device", "seed")


def job_config(parameters: Mapping[str, Any]) -> Any:
    """`parameters` are the command's, by name. With a target, the job is a table's."""
    given = {
        name: value
        for name, value in parameters.items()
        if value is not None and value != ()
    }
    source = given["source"]
    limits = (given.get("budget"), given.get("generations"))
    fields = {name: given.get(name) for name in (*_COMMON, *_FOR_TABLE, *_FOR_FIGHTER)}
    fields["search.distribution"] = given.get("distribution")

    def refuse(names: tuple[str, ...], why: str) -> None:
        for name in filter(given.__contains__, names):
            raise typer.BadParameter(f"--{name.replace('_', '-')} {why}.")

    if "target" in given:
        refuse(_FOR_FIGHTER, "is for a fighter, not for a search with --target")
        from catneuro.tasks.table.config import table_config

        roles = {f"roles.{name}": given.get(name) for name in _ROLES} | {
            "roles.targets": given["target"]
        }
        return table_config(
            given.get("config"), fields | roles | {"table": source}, *limits
        )
    refuse(
        (*_ROLES, *_FOR_TABLE, "config"),
        "is for a table, which also needs --target COLUMN",
    )
    if source.lower().endswith(SUFFIXES):
        raise typer.BadParameter(
            f"{source} is a table. Name the column to predict with --target COLUMN."
        )
    from catneuro.tasks.fighter.config import fighter_config

    return fighter_config(source, fields, *limits)
