"""Joins the Cultural Algorithm to the space of blueprints and modules."""

from catneuro.genome.graph import Graph
from catneuro.genome.graph_space import GraphSpace
from catneuro.genome.lowering import Assembly, Lowering
from catneuro.runs.search_settings import SearchSettings
from catneuro.search.errors import SearchError
from catneuro.search.evolution import Evolution


def graph_evolution(
    settings: SearchSettings, lowering: Lowering, seed: int, steady: bool = False
) -> Evolution[Graph, Assembly]:
    """A new search for networks. It raises if the settings cannot fit the inputs."""
    inputs = len(lowering.inputs)
    if settings.blueprint.max_nodes < inputs + 2:
        raise SearchError(
            f"search.blueprint.max_nodes is {settings.blueprint.max_nodes}, but"
            f" {inputs} inputs, one module and the output need {inputs + 2}."
        )
    if settings.space.layers:
        from catneuro.runs.layers import require_exportable_layers  # it loads PyTorch

        require_exportable_layers(settings.space, lowering.inputs)
    space = GraphSpace(
        lowering,
        settings.space,
        settings.blueprint,
        settings.modules,
        varied_start=settings.start == "varied",
        keep_module_probability=settings.keep_module_probability,
    )
    return Evolution(settings, space, seed, steady)
