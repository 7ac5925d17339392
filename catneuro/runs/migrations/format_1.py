"""What format 1 stored in another place than later formats do."""

from collections.abc import Mapping
from typing import Any


def inline_records(texts: Mapping[str, str]) -> str | None:
    """The search's records as JSON, if they are in the checkpoint's own file.

    Format 1 kept them there, with all the weights, and had no journal.
    """
    return texts.get("records")


def lacks_widths(finalist: Mapping[str, Any]) -> bool:
    """Whether a finalist's widths must be read from the weights in the checkpoint."""
    return "widths" not in finalist
