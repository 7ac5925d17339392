"""Plays a model or a function frame by frame, from delayed states to key words."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from catneuro_base.jit import compiler, int64
from fightingice_bridge.arena import Decisions, record_decision
from fightingice_bridge.competition import show_as_competition
from fightingice_bridge.function_player import FunctionPlayer
from fightingice_bridge.game.characters import Character, Rules, roster_of
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import FIGHT, ROUND_FRAMES, new_fight
from fightingice_bridge.measures import measure
from fightingice_bridge.model import (
    Matchup,
    Model,
    ModelLike,
    load_models,
    require_learned,
)
from fightingice_bridge.observation import Encoder
from fightingice_bridge.planner import (
    FIRST_INFORMED_FRAME,
    PLANNER,
    UNSEEN_FRAMES,
    WORKSPACE,
    catch_up,
    is_due,
    plan_choice,
    plan_word,
    predict,
    word_in,
)
from fightingice_bridge.sampling import sample_choice, uniform
from fightingice_bridge.views import VIEW, write_view


@compiler(_nrt=False)
def _observe(
    planners: np.ndarray,
    seen: np.ndarray,
    rosters: np.ndarray,
    me: int,
    answered: int,
    round_frames: int,
    workspaces: np.ndarray,
    encoder: Encoder,
    decisions: Decisions,
) -> bool:
    """Take in a delayed state, and return whether the network must decide now.

    If it must, the decision is the one row of `decisions`.
    """
    planner = planners[0]
    frame = seen[0].frame + UNSEEN_FRAMES
    # If the game skipped frames, it held our last keys in them, and the plan is void.
    if frame > answered + 1:
        held = word_in(planner, answered)
        planner.planned_until = answered + 1
        while planner.planned_until < frame:
            catch_up(planner, planner.planned_until - UNSEEN_FRAMES)
            plan_word(planner, held)
    if not is_due(planner, seen[0], me, frame):
        return False
    legal = predict(planner, seen[0], rosters[0], me, workspaces[0])
    if not legal:
        return False
    predicted = workspaces[0].predicted
    if show_as_competition(predicted, seen[0], round_frames):
        measure(predicted, rosters[0], me, workspaces[0].measures)
    record_decision(decisions, int64(0), int64(0), legal, workspaces[0], encoder)
    return True


@compiler(_nrt=False)
def _choose(
    planners: np.ndarray,
    logits: np.ndarray,
    legal: np.ndarray,
    seed: int,
    workspaces: np.ndarray,
) -> None:
    draw = uniform(seed, 2 * planners[0].planned_until)
    choice = sample_choice(logits[0], legal[0], draw, workspaces[0].weights)
    plan_choice(planners[0], choice)


@compiler(_nrt=False)
def _write_view(
    planners: np.ndarray,
    seen: np.ndarray,
    rosters: np.ndarray,
    me: int,
    seed: int,
    workspaces: np.ndarray,
    views: np.ndarray,
) -> None:
    write_view(planners[0], seen[0], rosters[0], me, workspaces[0], views[0])
    views[0].random = uniform(seed, 2 * planners[0].planned_until)


@compiler(_nrt=False)
def _plan(planners: np.ndarray, choice: int) -> None:
    plan_choice(planners[0], choice)


class _Entrant(NamedTuple):
    player: Model | FunctionPlayer
    matchup: Matchup


def _entrants(
    given: ModelLike | Sequence[ModelLike] | FunctionPlayer, matchup: Matchup | None
) -> list[_Entrant]:
    if isinstance(given, FunctionPlayer):
        if matchup is None:
            raise GameError("A controller for a function needs a matchup.")
        return [_Entrant(given, matchup)]
    if isinstance(given, Model | str | bytes | os.PathLike):
        given = [given]
    return [_Entrant(model, model.matchup) for model in load_models(given)]


class Controller:
    """Turns a game's delayed states into a model's key presses, for any client.

    Call `start_game` once a game, `start_round` between rounds, and `key` once a frame.

    Args:
        model: A fighter's model, the path of its ONNX file, or a `FunctionPlayer`. It
            may also be a list of models or paths, each for another character. Each
            game is then played by the model of the character that it gives us.
        seed: Makes the sampling of actions repeatable.
        characters: The move data of the game that is played, where it is known. By
            default the data that the model carries is used.
        rules: The game's version. By default it is the one that the model learned.
        matchup: The characters and rules for a function, which carries none.
        round_frames: The length of the game's rounds, which the game does not tell.

    Attributes:
        model: The model or function that plays now. At first it is the first.
        matchup: What that model was learned for.

    Example:
        >>> from fightingice_bridge.game.state import new_fight
        >>> controller = Controller("model.onnx", seed=0)
        >>> controller.start_game(0, ["TABBY", "TABBY"])
        >>> controller.key(None)  # a round begins with empty frames
        0
        >>> delayed = new_fight(controller.roster)
        >>> delayed["frame"] = 1
        >>> 0 <= controller.key(delayed) < 128
        True
    """

    def __init__(
        self,
        model: ModelLike | Sequence[ModelLike] | FunctionPlayer,
        *,
        seed: int | None = None,
        characters: Sequence[Character] = (),
        rules: Rules | None = None,
        matchup: Matchup | None = None,
        round_frames: int = ROUND_FRAMES,
    ) -> None:
        self._entrants = _entrants(model, matchup)
        self._given_characters = characters
        self._given_rules = rules
        self.round_frames = round_frames
        self._rng = np.random.default_rng(seed)
        self._planners = np.zeros(1, PLANNER)
        self._seen = np.zeros(1, FIGHT)
        self._workspaces = np.zeros(1, WORKSPACE)
        self._views = np.zeros(1, VIEW)
        for entrant in reversed(self._entrants):
            names = entrant.matchup.character.name, entrant.matchup.opponent.name
            self.start_game(0, names)
            self._compile()
        self.start_game(0, names)

    def _compile(self) -> None:
        """Run the compiled code once, since a game in real time does not wait.

        A user's function is not called, as it may keep state.
        """
        fight = new_fight(self.roster)
        fight["frame"] = 1
        self._must_decide(fight)
        if isinstance(self.model, Model):
            self._choose()
        else:
            self._view()
            _plan(self._planners, 0)

    def select_character(self, name: str) -> None:
        """Take up the model that plays this character, or refuse if there is none."""
        learned = [entrant.matchup.character for entrant in self._entrants]
        names = [character.name.casefold() for character in learned]
        require_learned(learned, name)
        self.model, self.matchup = self._entrants[names.index(name.casefold())]
        self.rules: Rules = self._given_rules or self.matchup.rules
        empty = Decisions.empty(1, self.matchup.layout)
        self._decisions = Decisions(*(np.zeros_like(column) for column in empty))

    def known_characters(self) -> dict[str, Character]:
        """The move data at hand, by case-folded name.

        The game's own comes first, then the playing model's, and then the others'.
        """
        known: list[Character] = []
        for matchup in (*(each.matchup for each in self._entrants), self.matchup):
            known += [*matchup.opponents, matchup.character]
        known += self._given_characters
        return {character.name.casefold(): character for character in known}

    def start_game(self, player_index: int, character_names: Sequence[str]) -> None:
        """Take a side: 0 for P1 and 1 for P2. `character_names` are P1's and P2's.

        If the opposing character is unknown, it is taken for the first that the model
        learned against.
        """
        self.select_character(character_names[player_index])
        self.player_index = player_index
        known = self.known_characters()
        p1, p2 = (
            known.get(name.casefold(), self.matchup.opponent)
            for name in character_names
        )
        self.characters = p1, p2
        self._rosters = np.array([roster_of(p1, p2, self.rules)])
        self.roster: np.void = self._rosters[0]
        self._word = 0
        self.start_round()

    def start_round(self) -> None:
        """Forget the last round's plan, and draw the new round's seed."""
        self._planners[:] = np.zeros(1, PLANNER)
        self._planners["planned_until"] = FIRST_INFORMED_FRAME
        self._planners["wait_from"] = FIRST_INFORMED_FRAME
        self._words = self._planners["words"][0]
        # the game runs frame 0 with the last answer of the round before
        self._words[0] = self._word
        self._answered = FIRST_INFORMED_FRAME - 1
        self.seed = int(self._rng.integers(2**63))

    def key(self, delayed: np.void | None) -> int:
        """Return the key word for the frame 14 frames after `delayed`, a FIGHT record.

        Give None for the empty frames with which a round begins. In a key word A is 1,
        B 2, C 4, up 8, down 16, left 32 and right 64.
        """
        if delayed is None:
            self._word = 0
            return self._word
        if self._must_decide(delayed):
            self._choose()
        self._answered = int(delayed["frame"]) + UNSEEN_FRAMES
        self._word = int(self._words[self._answered % len(self._words)])
        return self._word

    def _must_decide(self, delayed: np.void) -> bool:
        self._seen[0] = delayed
        return _observe(
            self._planners,
            self._seen,
            self._rosters,
            self.player_index,
            self._answered,
            self.round_frames,
            self._workspaces,
            self.matchup.layout.encoder,
            self._decisions,
        )

    def _view(self) -> np.ndarray:
        _write_view(
            self._planners,
            self._seen,
            self._rosters,
            self.player_index,
            self.seed,
            self._workspaces,
            self._views,
        )
        return self._views

    def _choose(self) -> None:
        if isinstance(self.model, FunctionPlayer):
            _plan(self._planners, self.model.choices(self._view()).item())
            return
        _, legal, slots, values = self._decisions
        logits = self.model.logits(slots, values)
        _choose(self._planners, logits, legal, self.seed, self._workspaces)
