"""An assessment as lines of text."""

import math

from catneuro.assessment.record import (
    FIGURE_TITLES,
    PREDICTOR_TITLES,
    Figure,
    Summary,
)

_IN_UNITS = ("rmse", "mae")
_DIGITS = 4
_MOST_TARGETS = 10


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def rows_of(summary: Summary) -> str:
    """As in "200 test rows"."""
    noun = "row" if summary.part == "given" else f"{summary.part} row"
    return counted(summary.rows, noun)


def number(value: float) -> str:
    """With four significant digits or all whole ones, and no exponent unless needed."""
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{_DIGITS}g}"
    decimals = max(_DIGITS - 1 - math.floor(math.log10(abs(value))), 0)
    return f"{value:,.{decimals}f}"


def figure_text(name: str, figure: Figure | None) -> str:
    """As in "0.912 (0.870 to 0.951)"."""

    def written(value: float) -> str:
        if name in _IN_UNITS or abs(value) >= 100:
            return number(value)
        return f"{value:z.3f}"

    if figure is None:
        return "undefined"
    if figure.low is None or figure.high is None:
        return written(figure.value)
    return f"{written(figure.value)} ({written(figure.low)} to {written(figure.high)})"


def _short(name: str) -> str:
    """A user's label or column name, safe for a terminal."""
    return repr(name if len(name) <= 20 else name[:19] + "…")


def figure_title(name: str, summary: Summary) -> str:
    """As in "AUC" or "F1 of 'yes'"."""
    if name == "f1" and summary.positive is not None:
        return f"F1 of {_short(summary.positive)}"
    return FIGURE_TITLES[name]


def aligned(table: list[list[str]]) -> list[str]:
    """The rows of a table as indented lines, with their cells in columns."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append(f"  {'  '.join(cells)}".rstrip())
    return lines


def describe(summary: Summary) -> str:
    """A table of the figures, with the model's intervals, and then the verdicts."""
    model = summary.scores["model"]
    table = [["", *(PREDICTOR_TITLES[each] for each in summary.scores)]]
    for name, figure in model.figures.items():
        row = [figure_title(name, summary), figure_text(name, figure)]
        for scores in list(summary.scores.values())[1:]:
            other = scores.figures.get(name)
            row.append(figure_text(name, other and Figure(value=other.value)))
        table.append(row)
    heading = f"On the {rows_of(summary)}, with 95% intervals"
    if model.by_target:
        heading += ", as means over the targets"
    lines = [f"{heading}:", *aligned(table)]
    if model.by_target:
        names = model.target_figures
        table = [["", *(FIGURE_TITLES[name] for name in names)]]
        for target, figures in list(model.by_target.items())[:_MOST_TARGETS]:
            cells = [figure_text(name, figures.get(name)) for name in names]
            table.append([_short(target), *cells])
        lines += ["For each target:", *aligned(table)]
    for verdict in summary.verdicts:
        lines.append(f"Warning: {verdict.text}" if verdict.warning else verdict.text)
    return "\n".join(lines)
