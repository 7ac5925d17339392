"""Derives the backward instructions from the forward ones, last to first."""

from catneuro.training.kernel.convolutional.instructions import (
    NO_PLANES,
    Code,
    Instruction,
    Planes,
)
from catneuro.training.kernel.convolutional.memory import Memory


class BackwardPass:
    """The instructions from a network's outputs to the update of its weights.

    A gradient has the layout of its value. It gets room when the value's last reader
    is reached, and gives it back after the value's first writer.

    Args:
        forward: The forward instructions. The first gathers, and the last reports.
        memory: Where their values lie.

    Attributes:
        instructions: The result.
    """

    def __init__(self, forward: list[Instruction], memory: Memory) -> None:
        self._memory = memory
        self._gradient_starts: dict[Planes, int] = {}
        self.instructions: list[Instruction] = []

        *steps, report = forward
        first_writers: dict[Planes, int] = {}
        for index, step in enumerate(steps):
            first_writers.setdefault(memory.value_of(step.out), index)
        self._learning = self._values_that_learn(steps)

        self._emit_gradient(report.source, Instruction(Code.START_BACKWARD))
        for index, step in reversed(list(enumerate(steps))):
            value = memory.value_of(step.out)
            if value in self._gradient_starts and step.source != NO_PLANES:
                self._reverse(step, self._gradient(step.out))
            if first_writers[value] == index and value in self._gradient_starts:
                memory.release(self._gradient_starts.pop(value), value.size)
        self.instructions.append(Instruction(Code.UPDATE))

    def _values_that_learn(self, steps: list[Instruction]) -> set[Planes]:
        """Those that may depend on weights. The others need no gradient."""
        learning = set()
        for step in steps:
            read = [part for part in (step.source, step.other) if part != NO_PLANES]
            inherits = any(self._memory.value_of(part) in learning for part in read)
            if inherits or step.code in (Code.CONVOLVE, Code.NORMALISE):
                learning.add(self._memory.value_of(step.out))
        return learning

    def _gradient(self, part: Planes) -> Planes:
        """The gradient by some planes of a value."""
        value = self._memory.value_of(part)
        shift = self._gradient_starts[value] - value.start
        return part._replace(start=part.start + shift)

    def _emit_gradient(self, part: Planes, instruction: Instruction) -> None:
        """Emit an instruction whose result belongs to the gradient by those planes."""
        value = self._memory.value_of(part)
        adds = value in self._gradient_starts
        if not adds:
            self._gradient_starts[value] = self._memory.borrow(value.size)
            if part != value:  # the rest must start from zero
                self.instructions.append(Instruction(Code.COPY, self._gradient(value)))
                adds = True
        out = self._gradient(part)
        self.instructions.append(instruction._replace(out=out, adds=adds))

    def _pass_back(self, part: Planes, instruction: Instruction) -> None:
        """The same, unless that gradient is of no use."""
        if part != NO_PLANES and self._memory.value_of(part) in self._learning:
            self._emit_gradient(part, instruction)

    def _reverse(self, step: Instruction, gradient: Planes) -> None:
        """Emit the step's backward instructions, given the gradient by its result."""
        if step.code == Code.CONVOLVE:
            self._reverse_convolve(step, gradient)
        elif step.code == Code.NORMALISE:
            self._reverse_normalise(step, gradient)
        elif step.code == Code.POOL:
            links = self._memory.add_table(self._memory.links[step.links].backward)
            backward = step._replace(
                code=Code.POOL_BACKWARD, source=gradient, links=links
            )
            self._pass_back(step.source, backward)
        else:  # a copy, a product, or an activation whose slopes are in `other`
            backward = Instruction(Code.COPY, source=gradient, other=step.other)
            self._pass_back(step.source, backward)
            self._pass_back(step.other, backward._replace(other=step.source))

    def _reverse_convolve(self, step: Instruction, gradient: Planes) -> None:
        links = self._memory.links[step.links]
        by_kernel = step._replace(
            code=Code.KERNEL_GRADIENT,
            source=gradient,
            other=step.source,
            links=self._memory.add_table(links.by_tap),
        )
        by_source = step._replace(
            source=gradient,
            links=self._memory.add_table(links.backward),
            out_weight_step=step.source_weight_step,
            source_weight_step=step.out_weight_step,
        )
        self.instructions.append(by_kernel)
        self._pass_back(step.source, by_source)

    def _reverse_normalise(self, step: Instruction, gradient: Planes) -> None:
        backward = step._replace(
            code=Code.NORMALISE_BACKWARD, source=gradient, other=step.source
        )
        if step.source in self._gradient_starts:
            self._emit_gradient(step.source, backward)
        else:  # it works in place, and hands the room on
            self._gradient_starts[step.source] = self._gradient_starts.pop(step.out)
            self.instructions.append(backward._replace(out=gradient))
