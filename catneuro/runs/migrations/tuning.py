"""The tuning of a table's finalists, which formats 1 and 2 kept in its own file."""

import numpy as np

FILE = "tuning.safetensors"

_Checkpoint = tuple[dict[str, np.ndarray], dict[str, str]]


def as_pieces(saved: _Checkpoint | None) -> _Checkpoint | None:
    """That file's content as the piece `tuning` of the finalists' checkpoint."""
    if saved is None:
        return None
    arrays, texts = saved
    renamed = {f"tuning:{key}": array for key, array in arrays.items()}
    return renamed, {"tuning": texts["attempts"]}
