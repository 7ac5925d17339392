"""The part of a page that draws the winning network."""

from collections.abc import Iterator

from catneuro.assessment.text import counted
from catneuro.report.charts import Panel
from catneuro.report.network.architecture import Architecture
from catneuro.report.network.drawing import drawings
from catneuro.report.page import Page
from catneuro.report.search.data import ReportData
from catneuro.report.words import listed


def _sentences(data: ReportData, network: Architecture) -> Iterator[str]:
    networks = data.summary.get("networks", 1)
    if networks > 1:
        yield (
            f"This is the first of the ensemble's {networks} networks, whose outputs"
            " are averaged."
        )
    if data.summary.get("linear"):
        yield "The winner is a linear model: its output reads the inputs directly."
        return
    sources = network.blueprint.sources
    nodes = counted(len(sources) - 1, "node")
    edges = counted(sum(map(len, sources.values())), "edge")
    yield f"Its blueprint has {nodes} between the inputs and the output, and {edges}."
    if genes := [f"{name} {value:.2g}" for name, value in network.training.items()]:
        yield f"It was trained with {listed(genes)}."
    if network.kept:
        yield f"Pruning kept {network.kept:.0%} of its connections."
    if network.unread_inputs:
        yield f"It does not read these inputs: {listed(network.unread_inputs)}."


def winner(page: Page, data: ReportData) -> None:
    network = data.architecture
    if network is None:
        return
    page.heading("The winner" if data.summary else "The best so far")
    page.paragraph(" ".join(_sentences(data, network)))
    caption = (
        "Values flow downwards. Each coloured box of the blueprint is a copy of a"
        " module with its own weights, and lists its operations with the shapes that"
        " they give. A box concatenates what it reads, unless it says otherwise. Point"
        " at one to trace its lines."
    )
    if not network.modules:
        caption = ""
    panels = [Panel(each.title, each.svg()) for each in drawings(network)]
    page.panels(*panels, caption=caption, flowing=True)
