"""A Collective Learning Automaton for any problem.

It responds to some stimuli, and then learns from one evaluation of all those responses.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from policy.automata.batches import describe_first, evaluate_all, respond_all
from policy.automata.errors import AutomatonError
from policy.automata.memory import CHOICE, new_memory, resized, shifted
from policy.automata.rows import Rows, unhashable
from policy.automata.selection import ROLES
from policy.automata.settings import Settings, Thresholds
from policy.automata.storage import Saved, read, write
from policy.automata.tactics import potency

_FIRST_CAPACITY = 64


@dataclass(frozen=True)
class Belief:
    """What an automaton has learned about one stimulus, from `Automaton.belief`.

    Args:
        role: "seeker", "follower", "independent" or "supporter".
        confidence: The selection confidence, from 50 to 100.
        chances: The probability that each legal response is the next one.
        weights: Each legal response's share of the weight. This is what the stimulus
            has learned itself, whereas `chances` includes borrowed tactics.
        uses: How many of its responses have been evaluated.

    Example:
        >>> Automaton(["left", "right"]).belief("red").chances
        {'left': 0.5, 'right': 0.5}
    """

    role: str
    confidence: float
    chances: dict[Any, float]
    weights: dict[Any, float]
    uses: int

    @property
    def best(self) -> Any:
        """The likeliest response, and among those the heaviest."""
        return max(
            self.chances,
            key=lambda response: (self.chances[response], self.weights[response]),
        )


@dataclass(frozen=True)
class Tactic:
    """A response that other stimuli may borrow, from `Automaton.tactics`.

    Args:
        response: The response itself.
        potency: The mean compensation of its followers. Above 1, following has paid.
        supporters: How many stimuli support it.

    Example:
        >>> automaton = Automaton(["left", "right"])
        >>> for _ in range(100):
        ...     automaton.evaluate(automaton.respond("red") == "left")
        >>> automaton.tactics[0].response
        'left'
    """

    response: Any
    potency: float
    supporters: int


class Automaton:
    """Learns which response suits each stimulus from evaluations of whole histories.

    A history is the responses that were given since the last evaluation. Stimuli and
    responses are any hashable values. One automaton serves one thread at a time.

    Args:
        responses: The possible responses, or a count n for 0 to n - 1.
        settings: How it selects and learns. The default is Tactic-Based Learning.
        seed: For its random choices.

    Example:
        >>> automaton = Automaton(["left", "right"], seed=1)
        >>> for _ in range(300):
        ...     red = automaton.respond("red") == "left"
        ...     green = automaton.respond("green") == "right"
        ...     automaton.evaluate((red + green) / 2)
        >>> automaton.belief("green").best
        'right'
    """

    def __init__(
        self,
        responses: int | Iterable[Hashable],
        settings: Settings | None = None,
        seed: int = 0,
    ) -> None:
        self.responses: tuple[Any, ...] = tuple(
            responses if isinstance(responses, Iterable) else range(responses)
        )
        self.settings = settings or Settings()
        self._columns = {
            response: column for column, response in enumerate(self.responses)
        }
        if not self.responses or len(self._columns) < len(self.responses):
            raise AutomatonError(
                "An automaton needs at least one response, and no two alike, not"
                f" {responses!r}."
            )
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise AutomatonError(
                f"The seed is a whole number, 0 or more, not {seed!r}."
            )
        stream = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
        self._memory = new_memory(
            self.settings, _FIRST_CAPACITY, len(self.responses), stream
        )
        self._all_legal = np.ones((1, len(self.responses)), bool)
        self._rows = Rows()
        self._history = bytearray()

    @property
    def stimuli(self) -> list[Hashable]:
        """All the stimuli that have been met, in the order of their first visits."""
        return list(self._rows)

    @property
    def tactics(self) -> list[Tactic]:
        """The responses that some stimulus supports, the most potent first."""
        tactics = [
            Tactic(response, potency(tactic), int(tactic["supporters"]))
            for response, tactic in zip(
                self.responses, self._memory.tactics, strict=True
            )
            if tactic["supporters"]
        ]
        return sorted(tactics, key=lambda tactic: -tactic.potency)

    @property
    def thresholds(self) -> Thresholds:
        """The thresholds in force. They differ from the settings' only if adaptive."""
        shift_z = float(self._memory.common["shift_z"][0])
        return Thresholds(
            *(shifted(value, shift_z) for value in astuple(self.settings.thresholds))
        )

    def respond(
        self, stimulus: Hashable, legal: Iterable[Hashable] | None = None
    ) -> Any:
        """Choose a response, and add the choice to the history.

        `legal` lists the responses to choose from. By default all are legal.
        """
        mask = self._mask(legal)
        choices = self._respond(self._rows.of([stimulus]), mask)
        self._history += choices.tobytes()
        return self.responses[choices["response"][0]]

    def evaluate(self, evaluation: float) -> None:
        """Learn from the history, and clear it.

        An evaluation of 0 says that all its responses were wrong, and 1 that all were
        right.
        """
        if not self._history:
            raise AutomatonError(
                "There is no history to evaluate. Call respond() at least once before"
                " evaluate()."
            )
        history = np.frombuffer(self._history.copy(), CHOICE)
        lengths = np.array([len(history)], np.int64)
        evaluate_all(self._memory, history, lengths, _evaluations([evaluation], 1))
        self.forget()

    def forget(self) -> None:
        """Clear the history without learning from it."""
        self._history.clear()

    def respond_batch(
        self, stimuli: Iterable[Hashable], legal: ArrayLike | None = None
    ) -> NDArray[Any]:
        """Choose a response for each stimulus, and return the choices as an array.

        `choices["response"]` holds positions in `responses`. `legal` is a boolean array
        of stimuli by responses, and may differ between visits to a stimulus. The
        choices join no history. Slice, stack or drop them freely, and hand them to
        `evaluate_batch` when their results come.
        """
        rows = self._rows.of(stimuli)
        if legal is None:
            return self._respond(rows, self._all_legal)
        mask = np.require(legal, requirements=["C", "W"])
        shape = (len(rows), len(self.responses))
        if mask.dtype != bool or mask.shape != shape:
            raise AutomatonError(
                f"`legal` must be booleans of shape {shape}, not {mask.dtype} of shape"
                f" {mask.shape}."
            )
        has_legal = mask.any(axis=1)
        if not has_legal.all():
            raise AutomatonError(
                f"No response is legal in row {has_legal.argmin()} of the batch."
            )
        return self._respond(rows, mask)

    def evaluate_batch(
        self,
        choices: NDArray[Any],
        evaluations: ArrayLike,
        lengths: ArrayLike | None = None,
    ) -> None:
        """Learn from many histories in turn, each with one evaluation from 0 to 1.

        Each row of `choices` is a history, so a flat array is histories of one.
        Histories of different lengths are laid end to end, and `lengths` cuts them
        apart.
        """
        flat = self._checked_choices(choices)
        if lengths is None:
            lengths = np.full(len(choices), np.prod(choices.shape[1:], dtype=int))
        cuts = _lengths(lengths, len(flat))
        evaluate_all(self._memory, flat, cuts, _evaluations(evaluations, len(cuts)))

    def belief(
        self, stimulus: Hashable, legal: Iterable[Hashable] | None = None
    ) -> Belief:
        """Return what has been learned about a stimulus, without changing anything.

        `legal` defaults to all the responses that have been legal for this stimulus.
        """
        try:
            row = self._rows.get(stimulus, len(self._rows))
        except TypeError as error:
            raise unhashable(error) from None
        memory = resized(self._memory, 1, first=row)
        weights = memory.weights[0]
        chances = np.zeros(len(self.responses))
        is_met = weights.any()
        mask = weights > 0 if legal is None and is_met else self._mask(legal)[0]
        role, confidence = describe_first(memory, mask, chances)

        def by_response(values: NDArray[np.float64]) -> dict[Any, float]:
            return {
                self.responses[column]: float(values[column])
                for column in np.flatnonzero(mask)
            }

        shares = by_response(weights / weights[mask].sum())
        uses = int(memory.stimulants["uses"][0])
        return Belief(ROLES[role], confidence, by_response(chances), shares, uses)

    def save(
        self, path: str | Path, encode: Callable[[Any], Any] | None = None
    ) -> None:
        """Write all that is needed to go on exactly as if there had been no break.

        Numbers, text, bytes, None, and tuples and frozensets of them are saved as they
        are. For stimuli or responses of another type, `encode` turns one into those,
        and `load` is given the way back.
        """
        memory = resized(self._memory, len(self._rows))
        history = np.frombuffer(bytes(self._history), CHOICE)
        responses = list(self.responses)
        saved = Saved(self.settings, responses, self.stimuli, memory, history)
        write(Path(path), saved, encode)

    @classmethod
    def load(
        cls, path: str | Path, decode: Callable[[Any], Hashable] | None = None
    ) -> Self:
        """Read what `save` wrote. `decode` is the inverse of that call's `encode`."""
        saved = read(Path(path), decode)
        automaton = cls(saved.responses, saved.settings)
        automaton._memory = saved.memory
        automaton._rows.update(
            {stimulus: row for row, stimulus in enumerate(saved.stimuli)}
        )
        automaton._history += automaton._checked_choices(saved.history).tobytes()
        return automaton

    def _mask(self, legal: Iterable[Hashable] | None) -> NDArray[np.bool_]:
        if legal is None:
            return self._all_legal
        mask = np.zeros_like(self._all_legal)
        for response in legal:
            if response not in self._columns:
                raise AutomatonError(
                    f"{response!r} is listed as legal, but is not one of this"
                    " automaton's responses."
                )
            mask[0, self._columns[response]] = True
        if not mask.any():
            raise AutomatonError("No response is legal. List at least one.")
        return mask

    def _respond(
        self, rows: NDArray[np.int64], mask: NDArray[np.bool_]
    ) -> NDArray[Any]:
        capacity = len(self._memory.stimulants)
        if len(self._rows) > capacity:
            self._memory = resized(
                self._memory, max(len(self._rows), capacity * 3 // 2)
            )
        choices = np.zeros(len(rows), CHOICE)
        respond_all(self._memory, rows, mask, choices)
        return choices

    def _checked_choices(self, choices: NDArray[Any]) -> NDArray[Any]:
        """Flatten and check the choices, since the compiled loops check no bounds."""
        if (
            not isinstance(choices, np.ndarray)
            or choices.dtype.names != CHOICE.names
            or choices.ndim == 0
        ):
            raise AutomatonError(
                "Evaluate an array of the choices that respond_batch() gave, not just"
                " the responses."
            )
        flat = np.require(choices, CHOICE, ["C", "W"]).ravel()
        for name, count in zip(
            ("row", "response"), self._memory.weights.shape, strict=True
        ):
            if len(flat) and not 0 <= flat[name].min() <= flat[name].max() < count:
                raise AutomatonError("These choices were not made by this automaton.")
        if not self._memory.weights[flat["row"], flat["response"]].all():
            raise AutomatonError(
                "These choices were not made by this automaton: one of them has never"
                " been legal."
            )
        return flat


def _lengths(lengths: ArrayLike, choices: int) -> NDArray[np.int64]:
    """Check that these lengths of histories divide up this many choices."""
    cuts = np.array(lengths)
    if cuts.size:
        is_whole = cuts.ndim == 1 and cuts.dtype.kind in "iu"
        if not is_whole or cuts.min() < 1 or cuts.max() > choices:
            raise AutomatonError(
                f"Each history's length is a whole number from 1 to {choices}, not as"
                f" in {cuts}."
            )
    if cuts.sum() != choices:
        raise AutomatonError(
            f"The histories' lengths add up to {cuts.sum()}, but there are"
            f" {choices} choices."
        )
    return cuts.astype(np.int64)


def _evaluations(evaluations: ArrayLike, histories: int) -> NDArray[np.float64]:
    values = np.asarray(evaluations)
    if values.dtype.kind not in "biuf":
        raise AutomatonError(
            "An evaluation is a number from 0 to 1, not"
            f" {values.ravel().tolist()[0]!r}."
        )
    if values.shape != (histories,):
        raise AutomatonError(
            f"Give one evaluation for each history: shape ({histories},), not"
            f" {values.shape}."
        )
    is_in_range = (values >= 0) & (values <= 1)
    if not is_in_range.all():
        raise AutomatonError(
            "An evaluation is a number from 0 to 1, not"
            f" {values[is_in_range.argmin()]}."
        )
    return values.astype(np.float64)
