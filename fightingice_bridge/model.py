"""A fighter's ONNX file: the network, and beside it all that a controller needs."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from catneuro_base.formats import require_format
from fightingice_bridge.choices import CHOICE_COUNT, CHOICES
from fightingice_bridge.game.characters import Character, Rules
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.observation import Layout, densify

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

METADATA_KEY = "fightingice"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Matchup:
    """What a table or model was learned for: who plays, against whom, by which rules,
    and seeing what.
    """

    character: Character
    opponent: Character
    rules: Rules
    layout: Layout

    def to_json(self) -> str:
        return json.dumps(
            {
                "version": FORMAT_VERSION,
                "choices": [action.name for action in CHOICES],
                **asdict(self),
            }
        )

    @classmethod
    def from_json(cls, text: str | bytes, source: str) -> Self:
        try:
            fields = json.loads(text)
            require_format(source, "fighter", fields["version"], FORMAT_VERSION)
            character, opponent = (
                Character.from_json(fields[key]) for key in ("character", "opponent")
            )
            return cls(
                character, opponent, fields["rules"], Layout.from_json(fields["layout"])
            )
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise GameError(
                f"The description of the fighter in {source} is damaged ({error!r})."
            ) from error

    def require_character(self, name: str) -> None:
        if name.casefold() != self.character.name.casefold():
            raise GameError(
                f"The model was learned for {self.character.name} and cannot play as"
                f" {name}. Learn one with: catneuro search fighter --game DIR"
                f" --character {name}"
            )


class Model:
    """A network in ONNX Runtime, on one thread. Several threads may call it at once."""

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        self.name = "the stored network" if isinstance(source, bytes) else str(source)
        if not isinstance(source, bytes) and not Path(source).is_file():
            raise GameError(f"There is no model file {source}.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        content = source if isinstance(source, bytes) else Path(source).read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise GameError(
                f"{self.name} is not an ONNX model. `catneuro search` writes one as"
                " model.onnx."
            ) from error
        metadata = self._session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata:
            raise GameError(
                f"{self.name} is an ONNX model, but not a FightingICE player made by"
                " CATNeuro."
            )
        self.matchup = Matchup.from_json(metadata[METADATA_KEY], self.name)
        self.layout = self.matchup.layout
        self._width = self.layout.width
        observation = self._session.get_inputs()[0]
        logits = self._session.get_outputs()[0]
        if (observation.shape[1:], logits.shape[1:]) != ([self._width], [CHOICE_COUNT]):
            raise GameError(
                f"The network in {self.name} does not fit the observation that is"
                " described beside it."
            )
        self._input = observation.name

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self._session.run(
            None, {self._input: densify(slots, values, self._width)}
        )[0]
