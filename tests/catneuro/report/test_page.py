import re

import numpy as np
import pandas as pd

from catneuro.report.charts import ColorScale, Panel, heat_map
from catneuro.report.page import Page

MARKUP = '<b class="x">&'


def test_all_text_is_escaped():
    page = Page(MARKUP, MARKUP)
    for _ in range(3):
        page.heading(MARKUP)
    page.paragraph(MARKUP)
    page.bullets([MARKUP])
    page.code(MARKUP)
    page.facts({MARKUP: MARKUP})
    page.table(pd.DataFrame({MARKUP: [MARKUP]}), MARKUP)
    html = page.html()
    assert "<b " not in html
    assert html.count("&lt;b class=&#34;x&#34;&gt;&amp;") == 17


def test_cells_are_formatted_by_type_or_as_asked():
    page = Page("Table")
    columns = {
        "n": [12345, 2],
        "x": [0.123456, np.nan],
        "gain": [1.26, -2.0],
        "ok": [True, False],
    }
    page.table(pd.DataFrame(columns), formats={"gain": "+.1f"})
    cells = re.findall(r"<td[^>]*>(.*?)</td>", page.html())
    assert cells == [
        "12,345",
        "0.1235",
        "+1.3",
        "yes",
        "2",
        "\N{EN DASH}",
        "-2.0",
        "no",
    ]


def test_a_bitmap_is_embedded_and_nothing_is_fetched():
    page = Page("Figure")
    scale = ColorScale((0, 1), ("#ffffff", "#000000"))
    page.panels(Panel("Cells", heat_map(pd.DataFrame(np.eye(2)), scale, "value")))
    icon, picture = re.findall(r'(?:src|href)="([^"]*)"', page.html())
    assert icon == "data:,"
    assert picture.startswith("data:image/png;base64,")
