"""The search's checkpoint.

A generation writes only what is new, so a save costs no more as a search grows long.

`search.safetensors` is replaced last. It holds the populations, and says how much of
the folder `search` counts: that has a line of records for each generation, and a file
for each generation whose weights are still of use.
"""

import json
import os
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from catneuro.network.values import Weights
from catneuro.network.weights import packed, unpacked
from catneuro.runs.errors import RunError
from catneuro.runs.folder import RunFolder
from catneuro.runs.migrations import format_1
from catneuro_base.files import remove, unless_in_use

CHECKPOINT = "search.safetensors"

_FOLDER = "search"
_JOURNAL = f"{_FOLDER}/records.jsonl"

Record = TypeVar("Record")


class Saved(NamedTuple, Generic[Record]):
    evolution: str
    records: list[Record]
    weights: dict[int, Weights]


class Checkpoint(Generic[Record]):
    """Records are only ever added, and the weights under a number never change."""

    def __init__(self, run: RunFolder, adapter: TypeAdapter[list[Record]]) -> None:
        self._run = run
        self._adapter = adapter
        self._records = 0
        self._journal_bytes = 0
        self._files: dict[int, str] = {}  # where each candidate's weights are

    def load(self) -> Saved[Record] | None:
        """The last generation that was saved, or None.

        It needs no lock. If a running search drops a file meanwhile, the second try
        reads its newer checkpoint.
        """
        with suppress(RunError):
            return self._load()
        return self._load()

    def _load(self) -> Saved[Record] | None:
        if not (saved := self._run.load(CHECKPOINT)):
            return None
        arrays, texts = saved
        if inline := format_1.inline_records(texts):
            records = self._adapter.validate_json(inline)
            return Saved(texts["evolution"], records, unpacked(arrays))
        self._files = {
            int(number): name for number, name in json.loads(texts["weights"]).items()
        }
        self._journal_bytes = int(texts["journal_bytes"])
        try:
            journal = (self._run / _JOURNAL).read_bytes()[: self._journal_bytes]
            records = [
                record
                for line in journal.splitlines()
                for record in self._adapter.validate_json(line)
            ]
            for name in set(self._files.values()):
                if file := self._run.load(f"{_FOLDER}/{name}"):
                    arrays |= file[0]
        except (FileNotFoundError, ValidationError) as error:
            raise self._incomplete() from error
        weights = unpacked(arrays)
        has_all_weights = weights.keys() >= self._files.keys()
        if len(journal) < self._journal_bytes or not has_all_weights:
            raise self._incomplete()
        self._records = len(records)
        in_use = {number: weights[number] for number in self._files}
        return Saved(texts["evolution"], records, in_use)

    def _incomplete(self) -> RunError:
        return RunError(
            f"{self._run / _FOLDER} is damaged or incomplete. If the run was copied,"
            " copy all of it."
        )

    def save(self, generation: int, state: Saved[Record], spent_s: float) -> None:
        evolution, records, weights = state
        (self._run / _FOLDER).mkdir(exist_ok=True)
        name = f"weights-{generation}.safetensors"
        new = {key: each for key, each in weights.items() if key not in self._files}
        if new:
            self._run.save(f"{_FOLDER}/{name}", packed(new), {})
        files = {number: self._files.get(number, name) for number in weights}
        line = self._adapter.dump_json(records[self._records :]) + b"\n"
        with (self._run / _JOURNAL).open("ab") as journal:
            # drops what a save that was cut short had added
            journal.truncate(self._journal_bytes)
            journal.write(line)
            journal.flush()
            os.fsync(journal.fileno())
        size = self._journal_bytes + len(line)
        texts = {
            "evolution": evolution,
            "weights": json.dumps(files),
            "journal_bytes": str(size),
            "spent_s": str(spent_s),
        }
        self._run.save(CHECKPOINT, {}, texts)
        self._records = len(records)
        self._journal_bytes = size
        self._files = files
        wanted = set(files.values())
        for path in (self._run / _FOLDER).glob("weights-*"):
            if path.name not in wanted:
                with unless_in_use():
                    remove(path)
