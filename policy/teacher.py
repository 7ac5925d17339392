"""The policy that students copy: careful, and bold with what it has won."""

import numpy as np

from fightingice_bridge.arena import Network
from fightingice_bridge.masked_policy import MaskedPolicy
from fightingice_bridge.observation import Layout
from policy.selection import probabilities

# At these leads in HP, the bold policy has these shares of the mixture.
_LEADS_HP = (-70, 0, 80)
_BOLD_SHARES = (0.0, 0.4, 0.95)


def _lead_by_slot(layout: Layout) -> np.ndarray:
    """Return the lead that each input stands for, which is 0 for all but its bins."""
    leads: list[int] = []
    for features in layout.features.values():
        for feature in features:
            is_lead = feature.measure == "lead"
            leads += feature.points if is_lead else [0] * feature.width
    return np.array(leads, np.float32)


def sees_the_lead(layout: Layout) -> bool:
    return bool(_lead_by_slot(layout).any())


class Teacher(MaskedPolicy):
    """A mixture of two policies, which is the bolder the further it is ahead.

    The bold policy wins more against opponents that do not adapt, but one that has
    studied it beats it soundly. Such an opponent takes the lead away, and from then on
    meets the careful policy.

    Args:
        careful: The policy at the end of self-play.
        bold: The policy at the end of the last stage, with the same layout. Without
            one, the careful policy plays as it is.

    Example:
        >>> teacher = Teacher(Model(table.teacher), Model(table.bold))
        >>> teacher.probabilities(slots, values, legal)
    """

    def __init__(self, careful: Network, bold: Network | None) -> None:
        self.layout = careful.layout
        self._careful = careful
        self._bold = bold
        self._lead_by_slot = _lead_by_slot(self.layout)

    def probabilities(
        self, slots: np.ndarray, values: np.ndarray, legal: np.ndarray
    ) -> np.ndarray:
        careful = probabilities(self._careful.logits(slots, values), legal)
        if self._bold is None:
            return careful
        bold = probabilities(self._bold.logits(slots, values), legal)
        leads = (self._lead_by_slot[slots] * values).sum(1, keepdims=True)
        share = np.interp(leads, _LEADS_HP, _BOLD_SHARES).astype(np.float32)
        return (1 - share) * careful + share * bold
