"""The figures of a comparison. An arm has one colour and one kind of line throughout."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.stats import gaussian_kde

from catneuro.report.compare.measures import LOSSES, PROPERTIES, RANDOM, Study
from catneuro.report.page import COLORS, new_figure
from catneuro.report.statistics import mean_interval

_LINES = ("-", "--", ":")


def _style(place: int) -> dict[str, Any]:
    return {
        "color": COLORS[place % len(COLORS)],
        "linestyle": _LINES[place // len(COLORS) % len(_LINES)],
    }


def _with_legend(study: Study, height_in: float) -> Figure:
    figure = new_figure(height_in=height_in + 0.25 * (len(study.arms) // 3))
    lines = [Line2D([], [], **_style(place)) for place in range(len(study.arms))]
    columns = 4 if len(lines) <= 4 else 3
    for text in figure.legend(
        lines, study.arms, loc="outside lower center", ncols=columns, frameon=False
    ).get_texts():
        text.set_parse_math(False)
    return figure


def curves(study: Study) -> Figure:
    figure = _with_legend(study, 3.8)
    for axes, (loss, label) in zip(figure.subplots(1, 2), LOSSES.items(), strict=True):
        for place, arm in enumerate(study.arms):
            by_run = study.curves(arm, loss)
            mean, low, high = mean_interval(by_run, axis=1)
            axes.plot(
                by_run.index,
                mean,
                drawstyle="steps-post",
                marker="o",
                markevery=[-1],
                **_style(place),
            )
            if study.plan["runs"] >= 5:
                axes.fill_between(
                    by_run.index,
                    low,
                    high,
                    step="post",
                    color=_style(place)["color"],
                    alpha=0.1,
                    lw=0,
                )
        axes.axhline(
            study.of(RANDOM, loss).mean(), color="gray", linewidth=0.7, linestyle=":"
        )
        axes.axvline(
            study.plan["trainings"] / 2, color="gray", linewidth=0.7, linestyle=":"
        )
        axes.set(xlabel="Trainings", ylabel=label, xlim=(0, None))
    return figure


def densities(study: Study) -> Figure:
    figure = _with_legend(study, 5.4)
    models = study.tables["models"]
    for axes, (name, label) in zip(
        figure.subplots(2, 3).flat, PROPERTIES.items(), strict=True
    ):
        low, high = models[name].quantile([0.0, 0.99])
        margin = 0.15 * (high - low) or 0.05 * abs(high) or 1
        grid = np.linspace(max(low - margin, 0), high + margin, 200)
        for place, arm in enumerate(study.arms):
            values = models[name][models.arm == arm].to_numpy(float)
            if np.ptp(values):
                axes.plot(grid, gaussian_kde(values)(grid), **_style(place))
            else:
                axes.axvline(values[0], **_style(place))
        axes.set(xlabel=label, yticks=[], ylim=(0, None))
        axes.locator_params("x", nbins=5)
    return figure


def growth(study: Study) -> Figure:
    figure = _with_legend(study, 3.2)
    axes = figure.subplots()
    for place, arm in enumerate(study.arms):
        axes.scatter(
            study.of(arm, "discovery"),
            study.of(arm, "nodes"),
            s=22,
            color=_style(place)["color"],
        )
    axes.set(xlabel=PROPERTIES["discovery"], ylabel=PROPERTIES["nodes"])
    return figure
