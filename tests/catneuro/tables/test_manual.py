from pathlib import Path

from catneuro.runs.config import RunConfig
from catneuro.tasks.table.config import TableConfig

MANUAL = Path(__file__).parents[3] / "docs/tables.md"


def test_the_manual_lists_every_setting_of_a_table_with_its_default():
    config = TableConfig(roles={"targets": ["y"]})
    own = [
        name for name in TableConfig.model_fields if name not in RunConfig.model_fields
    ]
    sections = {
        "": (config, ["validation_share", "test_share", *own]),
        "roles.": (config.roles, type(config.roles).model_fields),
        "finalists.": (config.finalists, type(config.finalists).model_fields),
    }
    text = MANUAL.read_text("utf-8")
    for prefix, (section, names) in sections.items():
        for name in set(names) - {"roles", "finalists"}:
            default = getattr(section, name)
            shown = str(default).lower() if isinstance(default, int | float) else ""
            assert f"| `{prefix}{name}` | {shown}" in text
