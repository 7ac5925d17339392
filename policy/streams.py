"""Rounds that are played on a stretch at a time, with a new one after each that ends.

So every batch holds all the phases of a round, and is full to its last frame.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from fightingice_bridge.arena import BOUT
from fightingice_bridge.game.state import ROUND_FRAMES
from policy.episodes import STRETCH_FRAMES, have_ended, new_episodes
from policy.networks import Weights, add_prefix, strip_prefix
from policy.opponents import Opponent
from policy.rule_search import RuleSearch

# Rounds are saved as raw records, so their name changes whenever the record does.
_RECORD_NAME = f"bouts{zlib.crc32(str(BOUT).encode())}"


class Streams:
    """The rounds in progress: a batch for each actor and each opposing character.

    Args:
        rosters: Those of each opposing character.
        count: The number of rounds in a batch.

    Example:
        >>> streams = Streams([rosters], 8)
        >>> bouts = streams.next_stretch(0, opponent, rng)
        >>> Arena(rosters, (policy, opponent.player), 8).run(bouts)
    """

    def __init__(self, rosters: Sequence[np.ndarray], count: int) -> None:
        self._rosters = rosters
        self._count = count
        self._batches: dict[str, np.ndarray] = {}

    def next_stretch(
        self, actor: int, opponent: Opponent, rng: np.random.Generator
    ) -> np.ndarray:
        """Return an actor's bouts, which are to be played on in place until they stop.

        Different actors may call this at once.
        """
        rosters = self._rosters[opponent.character]
        fresh = new_episodes(rosters, self._count, rng, opponent.recorded)
        bouts = self._batches.setdefault(f"{actor}.{opponent.character}", fresh)
        if isinstance(opponent.player, RuleSearch):
            opponent.player.renew(bouts, rng)
        ended = have_ended(bouts)
        bouts[ended] = fresh[ended]
        stop = bouts["fight"]["frame"] + STRETCH_FRAMES
        bouts["end_frame"] = np.minimum(stop, ROUND_FRAMES)
        return bouts

    def state(self) -> Weights:
        saved = {
            name: bouts.view(np.uint8).copy() for name, bouts in self._batches.items()
        }
        return add_prefix(_RECORD_NAME, saved)

    def restore(self, state: Weights) -> None:
        """Go on with the saved rounds, or with new ones if their record was another."""
        saved = strip_prefix(_RECORD_NAME, state)
        self._batches = {name: raw.copy().view(BOUT) for name, raw in saved.items()}
