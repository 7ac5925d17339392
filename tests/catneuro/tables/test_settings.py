from catneuro.genome.lowering import Lowering
from catneuro.network.values import Input
from catneuro.ops.dense import Linear
from catneuro.ops.embed import Embed
from catneuro.ops.merge import Merge
from catneuro.runs.graph_search import graph_evolution
from catneuro.tasks.table.config import TableConfig

INPUTS = Input("numbers", (4,)), Input("bins", (1,), levels=(8,), ordered=True)


def config(**fields):
    return TableConfig(roles={"targets": ["y"]}, **fields)


def test_the_first_generation_is_perceptrons_of_every_depth_with_and_without_bins():
    candidates = graph_evolution(
        config().search, Lowering(INPUTS, 1, 1024), seed=0
    ).ask_generation()
    networks = [Lowering(INPUTS, 1, 1024)(each.assembly) for each in candidates]

    def count(network, kind):
        return sum(
            isinstance(op, kind) and not op.name.endswith((".gate", "output"))
            for op in network.ops
        )

    assert {(count(each, Linear), count(each, Embed)) for each in networks} == {
        (d, b) for d in (1, 2, 3, 4) for b in (0, 1)
    }
    assert all(count(each, Merge) == (count(each, Linear) == 4) for each in networks)
    assert len({each.assembly.blueprint.recipe for each in candidates}) == len(
        candidates
    )


def test_given_settings_stand_beside_the_tables_defaults_and_survive_a_resume():
    sized = config(
        search={"space": {"widths": (8, 9)}}, training={"batch_size": 7}
    ).sized(5000)
    assert (sized.budget_s, sized.search.space.widths, sized.training.batch_size) == (
        60,
        (8, 9),
        7,
    )
    assert sized.search.space.recipes is not None
    assert (
        TableConfig.model_validate(sized.model_dump(mode="json")).sized(5000) == sized
    )


def test_a_longer_budget_buys_larger_networks_and_also_more_of_them():
    plans = [config(budget_s=each).sized(100_000) for each in (10, 100, 1000)]
    sizes = [each.useful_weights(100_000) for each in plans]
    counts = [
        p.budget_s / (size * p.training.sample_rows * p.training.epochs)
        for p, size in zip(plans, sizes, strict=True)
    ]
    assert (sizes, counts) == (sorted(sizes), sorted(counts))
