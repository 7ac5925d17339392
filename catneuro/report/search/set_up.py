"""The part of a page on a search's data and settings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from catneuro.report.charts import Panel, element
from catneuro.report.page import Page
from catneuro.report.search.data import ReportData
from catneuro.report.words import shortened

_MOST_NAMES = 60
# These say where files lie and where the run was logged, and not how it searched.
_UNLISTED = ("table", "data", "validation", "game", "tracking")


def settings(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting that has a value, by its dotted name."""
    for key, value in fields.items():
        name = f"{prefix}{key}"
        if name in _UNLISTED or value in (None, []):
            continue
        if isinstance(value, Mapping):
            yield from settings(value, f"{name}.")
        elif not isinstance(value, list):
            yield name, shortened(value)
        elif isinstance(value[0], Mapping):
            for place, each in enumerate(value, 1):
                yield from settings(each, f"{name}.{place}.")
        else:
            yield name, shortened(", ".join(map(str, value)))


def _names(title: str, names: Sequence[str]) -> Panel:
    chips = [element("bdi", shortened(name)) for name in names[:_MOST_NAMES]]
    if len(names) > _MOST_NAMES:
        chips.append(element("small", f"and {len(names) - _MOST_NAMES:,} more"))
    return Panel(f"{title} ({len(names):,})", element("div", *chips, class_="names"))


def set_up(page: Page, data: ReportData) -> None:
    page.heading("Set-up")
    sentences = []
    if rows := data.summary.get("table_rows"):
        sentences.append(f"The policy table has {rows:,} rows.")
    elif rows := data.summary.get("rows"):
        sentences.append(f"The data has {rows:,} rows.")
    search = data.config["search"]
    sentences.append(
        f"The population is {search['population']}, and the seed {data.config['seed']}."
    )
    page.paragraph(" ".join(sentences))
    groups = {"Classes": data.classes, **data.columns}
    page.panels(*(_names(title, names) for title, names in groups.items() if names))
    table = pd.DataFrame(settings(data.config), columns=["Setting", "Value"])
    page.table(table, folded="Every setting")
