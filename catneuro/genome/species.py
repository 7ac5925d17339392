"""The limits of one population of graphs."""

from pydantic import BaseModel, ConfigDict, Field

from catneuro.genome.breeder import OPERATIONS, Operation


class Species(BaseModel):
    """How large the graphs of one population may grow, and how they may change."""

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
