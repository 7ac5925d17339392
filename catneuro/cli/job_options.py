"""From the options of `search` and `compare` to a task's kind and its config."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from catneuro.runs.pipeline import SearchKind

Source = Annotated[
    str,
    typer.Argument(
        metavar="DATA|CONFIG",
        help=(
            "A table; a folder of sounds or pictures, an .npz or a .ts file; or a"
            " fighter's YAML file or shipped config (fighter, quick, thesis)."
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
    "text",
    "decimal",
    "dates",
    "missing",
)
_FOR_TABLE = ("metric", "validation", "encoding", "sheet", "header")
_FOR_SIGNALS = ("window", "stride", "sample_rate", "channels")
_FIGHTER_SETTINGS = ("game", "character", "opponent_character", "rules", "table")
_FOR_FIGHTER = (*_FIGHTER_SETTINGS, "opponent")
_LIMITS = ("max_weights", "max_flash", "max_ram", "max_macs")
_COMMON = (*_LIMITS, "int8", "workers", "device", "seed")


def _refuse(given: Mapping[str, Any], names: tuple[str, ...], why: str) -> None:
    for name in names:
        if name in given:
            raise typer.BadParameter(f"--{name.replace('_', '-')} {why}.")


def _kind_name(given: Mapping[str, Any]) -> str:
    """The task that the options are for. Those of any other task are refused."""
    from catneuro.tasks.choosing import task_for

    source = given["source"]
    name = "signal"
    if "window" not in given:
        targets = given.get("target", ())
        name = task_for(source, targets, given.get("ignore", ()), given.get("encoding"))
    if name == "signal":
        _refuse(given, (*_FOR_FIGHTER, "sheet", "header", "text"), "is not for signals")
        if "window" not in given:
            _refuse(given, ("stride",), "goes with --window")
        return name
    _refuse(given, _FOR_SIGNALS, "is for series, sound or pictures")
    if "target" in given:
        _refuse(given, _FOR_FIGHTER, "is for a fighter, not for a search with --target")
        return name
    for_table = (*_ROLES, *_FOR_TABLE, "config")
    _refuse(given, for_table, "is for a table, which also needs --target COLUMN")
    if name == "table":
        raise typer.BadParameter(
            f"{source} is a table. Name the column to predict with --target COLUMN."
        )
    return name


def job_config(parameters: Mapping[str, Any]) -> tuple["SearchKind[Any]", Any]:
    """The kind of search and its config, from the command's parameters by name."""
    given = {
        name: value
        for name, value in parameters.items()
        if value is not None and value != ()
    }
    name = _kind_name(given)
    from catneuro.runs.config import load_config
    from catneuro.runs.layer_settings import with_layers
    from catneuro.tasks.registry import search_kind

    kind = search_kind(name)
    settings = (*_COMMON, *_FOR_TABLE, *_FIGHTER_SETTINGS)
    options = {key: given.get(key) for key in settings}
    options["learn.opponents"] = given.get("opponent")
    options["search.distribution"] = given.get("distribution")
    config_file = given["source"]
    if name != "fighter":
        options |= {f"reading.{key}": given.get(key) for key in _FOR_SIGNALS}
        options |= {f"roles.{key}": given.get(key) for key in _ROLES}
        options["roles.targets"] = given.get("target")
        options["data" if name == "signal" else "table"] = given["source"]
        config_file = given.get("config")
    config = load_config(
        kind.config_type,
        config_file,
        options,
        given.get("budget"),
        given.get("generations"),
    )
    return kind, with_layers(config, given.get("layer", ()))
