"""A C function that any number of a model's steps may share, and what it costs."""

import functools
import json
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import ClassVar

SIZES_FILE = Path(__file__).with_name("sizes.json")
"""Each routine's bytes of code and of stack on a Cortex-M4, at -O2.

`benchmarks/device.py --routines` measures them again.
"""

WORD_BYTES = 4
_FIELD = re.compile(r"^\s*(.+?[ *])(\w+);", re.MULTILINE)
_SMALL_TYPES = {"uint8_t": 1, "uint16_t": 2}


def in_whole_words(size: int) -> int:
    return -(-size // WORD_BYTES) * WORD_BYTES


@functools.cache
def _sizes() -> dict[str, list[int]]:
    return json.loads(SIZES_FILE.read_bytes())


@dataclass(frozen=True, eq=False)
class Routine:
    """A function that is compiled once, however many steps call it.

    A step's sizes and arrays are passed in one constant struct, `NAME_args`. So the
    size of the code is known without a compiler, which lets a search obey a limit.

    Args:
        name: The function's name.
        code: Its source. `ROUTINE` marks a function that is never inlined.
        fields: The members of its struct, one to a line, and the widest first.
        head: Types that those members use.
        needs: The routines that its source refers to.
        in_place: Whether it may write its output over its input.
        inline: Whether it is only types or inline functions, with no size of its own.

    Example:
        >>> NEGATE = Routine("negate", in_place=True, fields="int count;", code='''
        ...     ROUTINE void negate(const negate_args *a, const float *x, float *y)
        ...     {
        ...         for (int i = 0; i < a->count; i++) y[i] = -x[i];
        ...     }''')
    """

    name: str
    code: str
    fields: str = ""
    head: str = ""
    needs: tuple["Routine", ...] = ()
    in_place: bool = False
    inline: bool = False

    defined: ClassVar[dict[str, "Routine"]] = {}

    def __post_init__(self) -> None:
        self.defined[self.name] = self

    @functools.cached_property
    def members(self) -> dict[str, str]:
        """The type of each member of its struct, by name and in order."""
        return {name: kind.strip() for kind, name in _FIELD.findall(self.fields)}

    @functools.cached_property
    def struct_bytes(self) -> int:
        sizes = [
            2 * WORD_BYTES if kind == "coding" else _SMALL_TYPES.get(kind, WORD_BYTES)
            for kind in self.members.values()
        ]
        return in_whole_words(sum(sizes))

    @property
    def code_bytes(self) -> int:
        return 0 if self.inline else in_whole_words(_sizes()[self.name][0])

    @property
    def own_stack_bytes(self) -> int:
        return 0 if self.inline else _sizes()[self.name][1]

    @functools.cached_property
    def stack_bytes(self) -> int:
        """With the deepest of those that it calls. Inline functions call none."""
        called = [each.stack_bytes for each in self.needs if not each.inline]
        return self.own_stack_bytes + max(called, default=0)

    def with_needs(self) -> list["Routine"]:
        """Itself, after all that must be defined before it."""
        earlier = [each for need in self.needs for each in need.with_needs()]
        return list(dict.fromkeys([*earlier, self]))

    def source(self) -> str:
        code = textwrap.dedent(self.code).strip()
        if not self.fields:
            return code
        members = textwrap.indent(textwrap.dedent(self.fields).strip(), "    ")
        struct = f"{self.name}_args"
        head = textwrap.dedent(self.head).strip()
        typedef = f"typedef struct {struct} {{\n{members}\n}} {struct};"
        return "\n\n".join(filter(None, [head, typedef, code]))


def filled(template: str, **texts: str) -> str:
    """Source in which each `$name` is replaced, for the variants of one routine."""
    return Template(template).substitute(texts)
