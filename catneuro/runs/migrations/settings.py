"""The settings in `run.json`, as formats 1 to 3 stored them."""

from typing import Any


def lifted(about: dict[str, Any]) -> dict[str, Any]:
    """The description of a run of any kind, with its config in today's form."""
    config = about.get("config")
    if isinstance(config, dict) and isinstance(config.get("finalists"), dict):
        # Only a fighter had this, in its search, its learning and its comparisons.
        config["finalists"].pop("hardening_share", None)
        if config.get("learn", {}).get("value") == []:
            # Without a value network, the finalists could not be tuned.
            config["finalists"]["tuning_rows"] = 0
    return about
