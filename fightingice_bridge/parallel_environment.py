"""The simulator as a PettingZoo parallel environment, in which both players learn."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from fightingice_bridge.arena import AWAY, HOME, Arena, new_bouts, plan_choices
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
from fightingice_bridge.game.state import COMPETITION_HP
from fightingice_bridge.observation import densify

try:
    from pettingzoo import ParallelEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "ParallelFightEnv needs PettingZoo: pip install pettingzoo",
        name=error.name,
    ) from error

# P1 is always at home, so a role is also a side.
_ROLES = {"p1": HOME, "p2": AWAY}
_ONLY_BOUT = np.zeros(1, np.int64)
_Observations = dict[str, np.ndarray]


class ParallelFightEnv(ParallelEnv):
    """A PettingZoo parallel environment of one round between the agents "p1" and "p2".

    A step runs the game until either agent can act. An agent that cannot has
    `info["must_act"]` False and only action 0 in its `info["action_mask"]`. Its
    observation is then its last one, and its action is ignored. Observations, actions,
    rewards and endings are otherwise as in `FightEnv`, so the rewards add up to 0.

    Args:
        game: A FightingICE folder to read the characters from. Without one, both
            players are the built-in fighter.
        character: P1's character. In a game folder the default is ZEN.
        opponent_character: P2's character. By default it is P1's.
        rules: The game's version, "7.0" or "7.1".
        render_mode: With "rgb_array", `render` returns a picture.
        hp_and_clock: Whether the observation also holds HP, the clock and the latest
            hits, after its other inputs.

    Example:
        >>> env = ParallelFightEnv()
        >>> observations, infos = env.reset(seed=0)
        >>> actions = {agent: infos[agent]["action_mask"].argmax() for agent in infos}
        >>> observations, rewards, terminated, truncated, infos = env.step(actions)
        >>> rewards
        {'p1': 0.0, 'p2': 0.0}
    """

    metadata = {"name": "catneuro_fight_v0", **RENDERING}  # noqa: RUF012

    def __init__(
        self,
        game: PathLike | None = None,
        character: str | None = None,
        opponent_character: str | None = None,
        rules: Rules = "7.1",
        render_mode: str | None = None,
        hp_and_clock: bool = False,
    ) -> None:
        require_render_mode(render_mode)
        self.render_mode = render_mode
        self._pairing = Pairing.load(game, character, opponent_character, rules)
        players = {
            agent: Agent(self._pairing.layout(role, hp_and_clock))
            for agent, role in _ROLES.items()
        }
        self._arena = Arena(self._pairing.rosters(), list(players.values()), 1)
        self.possible_agents = list(_ROLES)
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: player.observation_space() for agent, player in players.items()
        }
        self.action_spaces = {
            agent: gymnasium.spaces.Discrete(CHOICE_COUNT) for agent in players
        }
        self._bouts: np.ndarray | None = None
        self._observations: _Observations = {}
        self._acting: list[str] = []

    def observation_space(self, agent: str) -> gymnasium.spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.spaces.Space:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[_Observations, dict[str, Info]]:
        """Begin a round. The game has no chance in it, so the seed changes nothing."""
        zero = np.zeros(1, np.int64)
        self._bouts = new_bouts(self._arena.rosters, zero, zero, COMPETITION_HP)
        self.agents = list(self.possible_agents)
        self._observations = {
            agent: np.zeros_like(space.low)
            for agent, space in self.observation_spaces.items()
        }
        return self._run_to_decisions(self._bouts)

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[
        _Observations,
        dict[str, float],
        dict[str, bool],
        dict[str, bool],
        dict[str, Info],
    ]:
        bouts = require_started(self._bouts)
        if not self.agents:
            return {}, {}, {}, {}, {}
        missing = [agent for agent in self._acting if agent not in actions]
        if missing:
            raise GameError(f"There is no action for {missing[0]}, which must act.")
        given = [actions[agent] for agent in self._acting]
        choices = checked_choices(given, len(given))
        for agent, choice in zip(self._acting, choices, strict=True):
            plan_choices(bouts, _ONLY_BOUT, _ROLES[agent], np.array([choice]))

        before = _hp(bouts)
        observations, infos = self._run_to_decisions(bouts)
        damage = before - _hp(bouts)
        rewards = {
            agent: float(damage[1 - role] - damage[role])
            for agent, role in _ROLES.items()
        }
        is_over = not self._acting
        knocked_out = bool(_hp(bouts).min() == 0)
        terminated = dict.fromkeys(_ROLES, knocked_out)
        truncated = dict.fromkeys(_ROLES, is_over and not knocked_out)
        if is_over:
            self.agents = []
        return observations, rewards, terminated, truncated, infos

    def render(self) -> np.ndarray | None:
        if self.render_mode is None:
            return None
        bouts = require_started(self._bouts)
        return self._pairing.picture(bouts[0], ("agent", "agent"))

    def _run_to_decisions(
        self, bouts: np.ndarray
    ) -> tuple[_Observations, dict[str, Info]]:
        """Advance the round until an agent must act or the round is over."""
        pending = self._arena.advance(bouts)
        hp = _hp(bouts)
        infos = {}
        self._acting = []
        for agent, role in _ROLES.items():
            decision = pending[role]
            mask = np.zeros(CHOICE_COUNT, np.int8)
            if len(decision.bouts):
                self._acting.append(agent)
                width = len(self._observations[agent])
                dense = densify(decision.slots, decision.values, width)
                self._observations[agent] = dense[0]
                mask[:] = decision.legal[0]
            else:
                mask[0] = 1
            infos[agent] = {
                "action_mask": mask,
                "must_act": agent in self._acting,
                "hp": hp[[role, 1 - role]],
                "frame": int(bouts["fight"]["frame"][0]),
            }
        copies = {agent: each.copy() for agent, each in self._observations.items()}
        return copies, infos


def _hp(bouts: np.ndarray) -> np.ndarray:
    """Return P1's and P2's HP, floored at 0."""
    return bouts["fight"]["players"]["hp"][0].clip(0)
