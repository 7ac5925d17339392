"""The settings of the Cultural Algorithm that hold for any space."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from catneuro.culture.distributor import check_distribution
from catneuro.culture.topology import neighbours
from catneuro.search.ranking import Ranking

Method = Literal["cultural", "neat", "random"]


def _known_topology(name: str) -> str:
    neighbours(2, name)
    return name


class CultureSettings(BaseModel):
    """How a population evolves, and when it stops. Each field has its description."""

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
    extra_sources: tuple[str, ...] = Field(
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
