import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from catneuro.tasks.fighter.config import FighterConfig

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]


def settings_table(model, prefix=""):
    """The rows of docs/configuration.md."""
    rows = []
    for name, field in type(model).model_fields.items():
        if isinstance(value := getattr(model, name), BaseModel):
            rows += settings_table(value, f"{prefix}{name}.")
        else:
            default = (
                model.model_dump_json(include={name})
                .partition(":")[2][:-1]
                .replace('"', "")
                .replace(",", ", ")
            )
            default = default if len(default) < 70 else "see below"
            rows.append(f"| `{prefix}{name}` | {default} | {field.description} |")
    return rows


def test_the_manual_lists_every_setting_with_its_default():
    listed = [
        line
        for line in (ROOT / "docs/configuration.md").read_text("utf-8").splitlines()
        if line.startswith("| `")
    ]
    assert listed == settings_table(FighterConfig())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                for heading in headings
            ]
