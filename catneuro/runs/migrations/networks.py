"""Networks and graphs as formats 1 and 2 stored them."""

from typing import Any


def lifted(stored: Any) -> Any:
    """Any JSON value, with each network and graph in it in today's form."""
    if isinstance(stored, list):
        return [lifted(each) for each in stored]
    if not isinstance(stored, dict):
        return stored
    if "fitted" in stored and "width" in stored:
        return stored | {"shape": [stored["width"]]}
    return {key: lifted(each) for key, each in stored.items()}
