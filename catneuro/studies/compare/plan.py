"""The arms of a comparison: each variant under each distribution, and two controls."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from catneuro.report.compare.measures import COMPETITIVE, COOPERATIVE, NEAT, RANDOM
from catneuro.runs.config import STRICT, RunConfig, read_config, validated
from catneuro.runs.errors import RunError
from catneuro.runs.progress import console
from catneuro.tasks.supervised_config import merged

Config = TypeVar("Config", bound=RunConfig)

_VARIED = ("max_weights", "search", "training")
_GENERATIONS = 10
_CONTROLS = {"random": RANDOM, "neat": NEAT}


class Request(NamedTuple):
    """What the user asks for. None leaves a setting as the config has it."""

    distributions: Sequence[str]
    variants: Sequence[str]
    runs: int
    trainings: int | None
    inheritance: bool | None
    rounds: int

    def counted(self, config: RunConfig) -> "Request":
        """The request, with the number of trainings filled in."""
        usual = (config.search.generations or _GENERATIONS) * config.search.population
        return self._replace(trainings=self.trainings or usual)


class Arm(BaseModel):
    """One kind of search.

    Attributes:
        name: As the tables and the page show it.
        variant: The name of its variant's file, or empty.
        distribution: Its game, or None for a control.
        settings: All that an arm may vary, in full, so that a later change of a default
            cannot alter it.
    """

    model_config = STRICT

    name: str
    variant: str
    distribution: str | None
    settings: dict[str, Any]

    def config(self, base: Config, run: int) -> Config:
        """The config of one of its runs.

        Runs of the same number have the same seed in every arm, and so the same sample
        of rows and the same first generation.
        """
        fields = base.model_dump() | self.settings | {"seed": base.seed + run}
        return validated(type(base), fields, self.name)


class Plan(BaseModel):
    """A whole comparison: `runs` searches in each arm, of `trainings` each."""

    model_config = STRICT

    title: str
    arms: tuple[Arm, ...]
    runs: int
    trainings: int
    rounds: int
    loss_scale: float | None = None  # from a stored loss to the target's units


def _variant(name: str) -> dict[str, Any]:
    """The settings that this file varies."""
    fields = read_config(name)
    if not fields.keys() & set(_VARIED):
        raise RunError(
            f"The variant {name} changes none of what a variant can:"
            f" {', '.join(_VARIED)}."
        )
    if others := [str(key) for key in fields if key not in _VARIED]:
        console.print(
            f"All searches share their data, so these settings of {name} are not used:"
            f" {', '.join(others)}."
        )
    return {key: fields[key] for key in _VARIED if key in fields}


def _arm(
    base: RunConfig,
    request: Request,
    name: str,
    variant: str,
    search: Mapping[str, str],
) -> Arm:
    training = {}
    if request.inheritance is not None:
        training["inheritance"] = request.inheritance
    # Only the count of trainings ends a search.
    limits = {"generations": request.trainings, "patience": None}
    fields = merged(
        base.model_dump(), {"search": {**limits, **search}, "training": training}
    )
    settings = validated(type(base), fields, "the comparison").model_dump(
        mode="json", include=set(_VARIED)
    )
    label = f"{name}, {variant}" if variant else name
    return Arm(
        name=label,
        variant=variant,
        distribution=search.get("distribution"),
        settings=settings,
    )


def _variant_arms(
    base: RunConfig, request: Request, variant: str, distributions: Sequence[str]
) -> list[Arm]:
    fields = merged(base.model_dump(), _variant(variant))
    config = validated(type(base), fields, variant)
    label = Path(variant).stem
    if config.search.method != "cultural":
        return [_arm(config, request, _CONTROLS[config.search.method], label, {})]
    return [
        _arm(config, request, name, label, {"distribution": name})
        for name in distributions
    ]


def plan_of(base: RunConfig, request: Request, title: str) -> Plan:
    """The first arm is the one that the others are tested against."""
    usual = (base.search.distribution, COOPERATIVE, COMPETITIVE)
    distributions = list(dict.fromkeys(request.distributions or usual))
    arms = [
        _arm(base, request, name, "", {"method": "cultural", "distribution": name})
        for name in distributions
    ]
    for method, name in _CONTROLS.items():
        arms.append(_arm(base, request, name, "", {"method": method}))
    for variant in dict.fromkeys(request.variants):
        arms += _variant_arms(base, request, variant, distributions)
    if len({arm.name for arm in arms}) < len(arms):
        raise RunError(
            "Variants are known by their files' names, which must differ:"
            f" {', '.join(request.variants)}."
        )
    return Plan(
        title=title,
        arms=tuple(arms),
        runs=request.runs,
        trainings=request.trainings,
        rounds=request.rounds,
    )
