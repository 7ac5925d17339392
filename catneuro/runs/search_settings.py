"""The `search` section of a run's config: how networks are evolved."""

from typing import Literal

from pydantic import Field, field_validator

from catneuro.genome.breeder import OPERATIONS
from catneuro.genome.settings import SpaceSettings
from catneuro.genome.species import Species
from catneuro.search.settings import CultureSettings
from catneuro.search.sources import load_source


class SearchSettings(CultureSettings):
    """The Cultural Algorithm's settings, and those of the graphs that it evolves."""

    blueprint: Species = Field(
        Species(max_nodes=20), description="Limits of the blueprints."
    )
    modules: tuple[Species, ...] = Field(
        (Species(max_nodes=3, operations=("mutate_parameter",)), Species(), Species()),
        min_length=1,
        description="Limits of each module species.",
    )
    start: Literal["varied", "minimal"] = Field(
        "varied",
        description=(
            "First blueprints: stacks of one to four modules, some with embedded units;"
            " or just one."
        ),
    )
    keep_module_probability: float = Field(
        0.75,
        ge=0,
        le=1,
        description=(
            "Chance that a blueprint keeps its parent's module of a species, not a new"
            " one."
        ),
    )
    space: SpaceSettings = Field(
        SpaceSettings(), description="What a network may be made of."
    )

    @field_validator("extra_sources")
    @classmethod
    def _sources_load(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            load_source(name, OPERATIONS)
        return names
