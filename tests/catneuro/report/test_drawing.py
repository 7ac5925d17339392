import itertools
import re
from xml.etree.ElementTree import tostring

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.report.charts import Series, chart
from catneuro.report.network.layout import lay_out


@given(st.integers(0, 2**32), st.integers(2, 25))
def test_a_layout_shows_exactly_the_graph_s_edges_and_nothing_runs_through_a_box(
    seed, count
):
    rng = np.random.default_rng(seed)
    edges = {
        (node, int(rng.integers(node + 1, count)))
        for node in range(count - 1)
        for _ in range(2)
    }
    sizes = {
        node: (float(rng.integers(30, 150)), float(rng.integers(25, 90)))
        for node in range(count)
    }
    layout = lay_out(nx.DiGraph(sorted(edges)), sizes)
    boxes = {
        node: (x, y, x + sizes[node][0], y + sizes[node][1])
        for node, (x, y) in layout.corners.items()
    }

    def overlap(a, b):
        return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]

    assert not any(overlap(a, b) for a, b in itertools.combinations(boxes.values(), 2))
    assert all(
        x0 >= 0 and x1 <= layout.width and y1 <= layout.height
        for x0, _, x1, y1 in boxes.values()
    )
    drawn = set()
    for source, lines in layout.lines.items():
        reached = [((boxes[source][0] + boxes[source][2]) / 2, boxes[source][3])]
        for (x0, y0), (x1, y1), arrow in sorted(lines, key=lambda line: line[0][1]):
            assert pytest.approx((x0, y0)) in reached
            assert not any(
                overlap((min(x0, x1), y0, max(x0, x1), y1), box)
                for box in boxes.values()
            )
            reached.append((x1, y1))
            drawn |= {
                (source, at)
                for at, box in boxes.items()
                if arrow and box[1] == y1 and box[0] < x1 < box[2]
            }
    assert drawn == edges


VALUES = st.lists(
    st.floats(-1e12, 1e12).map(lambda value: round(value, 12)) | st.just(np.nan),
    min_size=1,
    max_size=6,
)


@given(VALUES, st.sampled_from(["line", "steps", "dots", "area", "bars"]))
def test_any_values_are_drawn_within_the_chart_against_a_few_ticks(values, style):
    drawn = chart([Series("", np.arange(len(values)), values, "red", style)], "x", "y")
    heights = [float(line.get("y1")[:-1]) for line in drawn.iter("line")]
    assert 2 <= len(heights) <= 8
    assert all(-0.01 <= height <= 100.01 for height in heights)
    assert all(
        abs(float(each)) <= 600.1
        for path in drawn.iter("path")
        for each in re.findall(r"[\d.]+", path.get("d"))
    )
    assert b"nan" not in tostring(drawn)


@pytest.mark.parametrize("losses", [(0.2, 0.4, 1.0), (0.01, 0.1, 10)])
def test_a_mark_lies_level_with_the_tick_of_its_value(losses):
    drawn = chart([Series("", [1, 2, 3], losses, "red", "marks", "abc")], "x", "y")
    ticks = {
        each.text: each.get("y")
        for each in drawn.iter("text")
        if each.get("class") == "y"
    }
    marks = {
        each.text: each.get("y")
        for group in drawn.iter("g")
        for each in group.iter("text")
    }
    assert [marks[name] for name in "abc"] == [ticks[f"{loss:g}"] for loss in losses]


def test_dots_that_fall_together_are_drawn_once():
    many = np.tile([1.0, 2.0], 50_000)
    assert (
        next(chart([Series("", many, many, "red", "dots")], "x", "y").iter("path"))
        .get("d")
        .count("M")
        == 2
    )
