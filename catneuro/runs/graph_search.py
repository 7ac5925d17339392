"""Joins the Cultural Algorithm to the space of blueprints and modules."""

from catneuro.genome.graph import Graph
from catneuro.genome.graph_space import GraphSpace
from catneuro.genome.lowering import Assembly, Lowering
from catneuro.genome.signal_genes import SignalSpaceSettings
from catneuro.genome.signal_lowering import SignalLowering
from catneuro.genome.signal_space import FIXED_NODES, SignalSpace
from catneuro.runs.search_settings import SearchSettings
from catneuro.search.errors import SearchError
from catneuro.search.evolution import Evolution


def _space(settings: SearchSettings, lowering: Lowering) -> GraphSpace:
    if isinstance(lowering, SignalLowering):
        assert isinstance(settings.space, SignalSpaceSettings)
        return SignalSpace(
            lowering,
            settings.space,
            settings.blueprint,
            settings.modules,
            settings.keep_module_probability,
        )
    return GraphSpace(
        lowering,
        settings.space,
        settings.blueprint,
        settings.modules,
        varied_start=settings.start == "varied",
        keep_module_probability=settings.keep_module_probability,
    )


def graph_evolution(
    settings: SearchSettings, lowering: Lowering, seed: int, steady: bool = False
) -> Evolution[Graph, Assembly]:
    """A new search for networks. It raises if the settings cannot fit the inputs."""
    inputs = sum(not each.optional for each in lowering.inputs)
    is_signal = isinstance(lowering, SignalLowering)
    least_nodes = FIXED_NODES + 1 if is_signal else inputs + 2
    if settings.blueprint.max_nodes < least_nodes:
        others = "the fixed nodes" if is_signal else f"{inputs} inputs"
        raise SearchError(
            f"search.blueprint.max_nodes is {settings.blueprint.max_nodes}, but"
            f" {others}, one module and the output need {least_nodes}."
        )
    if settings.space.layers:
        from catneuro.runs.layers import require_exportable_layers  # it loads PyTorch

        require_exportable_layers(settings.space, lowering.inputs)
    return Evolution(settings, _space(settings, lowering), seed, steady)
