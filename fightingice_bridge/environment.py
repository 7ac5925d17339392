"""The simulator as a Gymnasium environment, single or vector.

One step is one decision: the keys of an action, then all the frames until the player
can next act. The observation is the controller's, made from the delayed frame alone,
and the reward is the change in HP difference.
"""

import os
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from fightingice_bridge import layouts
from fightingice_bridge.arena import (
    AWAY,
    HOME,
    Arena,
    hp_of,
    new_bouts,
    rosters_of,
    take_choices,
)
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.game.characters import Rules, load_character, require_rules
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import COMPETITION_HP, ROUND_FRAMES
from fightingice_bridge.model import Model
from fightingice_bridge.observation import Layout, densify
from fightingice_bridge.opponents import simulated_opponent
from fightingice_bridge.sides import Side, require_side

Info = dict[str, Any]
PathLike = str | os.PathLike[str]


class _Agent:
    """Stands in the arena for the user's agent, whose actions come from `step`."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        raise AssertionError("The arena was asked to answer for the agent.")


class VectorFightEnv(gymnasium.vector.VectorEnv):
    """A Gymnasium vector environment of many simulated rounds that step together.

    An action is an index into `choices.CHOICES`. `info["action_mask"]` marks the
    actions that would come out; any other only presses its keys. A knock-out terminates
    a round and the clock truncates it, and both repeat the last observation. A round
    that has ended is reset by the next step, which ignores its action.

    Args:
        num_envs: The number of rounds that run at once.
        opponent: "random", "idle", "look-ahead", or the path of a model.
        game: A FightingICE folder to read the characters from. Without one, both
            players are the built-in fighter.
        character: The agent's character. In a game folder the default is ZEN.
        opponent_character: By default the opposing model's, or else the agent's.
        side: "p1", "p2", or "both" for a random side in each round.
        rules: The game's version, "7.0" or "7.1".

    Example:
        >>> envs = VectorFightEnv(4, opponent="random")
        >>> observations, infos = envs.reset(seed=0)
        >>> actions = infos["action_mask"].argmax(axis=1)
        >>> observations, rewards, terminated, truncated, infos = envs.step(actions)
        >>> observations.shape
        (4, 178)
    """

    metadata: dict[str, Any] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int,
        opponent: PathLike = "random",
        game: PathLike | None = None,
        character: str | None = None,
        opponent_character: str | None = None,
        side: Side = "both",
        rules: Rules = "7.1",
    ) -> None:
        if num_envs < 1:
            raise GameError(f"Give at least 1 environment, not {num_envs}.")
        require_side(side)
        require_rules(rules)
        folder = None if game is None else Path(game)
        player = simulated_opponent(opponent)
        own = load_character(folder, character)
        usual = player.matchup.character if isinstance(player, Model) else own
        other = load_character(folder, opponent_character or usual.name)
        if isinstance(player, Model):
            player.matchup.require_character(other.name)
        self.num_envs = num_envs
        self.layout = layouts.standard(own, other)
        self._side = side
        self._arena = Arena(
            rosters_of(own, other, rules), (_Agent(self.layout), player), num_envs
        )
        self.single_observation_space = gymnasium.spaces.Box(
            0, 1, (self.layout.width,), np.float32
        )
        self.single_action_space = gymnasium.spaces.Discrete(CHOICE_COUNT)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._observations = np.zeros((num_envs, self.layout.width), np.float32)
        self._legal = np.zeros((num_envs, CHOICE_COUNT), np.int8)
        self._ended = np.ones(num_envs, bool)
        self._bouts: np.ndarray | None = None

    def _new_rounds(self, count: int) -> np.ndarray:
        homes = (
            self.np_random.integers(2, size=count)
            if self._side == "both"
            else np.full(count, self._side == "p2")
        )
        seeds = self.np_random.integers(2**63, size=count)
        return new_bouts(self._arena.rosters, homes.astype(int), seeds, COMPETITION_HP)

    def _run_to_decisions(self, bouts: np.ndarray) -> tuple[np.ndarray, Info]:
        """Advance every round until the agent must act or the round is over."""
        self._ended[:] = True
        while True:
            home, away = self._arena.advance(bouts)
            self._observations[home.bouts] = densify(
                home.slots, home.values, self._observations.shape[1]
            )
            self._legal[home.bouts] = home.legal
            self._ended[home.bouts] = False
            if not len(away.bouts):
                break
            # Pause the rounds that wait for the agent while the opponent decides.
            bouts["end_frame"][home.bouts] = 0
            self._arena.answer(bouts, AWAY, away)
        bouts["end_frame"] = ROUND_FRAMES
        hp = np.stack([hp_of(bouts, HOME), hp_of(bouts, AWAY)], axis=1).clip(0)
        info = {
            "action_mask": self._legal.copy(),
            "hp": hp,
            "frame": bouts["fight"]["frame"].copy(),
        }
        self._lead = hp[:, HOME] - hp[:, AWAY]
        # Gymnasium pairs each key with a mask of the environments that have it.
        masks = {f"_{key}": np.ones(self.num_envs, bool) for key in info}
        return self._observations.copy(), info | masks

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        self._bouts = self._new_rounds(self.num_envs)
        return self._run_to_decisions(self._bouts)

    def step(
        self, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        bouts = self._bouts
        choices = np.asarray(actions)
        if bouts is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        whole = choices.shape == (self.num_envs,) and choices.dtype.kind in "iu"
        if not whole or choices.min() < 0 or choices.max() >= CHOICE_COUNT:
            raise GameError(
                f"Each environment takes a whole number from 0 to {CHOICE_COUNT - 1},"
                f" not as in {actions}."
            )
        restarting = self._ended.copy()
        lead = self._lead
        take_choices(bouts, choices.astype(np.int64))
        if restarting.any():
            bouts[restarting] = self._new_rounds(restarting.sum())
        observations, info = self._run_to_decisions(bouts)
        knocked_out = self._ended & (info["hp"].min(1) == 0)
        return (
            observations,
            np.where(restarting, 0.0, self._lead - lead),
            knocked_out,
            self._ended & ~knocked_out,
            info,
        )


class FightEnv(gymnasium.Env):
    """A Gymnasium environment of one simulated round at a time.

    A step is one decision, and its reward is the change in HP difference. Actions,
    masks and endings are as in `VectorFightEnv`.

    Args:
        opponent: "random", "idle", "look-ahead", or the path of a model.
        game: A FightingICE folder to read the characters from. Without one, both
            players are the built-in fighter.
        **options: `character`, `opponent_character`, `side` and `rules`, as for
            `VectorFightEnv`.

    Example:
        >>> env = FightEnv(opponent="idle")
        >>> observation, info = env.reset(seed=0)
        >>> action = env.action_space.sample(info["action_mask"])
        >>> observation, reward, terminated, truncated, info = env.step(action)
        >>> terminated
        False
    """

    metadata: dict[str, Any] = {"render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        opponent: PathLike = "random",
        game: PathLike | None = None,
        **options: Any,
    ) -> None:
        self._vector = VectorFightEnv(1, opponent, game, **options)
        self.layout = self._vector.layout
        self.observation_space = self._vector.single_observation_space
        self.action_space = self._vector.single_action_space

    @staticmethod
    def _single(info: Info) -> Info:
        return {
            key: values[0] for key, values in info.items() if not key.startswith("_")
        }

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        self._vector.np_random = self.np_random
        observations, info = self._vector.reset()
        return observations[0], self._single(info)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        observations, rewards, terminated, truncated, info = self._vector.step([action])
        return (
            observations[0],
            float(rewards[0]),
            bool(terminated[0]),
            bool(truncated[0]),
            self._single(info),
        )


gymnasium.register(
    "catneuro/Fight-v0",
    entry_point=f"{__name__}:FightEnv",
    vector_entry_point=f"{__name__}:VectorFightEnv",
)
