"""The checkpoint of the finalists' stage."""

from catneuro.network.values import Weights
from catneuro.runs.folder import Run
from catneuro.runs.migrations import tuning

CHECKPOINT = "finalists.safetensors"


class Pieces:
    """Named pieces of work, each with some arrays and a note.

    With a run folder, every piece is saved as it is put, and is found again when the
    run is resumed. A name must not contain a colon.
    """

    def __init__(self, run: Run | None) -> None:
        self._run = run
        self._arrays: Weights = {}
        self._notes: dict[str, str] = {}
        if run is None:
            return
        saved = run.load(CHECKPOINT) or tuning.as_pieces(run.load(tuning.FILE))
        if saved:
            self._arrays, self._notes = saved
            self._notes.pop("version", None)

    @staticmethod
    def begun(run: Run | None) -> bool:
        """Whether the run has saved any piece."""
        if run is None:
            return False
        return (run / CHECKPOINT).exists() or (run / tuning.FILE).exists()

    def note(self, name: str) -> str | None:
        """The piece's note, or None if there is no such piece."""
        return self._notes.get(name)

    def arrays(self, name: str) -> Weights:
        """The piece's arrays, which are none if there is no such piece."""
        prefix = f"{name}:"
        return {
            key.removeprefix(prefix): array
            for key, array in self._arrays.items()
            if key.startswith(prefix)
        }

    def put(self, name: str, arrays: Weights, note: str) -> None:
        """Add a piece, or replace the one of that name."""
        prefix = f"{name}:"
        others = {
            key: array
            for key, array in self._arrays.items()
            if not key.startswith(prefix)
        }
        self._arrays = others | {prefix + key: array for key, array in arrays.items()}
        self._notes[name] = note
        if self._run:
            self._run.save(CHECKPOINT, self._arrays, self._notes)
            self._run.note_time()
