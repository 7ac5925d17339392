"""The figures of a comparison. An arm keeps one colour and one kind of line."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import gaussian_kde

from catneuro.report.charts import Figure, Panel, Series, chart, series_legend
from catneuro.report.compare.measures import LOSSES, PROPERTIES, RANDOM, Study
from catneuro.report.page import COLORS
from catneuro.report.statistics import mean_interval

_DASHES = (None, (7, 4), (2, 3))  # for when the colours run out
_LEAST_RUNS_FOR_BANDS = 5
_DENSITY_POINTS = 200


def _series(study: Study, arm: str, x: Any, y: Any, **options: Any) -> Series:
    cycle, place = divmod(study.arms.index(arm), len(COLORS))
    dashes = _DASHES[cycle % len(_DASHES)]
    return Series(arm, x, y, COLORS[place], dashes=dashes, **options)


def curves(study: Study) -> Figure:
    """The best validation and test loss so far, against the number of trainings."""
    panels = []
    for loss, label in LOSSES.items():
        lines = []
        for arm in study.arms:
            by_run = study.curves(arm, loss)
            mean, low, high = mean_interval(by_run, axis=1)
            line = _series(study, arm, by_run.index, mean, style="steps")
            if study.plan["runs"] >= _LEAST_RUNS_FOR_BANDS:
                line = replace(line, interval=(low, high))
            lines.append(line)
        drawn = chart(
            lines,
            "trainings",
            study.loss_name or label.lower(),
            x_guide=study.plan["trainings"] / 2,
            y_guide=study.of(RANDOM, loss).mean(),
            show_legend=False,
        )
        panels.append(Panel(label, drawn))
    return Figure(panels, series_legend(lines))


def _density_lines(study: Study, name: str) -> list[Series]:
    """Each arm's density of one property. If all its models agree, it is a spike."""
    models = study.tables["models"]
    low, high = models[name].quantile([0.0, 0.99])
    margin = 0.15 * (high - low) or 0.05 * abs(high) or 1
    start = low - margin
    if low >= 0:
        start = max(start, 0)
    grid = np.linspace(start, high + margin, _DENSITY_POINTS)

    samples = {
        arm: models[name][models.arm == arm].to_numpy(float) for arm in study.arms
    }
    smooth = {
        arm: gaussian_kde(sample)(grid)
        for arm, sample in samples.items()
        if np.ptp(sample)
    }
    top = max((density.max() for density in smooth.values()), default=1.0)
    lines = []
    for arm, sample in samples.items():
        if arm in smooth:
            lines.append(_series(study, arm, grid, smooth[arm]))
        else:
            lines.append(_series(study, arm, [sample[0], sample[0]], [0, top]))
    return lines


def densities(study: Study) -> Figure:
    """How each property is distributed over the best models of each arm."""
    panels = []
    for name, label in {"loss": LOSSES["loss"], **PROPERTIES}.items():
        lines = _density_lines(study, name)
        drawn = chart(
            lines,
            label.lower(),
            "density",
            y_ticks=False,
            y_includes=[0],
            show_legend=False,
        )
        panels.append(Panel(label, drawn))
    return Figure(panels, series_legend(lines))


def growth(study: Study) -> Figure:
    """Each search's mean number of nodes, against its generations to discovery."""
    dots = []
    for arm in study.arms:
        discovery = study.of(arm, "discovery")
        series = _series(study, arm, discovery, study.of(arm, "nodes"), style="dots")
        dots.append(replace(series, dashes=None))
    drawn = chart(dots, "generations to discovery", "nodes")
    return Figure([Panel("Size and length of search", drawn)])
