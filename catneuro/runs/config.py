"""Settings that every search has, and reading them from YAML with the command line's
options laid over.
"""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from catneuro.runs.errors import RunError
from catneuro.runs.search_settings import SearchSettings
from catneuro.training.settings import TrainingSettings

Model = TypeVar("Model", bound=BaseModel)
Share = Annotated[float, Field(gt=0, lt=1)]

STRICT = ConfigDict(
    extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
)

_PACKAGE = Path(__file__).parents[1]
# wheel or checkout
SHIPPED = (
    _PACKAGE / "configs"
    if (_PACKAGE / "configs").is_dir()
    else _PACKAGE.parent / "configs"
)

_PATH_KEYS = ("game", "table", "validation")


class TrackingSettings(BaseModel):
    model_config = STRICT

    enabled: bool = Field(True, description="Log the run to MLflow.")
    experiment: str = Field(
        "catneuro", min_length=1, description="The MLflow experiment."
    )
    run_name: str | None = Field(None, description="Default: the run folder's name.")
    tags: dict[str, str] = Field({}, description="Tags for the run.")
    registered_name: str | None = Field(
        None, description="The winner's name in the registry. Default: by its task."
    )
    alias: str | None = Field(
        None,
        description=(
            "Alias to move to the winner. Default: `champion` in the local store, none"
            " in any other."
        ),
    )


class RunConfig(BaseModel):
    model_config = STRICT

    budget_s: float | None = Field(
        None,
        gt=0,
        description="Wall time for the whole job. Without it, counts decide.",
    )
    max_weights: int | None = Field(
        None, ge=1, description="Most learned numbers in the model."
    )
    seed: int = Field(0, ge=0, description="Seed for all random choices.")
    workers: int | None = Field(
        None, ge=1, le=1024, description="Threads. Default: all cores."
    )
    device: str = Field(
        "cpu",
        description=(
            "Where candidates train: cpu, cuda, cuda:N, or auto for a GPU if any."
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


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """YAML readers let a repeated key silently replace the first, and with it a
        whole section.
        """
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in keys[:place]:
                raise yaml.MarkedYAMLError(
                    problem=f"the key {key.value!r} is repeated",
                    problem_mark=key.start_mark,
                )
        return super().construct_mapping(node, deep)


def shipped_configs() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def read_config(name: str) -> dict[str, Any]:
    """The settings in a YAML file, or in the shipped config of that name.

    Paths in a file start from its folder.
    """
    path = (
        SHIPPED / f"{name}.yaml"
        if name in shipped_configs() and not Path(name).is_file()
        else Path(name)
    )
    if not path.is_file():
        raise RunError(
            f"There is no config {name}. Give a YAML file, or one of:"
            f" {', '.join(shipped_configs())}."
        )
    try:
        with path.open("rb") as file:
            fields = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise RunError(f"{path} is not valid YAML in UTF-8: {error}") from error
    if fields is None:
        return {}
    if not isinstance(fields, dict):
        raise RunError(f"{path} is not a config: it should hold lines of `key: value`.")
    paths = {
        key: path.parent / Path(fields[key]).expanduser()
        for key in _PATH_KEYS
        if isinstance(fields.get(key), str)
    }
    return fields | paths


def overlaid(fields: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Lay options over settings.

    A key such as `search.generations` reaches into a section; None changes nothing.
    """
    result = dict(fields)
    for key, value in options.items():
        section, _, rest = key.partition(".")
        if (
            value is not None
            and isinstance(inner := result.get(section) or {}, Mapping)
            and rest
        ):
            result[section] = overlaid(inner, {rest: value})
        elif value is not None and not rest:
            result[key] = value
    return result


def flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting under its whole key, such as `search.generations`."""
    for key, value in fields.items():
        yield from (
            flattened(value, f"{prefix}{key}.")
            if isinstance(value, Mapping)
            else [(prefix + key, value)]
        )


def with_limits(
    fields: Mapping[str, Any], budget_s: float | None, generations: int | None
) -> dict[str, Any]:
    """Limits given by the user replace the config's own, so a search by generations
    does not depend on the clock.
    """
    if budget_s is None and generations is None:
        return dict(fields)
    search = fields.get("search") or {}
    limits = (
        {"search": {**search, "generations": generations}}
        if isinstance(search, Mapping)
        else {}
    )
    return {**fields, **limits, "budget_s": budget_s}


def _keys_at(model: Any, place: tuple[int | str, ...]) -> list[str]:
    for step in place:
        model = (
            get_args(model)[0]
            if isinstance(step, int)
            else model.model_fields[step].annotation
        )
        # a section that may be left out
        model = get_args(model)[0] if isinstance(model, UnionType) else model
    return list(model.model_fields)


def _complaint(model: type[BaseModel], error: Any) -> str:
    where = ".".join(map(str, error["loc"]))
    if error["type"] in ("extra_forbidden", "invalid_key"):
        known = _keys_at(model, error["loc"][:-1])
        close = difflib.get_close_matches(str(error["loc"][-1]).lower(), known, n=1)
        return f"unknown key {where!r}. " + (
            f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known)}."
        )
    if error["type"] == "value_error":
        return f"{where}: {error['ctx']['error']}".removeprefix(": ")
    return f"{where} is {error['input']!r}. {error['msg']}."


def validated(model: type[Model], fields: Mapping[str, Any], source: str) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        complaints = "\n  ".join(
            dict.fromkeys(_complaint(model, each) for each in error.errors())
        )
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
    """The config of that name, if any, with a command's options and limits laid over."""
    fields = overlaid(read_config(name) if name else {}, options)
    fields = with_limits(fields, budget_s, generations)
    return validated(model, fields, name or "the search")
