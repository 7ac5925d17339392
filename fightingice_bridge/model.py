"""A fighter's ONNX file: the network, with what a controller needs in its metadata."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from catneuro_base.formats import DAMAGED_JSON, require_format
from fightingice_bridge.choices import CHOICE_COUNT, CHOICES
from fightingice_bridge.game.characters import Character, Rules, require_rules
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.observation import Layout, densify

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

METADATA_KEY = "fightingice"
FORMAT_VERSION = 2
MAX_MODEL_BYTES = 256 * 2**20


def names_in_words(characters: Iterable[Character]) -> str:
    """Name one or more characters, as in "ZEN, GARNET and LUD"."""
    *others, last = (character.name for character in characters)
    return f"{', '.join(others)} and {last}" if others else last


def require_learned(learned: Sequence[Character], name: str) -> None:
    """Refuse to play a character that is not among those that there are models for."""
    if name.casefold() in (character.name.casefold() for character in learned):
        return
    subject = "The model was" if len(learned) == 1 else "The models were"
    raise GameError(
        f"{subject} learned for {names_in_words(learned)} and cannot play as {name}."
        f" Learn one with: catneuro search fighter --game DIR --character {name}"
    )


@dataclass(frozen=True)
class Matchup:
    """What a policy table or a model was learned for.

    Args:
        character: The character that it plays.
        opponent: The character that it learned against, or the first of several.
        rules: The game's version, "7.0" or "7.1".
        layout: How a state is encoded as its observation.
        further_opponents: The other characters that it learned against.

    Example:
        >>> Model("model.onnx").matchup.character.name
        'TABBY'
    """

    character: Character
    opponent: Character
    rules: Rules
    layout: Layout
    further_opponents: tuple[Character, ...] = ()

    def __post_init__(self) -> None:
        names: dict[int, str] = {}
        for opponent in self.opponents:
            if opponent.identity in names:
                raise GameError(
                    f"A model cannot tell the opponents {names[opponent.identity]} and"
                    f" {opponent.name} apart by their names. Leave one out, or rename"
                    " its folder."
                )
            names[opponent.identity] = opponent.name

    @property
    def opponents(self) -> tuple[Character, ...]:
        """All the characters that it learned against, with `opponent` first."""
        return self.opponent, *self.further_opponents

    @property
    def opponent_names(self) -> str:
        """The opposing characters in words, such as "ZEN, GARNET and LUD"."""
        return names_in_words(self.opponents)

    def against(self, character: Character) -> Self:
        """The matchup with that one opponent, and the same layout."""
        return replace(self, opponent=character, further_opponents=())

    def opponent_named(self, name: str) -> Character | None:
        """The opposing character of that name in any letter case, if there is one."""
        for opponent in self.opponents:
            if opponent.name.casefold() == name.casefold():
                return opponent
        return None

    def require_opponent(self, name: str) -> Character:
        """Return the opposing character of that name, and refuse any other name."""
        opponent = self.opponent_named(name)
        if opponent is None:
            raise GameError(
                f"The model was learned against {self.opponent_names}, not {name}."
            )
        return opponent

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
        """Read what `to_json` wrote. `source` names the file in error messages."""
        try:
            fields = json.loads(text)
            require_format(
                source, "fighter", fields["version"], FORMAT_VERSION, GameError
            )
            require_rules(fields["rules"])
            further = fields.get("further_opponents", ())  # version 1 has none
            return cls(
                Character.from_json(fields["character"]),
                Character.from_json(fields["opponent"]),
                fields["rules"],
                Layout.from_json(fields["layout"]),
                tuple(Character.from_json(each) for each in further),
            )
        except GameError:
            raise
        except DAMAGED_JSON as error:
            raise GameError(
                f"The description of the fighter in {source} is damaged ({error!r})."
            ) from error

    def require_character(self, name: str) -> None:
        """Refuse any character but the one that was learned."""
        require_learned([self.character], name)


def _read_model_file(path: Path) -> bytes:
    if not path.is_file():
        raise GameError(f"There is no model file {path}.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise GameError(
            f"{path} is over {MAX_MODEL_BYTES // 2**20} MiB, the limit for a fighter's"
            " model. Give the model.onnx that `catneuro search` wrote."
        )
    return path.read_bytes()


class Model:
    """A fighter's policy network, run by ONNX Runtime.

    A call uses one thread, and several threads may call it at once.

    Args:
        source: The path of a fighter's ONNX file, or the file's bytes.

    Attributes:
        matchup: The characters, rules and observation that it was learned for.

    Example:
        >>> player = Model("model.onnx")
        >>> player.matchup.rules
        '7.1'
    """

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        if isinstance(source, bytes):
            self.name = "the stored network"
            content = source
        else:
            self.name = str(source)
            content = _read_model_file(Path(source))
        self._content = content
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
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
        if observation.shape[1:] != [self._width] or logits.shape[1:] != [CHOICE_COUNT]:
            raise GameError(
                f"The network in {self.name} does not fit the observation that is"
                " described beside it."
            )
        self._input = observation.name

    def __deepcopy__(self, memo: object) -> Self:
        """A model never changes, so copies of an environment can share it."""
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[bytes], dict[str, str]]:
        """Send the file's bytes to another process, since a session cannot go."""
        return type(self), (self._content,), {"name": self.name}

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Map sparse observations (rows, entries) to logits (rows, choices)."""
        observations = densify(slots, values, self._width)
        return self._session.run(None, {self._input: observations})[0]


ModelLike = Model | str | os.PathLike[str] | bytes


def load_models(sources: Iterable[ModelLike]) -> list[Model]:
    """Load one or more models, which must each play another character."""
    models: dict[str, Model] = {}
    for source in sources:
        model = source if isinstance(source, Model) else Model(source)
        character = model.matchup.character.name
        if other := models.get(character.casefold()):
            raise GameError(
                f"{other.name} and {model.name} both play {character}. Give one model"
                " for each character."
            )
        models[character.casefold()] = model
    if not models:
        raise GameError("Give at least one model.")
    return list(models.values())
