"""The simulator as a Gymnasium environment, single or vector.

One step is one decision: the keys of an action, then all the frames until the player
can next act. The observation is the controller's, made from the delayed frame alone,
and the reward is the change in HP difference.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from fightingice_bridge.arena import AWAY, HOME, Arena, hp_of, new_bouts, take_choices
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.environment_parts import (
    RENDERING,
    Agent,
    Info,
    Pairing,
    PathLike,
    checked_choices,
    require_render_mode,
    require_started,
)
from fightingice_bridge.game.characters import Rules
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import COMPETITION_HP, ROUND_FRAMES
from fightingice_bridge.model import Model
from fightingice_bridge.observation import densify
from fightingice_bridge.opponents import OpponentLike, name_of, simulated_opponent
from fightingice_bridge.sides import Side, require_side


class VectorFightEnv(gymnasium.vector.VectorEnv):
    """A Gymnasium vector environment of many simulated rounds that step together.

    An action is an index into `choices.CHOICES`. `info["action_mask"]` marks the
    actions that would come out; any other only presses its keys. A knock-out terminates
    a round and the clock truncates it, and both repeat the last observation. A round
    that has ended is reset by the next step, which ignores its action.
    `reset(options={"reset_mask": mask})` resets only the rounds that a mask marks.

    Args:
        num_envs: The number of rounds that run at once.
        opponent: "random", "idle", "look-ahead" or "no-delay"; a `Model` or its path;
            or a function from a `View` to an action's name, or its "module:function".
        game: A FightingICE folder to read the characters from. Without one, both
            players are the built-in fighter.
        character: The agent's character. In a game folder the default is ZEN.
        opponent_character: By default the opposing model's, or else the agent's.
        side: "p1", "p2", or "both" for a random side in each round.
        rules: The game's version, "7.0" or "7.1".
        render_mode: With "rgb_array", `render` returns a picture of each round.
        hp_and_clock: Whether the observation also holds HP, the clock and the latest
            hits, after its other inputs.

    Example:
        >>> envs = VectorFightEnv(4, opponent="random")
        >>> observations, infos = envs.reset(seed=0)
        >>> actions = infos["action_mask"].argmax(axis=1)
        >>> observations, rewards, terminated, truncated, infos = envs.step(actions)
        >>> observations.shape
        (4, 178)
    """

    metadata: dict[str, Any] = RENDERING | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int,
        opponent: OpponentLike = "random",
        game: PathLike | None = None,
        character: str | None = None,
        opponent_character: str | None = None,
        side: Side = "both",
        rules: Rules = "7.1",
        render_mode: str | None = None,
        hp_and_clock: bool = False,
    ) -> None:
        if num_envs < 1:
            raise GameError(f"Give at least 1 environment, not {num_envs}.")
        require_side(side)
        require_render_mode(render_mode)
        player = simulated_opponent(opponent)
        if isinstance(player, Model):
            opponent_character = opponent_character or player.matchup.character.name
            player.matchup.require_character(opponent_character)
        self._pairing = Pairing.load(game, character, opponent_character, rules)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.layout = self._pairing.layout(HOME, hp_and_clock)
        self._side = side
        agent = Agent(self.layout)
        self._arena = Arena(self._pairing.rosters(), (agent, player), num_envs)
        self.single_observation_space = agent.observation_space()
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
        # If the opponent raises, the rounds are left half advanced and need a reset.
        self._bouts = None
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
        self._bouts = bouts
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
        if options is None or "reset_mask" not in options:
            return self._run_to_decisions(self._new_rounds(self.num_envs))
        mask = np.asarray(options["reset_mask"])
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise GameError(
                f"reset_mask must hold {self.num_envs} booleans, not {mask.dtype} in"
                f" the shape {mask.shape}."
            )
        if mask.all():
            return self._run_to_decisions(self._new_rounds(self.num_envs))
        bouts = require_started(self._bouts)
        bouts[mask] = self._new_rounds(mask.sum())
        return self._run_to_decisions(bouts)

    def step(
        self, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        bouts = require_started(self._bouts)
        choices = checked_choices(actions, self.num_envs)
        restarting = self._ended.copy()
        lead = self._lead
        take_choices(bouts, choices)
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

    def action_masks(self) -> np.ndarray:
        """Return which actions are legal now, as booleans with a row for each round."""
        require_started(self._bouts)
        return self._legal.astype(bool)

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        names = ("agent", name_of(self._arena.players[AWAY]))
        bouts = require_started(self._bouts)
        return tuple(self._pairing.picture(bout, names) for bout in bouts)


class FightEnv(gymnasium.Env):
    """A Gymnasium environment of one simulated round at a time.

    A step is one decision, and its reward is the change in HP difference. Actions,
    masks and endings are as in `VectorFightEnv`.

    Args:
        opponent: "random", "idle", "look-ahead" or "no-delay"; a `Model` or its path;
            or a function from a `View` to an action's name, or its "module:function".
        game: A FightingICE folder to read the characters from. Without one, both
            players are the built-in fighter.
        **options: `character`, `opponent_character`, `side`, `rules`, `render_mode`
            and `hp_and_clock`, as for `VectorFightEnv`.

    Example:
        >>> env = FightEnv(opponent="idle")
        >>> observation, info = env.reset(seed=0)
        >>> action = env.action_space.sample(info["action_mask"])
        >>> observation, reward, terminated, truncated, info = env.step(action)
        >>> terminated
        False
    """

    metadata: dict[str, Any] = RENDERING

    def __init__(
        self,
        opponent: OpponentLike = "random",
        game: PathLike | None = None,
        **options: Any,
    ) -> None:
        self._vector = VectorFightEnv(1, opponent, game, **options)
        self.layout = self._vector.layout
        self.render_mode = self._vector.render_mode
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

    def action_masks(self) -> np.ndarray:
        """Return which actions are legal now, as sb3-contrib's MaskablePPO asks."""
        return self._vector.action_masks()[0]

    def render(self) -> Any:
        pictures = self._vector.render()
        return pictures[0] if pictures else None


gymnasium.register(
    "catneuro/Fight-v0",
    entry_point=f"{__name__}:FightEnv",
    vector_entry_point=f"{__name__}:VectorFightEnv",
)
