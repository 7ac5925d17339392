"""Settings that every search has, from a YAML file and the command line's options."""

import difflib
import reprlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from catneuro.runs.errors import RunError
from catneuro.runs.search_settings import SearchSettings
from catneuro.runs.yaml_files import read_yaml
from catneuro.training.settings import TrainingSettings

Model = TypeVar("Model", bound=BaseModel)
Share = Annotated[float, Field(gt=0, lt=1)]

STRICT = ConfigDict(
    extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
)

_PACKAGE = Path(__file__).parents[1]
# They lie in the package in a wheel, and beside it in a checkout.
SHIPPED = _PACKAGE / "configs"
if not SHIPPED.is_dir():
    SHIPPED = _PACKAGE.parent / "configs"

# An option adds to these lists, where any other replaces the config's setting.
_ADDED_TO = (
    "roles.ignore",
    "roles.categorical",
    "roles.numeric",
    "roles.text",
    "roles.missing",
)
_PATH_KEYS = ("game", "table", "data", "validation")
_MOST_COMPLAINTS = 20


class TrackingSettings(BaseModel):
    """How a run is logged to MLflow. Each field describes itself.

    Example:
        >>> TrackingSettings(experiment="churn", tags={"team": "sales"})
    """

    model_config = STRICT

    enabled: bool = Field(True, description="Log the run to MLflow.")
    experiment: str = Field(
        "catneuro", min_length=1, description="The MLflow experiment."
    )
    run_name: str | None = Field(None, description="Default: the run folder's name.")
    tags: dict[str, str] = Field({}, description="Tags for the run.")
    registered_name: str | None = Field(
        None,
        description="The winner's name in the registry. Default: one for each task.",
    )
    alias: str | None = Field(
        None,
        description=(
            "Alias that the winner takes if it beats the holder. Default: `champion` in"
            " the local store, none in any other."
        ),
    )


class RunConfig(BaseModel):
    """The settings of a search on any task. Each field describes itself.

    Example:
        >>> RunConfig(budget_s=60, search={"population": 12})
    """

    model_config = STRICT

    has_flat_networks: ClassVar[bool] = True
    """Whether its candidates train on the dense kernel, which is compiled first."""

    budget_s: float | None = Field(
        None,
        gt=0,
        description="Wall time for the whole job. Without it, counts decide.",
    )
    max_weights: int | None = Field(
        None, ge=1, description="Most learned numbers in the model."
    )
    max_flash: int | None = Field(
        None, ge=1, description="Most bytes of flash that the model takes as C."
    )
    max_ram: int | None = Field(
        None, ge=1, description="Most bytes of RAM that the model takes as C."
    )
    max_macs: int | None = Field(
        None, ge=1, description="Most multiply-adds for one prediction."
    )
    int8: bool = Field(False, description="Hand over the model with 8-bit weights.")
    seed: int = Field(0, ge=0, description="Seed for all random choices.")
    workers: int | None = Field(
        None, ge=1, le=1024, description="Threads. Default: all cores."
    )
    device: str = Field(
        "cpu",
        description=(
            "Where candidates train: cpu, cuda, cuda:N, or auto for the faster one."
        ),
    )
    validation_share: Share = Field(
        0.05, description="Share of the data held out to choose among candidates."
    )
    test_share: Share = Field(
        0.05, description="Share of the data held out only to report the result."
    )
    search: SearchSettings = SearchSettings()
    training: TrainingSettings = TrainingSettings()
    tracking: TrackingSettings = TrackingSettings()


def shipped_configs() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def read_config(name: str) -> dict[str, Any]:
    """The settings in a YAML file, or in the shipped config of that name.

    Paths in a file start from its folder.
    """
    path = Path(name)
    if name in shipped_configs() and not path.is_file():
        path = SHIPPED / f"{name}.yaml"
    if not path.is_file():
        raise RunError(
            f"There is no config {name}. Give a YAML file, or one of:"
            f" {', '.join(shipped_configs())}."
        )
    fields = read_yaml(path)
    if fields is None:
        return {}
    if not isinstance(fields, dict):
        raise RunError(f"{path} is not a config: it should hold lines of `key: value`.")
    paths = {
        key: _from_folder(path.parent, fields[key])
        for key in _PATH_KEYS
        if isinstance(fields.get(key), str)
    }
    return fields | paths


def _from_folder(folder: Path, path: str) -> Path:
    try:
        return folder / Path(path).expanduser()
    except RuntimeError:  # a name that only begins with a tilde
        return folder / path


def overlaid(fields: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Lay options over settings.

    A key such as `search.generations` reaches into a section; None changes nothing.
    """
    result = dict(fields)
    for key, value in options.items():
        if value is None:
            continue
        section, _, rest = key.partition(".")
        inner = result.get(section) or {}
        if not rest:
            result[key] = value
        elif isinstance(inner, Mapping):  # anything else is refused by `validated`
            result[section] = overlaid(inner, {rest: value})
    return result


def flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting under its whole key, such as `search.generations`."""
    for key, value in fields.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _with_configs_lists(
    options: Mapping[str, Any], fields: Mapping[str, Any]
) -> dict[str, Any]:
    """Ignoring one more column must not bring back those that the config ignores."""
    settings = dict(flattened(fields))
    result = dict(options)
    for key in _ADDED_TO:
        own = settings.get(key)
        if own is None or not options.get(key):
            continue
        listed = own if isinstance(own, list) else [own]
        result[key] = [*listed, *(each for each in options[key] if each not in listed)]
    return result


def with_limits(
    fields: Mapping[str, Any], budget_s: float | None, generations: int | None
) -> dict[str, Any]:
    """The user's limits replace both of the config's.

    So a search by generations does not depend on the clock.
    """
    if budget_s is None and generations is None:
        return dict(fields)
    result = {**fields, "budget_s": budget_s}
    search = fields.get("search") or {}
    if isinstance(search, Mapping):
        result["search"] = {**search, "generations": generations}
    return result


def _keys_at(model: Any, place: tuple[int | str, ...]) -> list[str]:
    """The keys that the section at that place may have."""
    for step in place:
        if isinstance(step, int):
            model = get_args(model)[0]
        else:
            model = model.model_fields[step].annotation
        if isinstance(model, UnionType):  # a section that may be left out
            model = get_args(model)[0]
    return list(model.model_fields)


def _complaint(model: type[BaseModel], error: Any) -> str:
    where = ".".join(map(str, error["loc"]))
    if error["type"] in ("extra_forbidden", "invalid_key"):
        known = _keys_at(model, error["loc"][:-1])
        close = difflib.get_close_matches(str(error["loc"][-1]).lower(), known, n=1)
        if close:
            return f"unknown key {where!r}. Did you mean {close[0]!r}?"
        return f"unknown key {where!r}. Known: {', '.join(known)}."
    if error["type"] == "value_error":
        return f"{where}: {error['ctx']['error']}".removeprefix(": ")
    return f"{where} is {reprlib.repr(error['input'])}. {error['msg']}."


def validated(model: type[Model], fields: Mapping[str, Any], source: str) -> Model:
    """The settings as that model, or a refusal that names the wrong ones."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        errors = error.errors()[:_MOST_COMPLAINTS]
        distinct = dict.fromkeys(_complaint(model, each) for each in errors)
        complaints = "\n  ".join(distinct)
        raise RunError(
            f"The settings of {source} cannot be used:\n  {complaints}"
        ) from None


def load_config(
    model: type[Model],
    name: str | None,
    options: Mapping[str, Any],
    budget_s: float | None = None,
    generations: int | None = None,
) -> Model:
    """The config of that name, if any, under a command's options and limits."""
    fields = read_config(name) if name else {}
    fields = overlaid(fields, _with_configs_lists(options, fields))
    fields = with_limits(fields, budget_s, generations)
    return validated(model, fields, name or "the search")


def stored_config(config: RunConfig, files: Mapping[str, Path]) -> dict[str, Any]:
    """The settings as `run.json` keeps them, with the paths of `files` absolute."""
    paths = {key: path.resolve() for key, path in files.items()}
    return config.model_copy(update=paths).model_dump(mode="json")
