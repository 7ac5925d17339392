"""No files import each other in a ring.

import-linter holds the directions between folders, but passes over imports that are
only for type checking. This test counts them, and imports inside functions too.
"""

import grimp
import networkx as nx

PACKAGES = ("catneuro", "catneuro_base", "fightingice_bridge", "policy")


def test_no_files_import_each_other_in_a_ring():
    imports = grimp.build_graph(*PACKAGES, cache_dir=None)
    graph = nx.DiGraph(
        (module, imported)
        for module in imports.modules
        for imported in imports.find_modules_directly_imported_by(module)
    )
    # One import inside a function, and one under TYPE_CHECKING.
    assert graph.has_edge("catneuro.cli.report", "catneuro.reports")
    assert graph.has_edge("catneuro.cli.job_options", "catneuro.runs.pipeline")
    rings = [each for each in nx.strongly_connected_components(graph) if len(each) > 1]
    assert rings == []
