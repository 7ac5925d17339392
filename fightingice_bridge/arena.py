"""Steps many simulated rounds together, so that a network decides for them in a batch.

Each bout runs until one of its players needs a decision from a network.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np

from catneuro_base.jit import compiler, inlined
from fightingice_bridge.bouts import (
    AWAY,
    BOUT,
    HOME,
    copy_bout,
    hp_of,
    is_over,
    new_bouts,
    prefetch_bout,
    rosters_of,
    step_fight,
    step_seen,
)
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.forecasts import predict_from
from fightingice_bridge.function_player import FunctionPlayer
from fightingice_bridge.game.characters import (
    load_character,
)
from fightingice_bridge.look_ahead import look_ahead_choice
from fightingice_bridge.observation import Encoder, Feature, Layout, encode
from fightingice_bridge.planner import (
    UNSEEN_FRAMES,
    WORKSPACE,
    is_due,
    plan_choice,
    plan_word,
    word_in,
)
from fightingice_bridge.rule_tables import RuleTables
from fightingice_bridge.sampling import any_choice, sample_choice, uniform
from fightingice_bridge.views import VIEW, write_views

__all__ = [
    "AWAY",
    "BOUT",
    "HOME",
    "Arena",
    "BuiltIn",
    "Decisions",
    "Network",
    "Player",
    "compile_arena",
    "copy_bout",
    "hp_of",
    "new_bouts",
    "plan_choices",
    "record_decision",
    "rosters_of",
    "take_choices",
]


class BuiltIn(IntEnum):
    """The simulator's own players, which need no network.

    Attributes:
        IDLE: Presses no keys.
        RANDOM: Takes a legal action at random.
        LOOK_AHEAD: Tries each legal action in six short rollouts, and takes the best.
        NO_DELAY: Looks ahead likewise, but sees the present frame. No player in the
            real game can, so it is a harder test of a strong model.

    Example:
        >>> from fightingice_bridge.game.characters import load_character
        >>> from fightingice_bridge.matches import Match
        >>> tabby = load_character(None)
        >>> match = Match((BuiltIn.LOOK_AHEAD, BuiltIn.IDLE), (tabby, tabby), "7.1")
        >>> match.score(2, seed=0).wins
        2
    """

    IDLE = 1
    RANDOM = 2
    LOOK_AHEAD = 3
    NO_DELAY = 4


# The kinds of the players that are not built in. The second observes the last frames.
_NETWORK = 0
_NETWORK_WITH_TRAIL = -1
# Compiled code needs an encoder for each player, even for one that observes nothing.
_BLIND = Layout({"nothing": (Feature("distance", "scalar", (0, 1)),)})


class Network(Protocol):
    """A policy network as the simulator needs it."""

    @property
    def layout(self) -> Layout: ...

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Map sparse observations (rows, entries) to float32 logits (rows, choices)."""


Player = Network | BuiltIn | FunctionPlayer | RuleTables


class Decisions(NamedTuple):
    """The decisions that one role is waiting for, with a row for each.

    `bouts` holds each row's bout, `legal` its action mask, and `slots` and `values` its
    sparse observation.
    """

    bouts: np.ndarray
    legal: np.ndarray
    slots: np.ndarray
    values: np.ndarray

    @staticmethod
    def empty(rows: int, layout: Layout) -> "Decisions":
        legal = np.empty((rows, CHOICE_COUNT), np.bool_)
        shape = (rows, layout.entries)
        return Decisions(
            np.empty(rows, np.int64),
            legal,
            np.empty(shape, np.int16),
            np.empty(shape, np.float32),
        )

    def first(self, rows: int) -> "Decisions":
        return Decisions(
            self.bouts[:rows], self.legal[:rows], self.slots[:rows], self.values[:rows]
        )


@inlined
def _draw(bout: Any, role: int) -> float:
    """Return a player's random number for this frame.

    Copies of a bout draw the same number in the same frame. These common random numbers
    take much of the noise out of comparing rollouts.
    """
    return uniform(bout.seed, 2 * bout.fight.frame + role)


@inlined
def _view(bout: Any, kind: int) -> Any:
    """Return the state that a player of this kind observes."""
    return bout.fight if kind == BuiltIn.NO_DELAY else bout.seen


@compiler(_nrt=False)
def _plan_keys(bout: Any, role: int, kind: int, roster: Any, workspace: Any) -> int:
    """Plan a player's next keys, unless that needs a network.

    Return the bit mask of legal choices if a network must decide, and otherwise 0.
    """
    if kind == BuiltIn.IDLE or (role == HOME and bout.choices_left == 0):
        plan_word(bout.planners[role], 0)
        bout.planners[role].wait_from = bout.planners[role].planned_until
        return 0
    me = bout.home ^ role
    legal = predict_from(
        bout.forecasts[role],
        bout.planners[role],
        _view(bout, kind),
        roster,
        me,
        workspace,
        kind == _NETWORK_WITH_TRAIL,
    )
    if kind in (_NETWORK, _NETWORK_WITH_TRAIL) or not legal:
        return legal
    draw = _draw(bout, role)
    if kind == BuiltIn.RANDOM:
        plan_choice(bout.planners[role], any_choice(legal, draw))
    else:
        seed = int(draw * 2.0**53)
        choice = look_ahead_choice(workspace, roster, me, legal, seed)
        plan_choice(bout.planners[role], choice)
    return 0


@compiler(_nrt=False)
def record_decision(
    decisions: Decisions,
    row: int,
    bout: int,
    legal: int,
    workspace: Any,
    encoder: Encoder,
) -> None:
    """Fill a row of `decisions` from what `predict` has just left in the workspace."""
    decisions.bouts[row] = bout
    for choice in range(CHOICE_COUNT):
        decisions.legal[row, choice] = legal >> choice & 1
    encode(
        workspace.measures.numbered,
        encoder,
        decisions.slots[row],
        decisions.values[row],
    )


@compiler(_nrt=False)
def _advance(
    bouts: np.ndarray,
    rosters: np.ndarray,
    kinds: tuple[int, int],
    encoders: tuple[Encoder, Encoder],
    decisions: tuple[Decisions, Decisions],
    counts: np.ndarray,
    workspaces: np.ndarray,
    words: np.ndarray,
) -> None:
    """Run each bout to its next decision or its end, and count the decisions."""
    counts[:] = 0
    for index in range(len(bouts)):
        prefetch_bout(bouts, index + 2)
        bout = bouts[index]
        roster = rosters[bout.home]
        waiting = False
        while not is_over(bout):
            frame = bout.fight.frame
            for role in range(2):
                seen = _view(bout, kinds[role])
                if not is_due(bout.planners[role], seen, bout.home ^ role, frame):
                    continue
                legal = _plan_keys(bout, role, kinds[role], roster, workspaces[0])
                if legal:
                    record_decision(
                        decisions[role],
                        counts[role],
                        index,
                        legal,
                        workspaces[0],
                        encoders[role],
                    )
                    counts[role] += 1
                    waiting = True
            if waiting:
                break
            if len(words):
                for role in range(2):
                    words[index, frame, bout.home ^ role] = word_in(
                        bout.planners[role], frame
                    )
            step_fight(bout, bout.fight, roster)
            if frame >= UNSEEN_FRAMES:
                step_seen(bout, roster)


@compiler(_nrt=False)
def _answer(
    bouts: np.ndarray,
    role: int,
    decisions: Decisions,
    logits: np.ndarray,
    workspaces: np.ndarray,
) -> None:
    """Sample a choice for each decision from its logits, and plan the keys."""
    scratch = workspaces[0].weights
    for row in range(len(decisions.bouts)):
        bout = bouts[decisions.bouts[row]]
        draw = _draw(bout, role)
        choice = sample_choice(logits[row], decisions.legal[row], draw, scratch)
        plan_choice(bout.planners[role], choice)
        if role == HOME:
            bout.choices_left -= 1


@compiler(_nrt=False)
def take_choices(bouts: np.ndarray, choices: np.ndarray) -> None:
    """Give a choice to the home player of every bout. Each must be waiting for one."""
    for index in range(len(bouts)):
        plan_choice(bouts[index].planners[HOME], choices[index])
        bouts[index].choices_left -= 1


@compiler(_nrt=False)
def plan_choices(
    bouts: np.ndarray, waiting: np.ndarray, role: int, choices: np.ndarray
) -> None:
    """Give a choice to a role's player in each of `bouts[waiting]`."""
    for row in range(len(waiting)):
        plan_choice(bouts[waiting[row]].planners[role], choices[row])
        if role == HOME:
            bouts[waiting[row]].choices_left -= 1


def _kind_of(player: Player, layout: Layout) -> int:
    if isinstance(player, BuiltIn):
        return int(player)
    features = chain.from_iterable(layout.features.values())
    if any(".trail_" in feature.measure for feature in features):
        return _NETWORK_WITH_TRAIL
    return _NETWORK


_NO_WORDS = np.empty((0, 0, 2), np.uint8)


class Arena:
    """Plays batches of bouts between two players. It serves one thread at a time.

    Args:
        rosters: The characters and rules, from `rosters_of`.
        players: The home player and the away player.
        capacity: The most bouts in a batch.
    """

    def __init__(
        self, rosters: np.ndarray, players: Sequence[Player], capacity: int
    ) -> None:
        self.rosters = rosters
        self.players = players
        layouts = [
            _BLIND if isinstance(player, BuiltIn | FunctionPlayer) else player.layout
            for player in players
        ]
        self._kinds = tuple(map(_kind_of, players, layouts))
        self._encoders = tuple(layout.encoder for layout in layouts)
        self._decisions = tuple(Decisions.empty(capacity, layout) for layout in layouts)
        self._counts = np.zeros(2, np.int64)
        self._workspaces = np.zeros(1, WORKSPACE)

    def advance(
        self, bouts: np.ndarray, words: np.ndarray = _NO_WORDS
    ) -> list[Decisions]:
        """Run each bout to its next decision or its end.

        Return each role's pending decisions, which are valid until the next call.
        """
        run: Any = _advance
        run(
            bouts,
            self.rosters,
            self._kinds,
            self._encoders,
            self._decisions,
            self._counts,
            self._workspaces,
            words,
        )
        return [
            decisions.first(count)
            for decisions, count in zip(
                self._decisions, self._counts.tolist(), strict=True
            )
        ]

    def answer(self, bouts: np.ndarray, role: int, decisions: Decisions) -> None:
        """Let the player of this role make its pending decisions."""
        player = self.players[role]
        waiting = decisions.bouts
        if not len(waiting) or isinstance(player, BuiltIn):
            return
        if isinstance(player, FunctionPlayer):
            views = np.empty(len(waiting), VIEW)
            write_views(bouts, waiting, role, self.rosters, self._workspaces, views)
            plan_choices(bouts, waiting, role, player.choices(views))
            return
        if isinstance(player, RuleTables):
            logits = player.logits_in_rounds(bouts["seed"][waiting], decisions.values)
        else:
            logits = player.logits(decisions.slots, decisions.values)
        _answer(bouts, role, decisions, logits, self._workspaces)

    def run(
        self,
        bouts: np.ndarray,
        watch: Callable[[Decisions], None] | None = None,
        words: np.ndarray = _NO_WORDS,
    ) -> None:
        """Play the bouts to their ends.

        `watch` is shown the home player's decisions before they are made. `words`, of
        shape (bouts, frames, 2), receives P1's and P2's key words.
        """
        while True:
            home, away = self.advance(bouts, words)
            if not len(home.bouts) and not len(away.bouts):
                return
            if watch is not None:
                watch(home)
            self.answer(bouts, HOME, home)
            self.answer(bouts, AWAY, away)


def compile_arena() -> None:
    """Compile the simulator, or load it from the cache, by playing no rounds."""
    character = load_character(None)
    rosters = rosters_of(character, character, "7.1")
    arena = Arena(rosters, (BuiltIn.IDLE, BuiltIn.IDLE), 0)
    bouts = np.zeros(0, BOUT)
    decisions, _ = arena.advance(bouts)
    logits = np.zeros((0, CHOICE_COUNT), np.float32)
    _answer(bouts, HOME, decisions, logits, np.zeros(1, WORKSPACE))
    take_choices(bouts, decisions.bouts)
