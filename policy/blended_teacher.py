"""The teacher of a policy table of release 0.4.0, which holds two policies."""

import numpy as np

from fightingice_bridge.arena import Network
from fightingice_bridge.observation import Layout

# At these leads in HP, the two policies' logits are added with these factors.
_LEADS_HP = (-110, 0, 120)
_CAREFUL_FACTORS = (0.4, 0.3, 0.3)
_BOLD_FACTORS = (0.0, 0.5, 0.8)


def _lead_by_slot(layout: Layout) -> np.ndarray:
    """Return the lead that each input stands for, which is 0 for all but its bins."""
    leads: list[int] = []
    for features in layout.features.values():
        for feature in features:
            is_lead = feature.measure == "lead"
            leads += feature.points if is_lead else [0] * feature.width
    return np.array(leads, np.float32)


class BlendedTeacher:
    """Two policies as one, which leans on the bold one unless it has fallen behind.

    Args:
        careful: The policy at the end of self-play.
        bold: The policy after a last stage against frozen opponents, with the same
            layout.

    Example:
        >>> teacher = BlendedTeacher(Model(table.teacher), Model(table.bold))
        >>> teacher.logits(slots, values)
    """

    def __init__(self, careful: Network, bold: Network) -> None:
        self.layout = careful.layout
        self._careful = careful
        self._bold = bold
        self._lead_by_slot = _lead_by_slot(self.layout)

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        careful = self._careful.logits(slots, values)
        leads = (self._lead_by_slot[slots] * values).sum(1, keepdims=True)
        bold = self._bold.logits(slots, values)
        careful *= np.interp(leads, _LEADS_HP, _CAREFUL_FACTORS).astype(np.float32)
        bold *= np.interp(leads, _LEADS_HP, _BOLD_FACTORS).astype(np.float32)
        return careful + bold
