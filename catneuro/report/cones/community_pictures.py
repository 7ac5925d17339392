"""Pictures of communities: chord diagrams, treemaps and parallel coordinates."""

import itertools
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from catneuro.report.charts import Canvas, ColorScale, Figure, Panel, legend
from catneuro.report.cones.measures import Study
from catneuro.report.page import COLORS

CHORD_COMMUNITIES = 10
RANKS_SHOWN = 12

_EXPLORATION = ColorScale((1, 3, 5), (COLORS[0], "#b8bec8", COLORS[1]))
_WIDTH = 300
_CHARACTER = 6.2  # the mean width of a character in a community's name

_CHORD_HEIGHT = 240
_CHORD_RADIUS = 86
_CHORD_GAP = 0.04  # radians between communities
_LEAST_LABELLED_ARC = 0.15
_TREEMAP_HEIGHT = 220
_RANK_HEIGHT = 16
_RANK_MARGIN = 70


def _for_each_distribution(study: Study, draw: Callable[[str], Element]) -> Figure:
    levels = {"exploitative": 1, "neutral": 3, "explorative": 5}
    keys = [(name, _EXPLORATION.color(level)) for name, level in levels.items()]
    panels = [Panel(name, draw(name)) for name in study.distributions]
    return Figure(panels, legend(keys))


def _arc(start: float, stop: float) -> np.ndarray:
    """Points along the unit circle, as complex numbers."""
    count = 2 + int(8 * abs(stop - start))
    return np.exp(1j * np.linspace(start, stop, count))


def _ribbon(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The outline of a chord between two spans of angle.

    It follows the rim along each span, and bends towards the centre between them.
    """
    along = np.linspace(0, 1, 12)
    first_rim = _arc(*first)
    second_rim = _arc(*second)
    there = (1 - along) ** 2 * first_rim[-1] + along**2 * second_rim[0]
    back = (1 - along) ** 2 * second_rim[-1] + along**2 * first_rim[0]
    return np.concatenate([first_rim, there, second_rim, back])


def _chord_diagram(links: pd.DataFrame, exploration: pd.Series) -> Element:
    names = links.groupby("origin")["count"].sum().nlargest(CHORD_COMMUNITIES).index
    table = links.pivot(index="origin", columns="destination", values="count")
    counts = table.reindex(index=names, columns=names).fillna(0).to_numpy()
    # spans[i, j] is the range of angles in community i's arc for its moves to j.
    widths = counts / max(counts.sum(), 1) * (2 * np.pi - _CHORD_GAP * len(names))
    gaps = _CHORD_GAP * np.arange(len(names))[:, None]
    ends = np.pi / 2 + widths.cumsum().reshape(widths.shape) + gaps
    spans = np.stack([ends - widths, ends], axis=-1)
    colors = [_EXPLORATION.color(exploration[name]) for name in names]

    def placed(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = _WIDTH / 2 + _CHORD_RADIUS * points.real
        y = _CHORD_HEIGHT / 2 - _CHORD_RADIUS * points.imag
        return x, y

    canvas = Canvas(_WIDTH, _CHORD_HEIGHT, "Transitions between communities")
    pairs = itertools.combinations_with_replacement(range(len(names)), 2)
    for i, j in sorted(pairs, key=lambda pair: widths[pair]):
        outline = _ribbon(spans[i, j], spans[j, i])
        hint = f"{names[i]} to {names[j]}: {counts[i, j]:,.0f}"
        canvas.polygon(*placed(outline), colors[i], opacity=0.6, hint=hint)
    for i, name in enumerate(names):
        start = spans[i, 0, 0]
        stop = spans[i, -1, 1]
        rim = _arc(start, stop)
        outline = np.concatenate([1.02 * rim, 1.1 * rim[::-1]])
        canvas.polygon(*placed(outline), colors[i], hint=name)
        if stop - start > _LEAST_LABELLED_ARC:
            direction = np.exp(0.5j * (start + stop))
            x, y = placed(1.2 * direction)
            # Move the label's centre outwards, so that its end clears the rim.
            x += direction.real * _CHARACTER * len(name) / 2
            canvas.text(float(x), float(y), name)
    return canvas.element()


def chords(study: Study, a: float) -> Figure:
    """The transitions among each distribution's busiest communities."""

    def draw(name: str) -> Element:
        exploration = study.importance(name, a).set_index("community").exploration
        return _chord_diagram(study.part("transitions", name, a), exploration)

    return _for_each_distribution(study, draw)


def _tiles(
    weights: np.ndarray, x: float, y: float, width: float, height: float
) -> Iterator[tuple[float, float, float, float]]:
    """Rectangles with areas in proportion to `weights`.

    The weights are halved as nearly as may be, and the space is cut across its longer
    side.
    """
    if len(weights) == 1:
        yield x, y, width, height
        return
    shares = weights.cumsum()[:-1] / weights.sum()
    cut = np.abs(shares - 0.5).argmin()
    first, second = np.split(weights, [cut + 1])
    if width >= height:
        part = width * shares[cut]
        yield from _tiles(first, x, y, part, height)
        yield from _tiles(second, x + part, y, width - part, height)
    else:
        part = height * shares[cut]
        yield from _tiles(first, x, y, width, part)
        yield from _tiles(second, x, y + part, width, height - part)


def _treemap(ranked: pd.DataFrame) -> Element:
    canvas = Canvas(_WIDTH, _TREEMAP_HEIGHT, "The PageRank of each community")
    tiles = _tiles(ranked.importance.to_numpy(), 0, 0, _WIDTH, _TREEMAP_HEIGHT)
    for row, (x, y, width, height) in zip(ranked.itertuples(), tiles, strict=True):
        hint = f"{row.community}: {row.importance:.1%}"
        canvas.rectangle(x, y, width, height, _EXPLORATION.color(row.exploration), hint)
        if width > _CHARACTER * len(row.community) + 4 and height > 14:
            color = _EXPLORATION.text_color(row.exploration)
            canvas.text(x + width / 2, y + height / 2, row.community, color=color)
    return canvas.element()


def treemaps(study: Study, a: float) -> Figure:
    """Each community's mean PageRank, as area."""
    return _for_each_distribution(
        study, lambda name: _treemap(study.importance(name, a))
    )


def _rank_lines(study: Study, name: str) -> Element:
    rankings = [
        study.importance(name, a).set_index("community") for a in study.a_values
    ]
    importance = pd.concat([ranking.importance for ranking in rankings], axis=1)
    ranks = importance.rank(ascending=False, method="first")
    exploration = pd.concat(rankings).exploration.groupby(level=0).first()

    canvas = Canvas(
        _WIDTH, _RANK_HEIGHT * (RANKS_SHOWN + 1.5), "Communities' ranks by A"
    )
    x = np.linspace(_RANK_MARGIN, _WIDTH - _RANK_MARGIN, len(study.a_values))
    for left, a in zip(x, study.a_values, strict=True):
        canvas.text(left, _RANK_HEIGHT / 2, f"A = {a}")
    for community, line in ranks[ranks.min(axis=1) <= RANKS_SHOWN].iterrows():
        color = _EXPLORATION.color(exploration[community])
        # A community that was not seen at some A ranks below all that were.
        rank = line.fillna(max(len(ranks), RANKS_SHOWN) + 1).to_numpy()
        y = _RANK_HEIGHT * (rank + 0.7)
        canvas.line(x, y, color)
        for place in np.flatnonzero(rank <= RANKS_SHOWN):
            canvas.dot(x[place], y[place], color)
        if rank[0] <= RANKS_SHOWN:
            canvas.text(x[0] - 6, y[0], community, "end")
        if rank[-1] <= RANKS_SHOWN:
            canvas.text(x[-1] + 6, y[-1], community, "start")
    return canvas.element()


def parallel_ranks(study: Study) -> Figure:
    """How the ranks of the most important communities change with A."""
    return _for_each_distribution(study, lambda name: _rank_lines(study, name))
