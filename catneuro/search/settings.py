"""How architectures are evolved."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from catneuro.culture.distributor import check_distribution
from catneuro.culture.topology import neighbours
from catneuro.genome.breeder import OPERATIONS, Operation
from catneuro.genome.settings import SpaceSettings
from catneuro.search.sources import load_source

Ranking = Literal["loss-first", "pareto"]
Method = Literal["cultural", "neat", "random"]


def _known_topology(name: str) -> str:
    neighbours(2, name)
    return name


def _loadable_source(name: str) -> str:
    load_source(name)
    return name


class Species(BaseModel):
    """The limits of one population."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_nodes: int = Field(
        4,
        ge=3,
        le=200,
        description="Most nodes in a graph, counting its inputs and its output.",
    )
    operations: tuple[Operation, ...] = Field(
        OPERATIONS, min_length=1, description="The operations that it may use."
    )


class SearchSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    generations: int | None = Field(
        None, ge=1, description="Stop after this many generations."
    )
    patience: int | None = Field(
        None, ge=1, description="Stop after this many generations without a lower loss."
    )
    method: Method = Field(
        "cultural", description="`neat` and `random` are the controls of a comparison."
    )
    population: int = Field(
        36, ge=4, le=1000, description="Individuals in each population."
    )
    distribution: Annotated[str, AfterValidator(check_distribution)] = Field(
        "stag-hunt",
        description=(
            "The game that deals knowledge sources, or your own as module:object."
        ),
    )
    topology: Annotated[str, AfterValidator(_known_topology)] = Field(
        "hexagonal", description="The social network."
    )
    majority_every: int = Field(
        1,
        ge=1,
        description="Generations between rounds of the competitive distributions.",
    )
    extra_sources: tuple[Annotated[str, AfterValidator(_loadable_source)], ...] = Field(
        (), description="Knowledge sources of your own, as module:object."
    )
    brood: int = Field(
        12,
        ge=1,
        le=64,
        description=(
            "Offspring bred for each place. The one with the best forecast is trained."
        ),
    )
    ranking: Ranking = Field("loss-first", description="How loss and size are traded.")
    accepted_share: float = Field(
        0.25, gt=0, le=1, description="Share of a population that informs the beliefs."
    )
    keep_best: int = Field(
        20, ge=1, le=1000, description="Assemblies kept as the search's result."
    )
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
