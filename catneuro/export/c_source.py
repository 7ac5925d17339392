"""A whole model as plain C99: a header, one source file, and an example."""

import json
import re
import textwrap
from typing import Any

import numpy as np

from catneuro.export.c_header import c_header
from catneuro.export.c_program import DeviceCost, c_program, cost_of, definitions
from catneuro.export.whole_model import WholeModel
from catneuro.network.c.routine import WORD_BYTES, Routine
from catneuro.network.c.writer import FLOATS, Arguments, CWriter, Value
from catneuro.network.errors import NetworkError
from catneuro.network.int8 import Coding
from catneuro.network.operation import Op

FORMAT_VERSION = 1

PREAMBLE = """\
#include <math.h> /* only for NAN and INFINITY */
#include <stddef.h>
#include <stdint.h>

/* Each routine is compiled once, so that the model has the size that is stated. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
#define ROUTINE static __attribute__((noipa))
#else
#define ROUTINE static
#endif
#ifdef __GNUC__
#define HELPER static inline __attribute__((always_inline, unused))
#else
#define HELPER static inline
#endif"""

_EXAMPLE = """\
/* Reads rows of numbers from standard input, and prints the model's outputs.
 *
 *     cc -O2 {example} {name}.c -o predict && ./predict < rows.txt
 */
#include <stdio.h>

#include "{name}.h"

int main(void)
{{
    static float input[{upper}_INPUTS], output[{upper}_OUTPUTS];
    for (;;) {{
        for (int i = 0; i < {upper}_INPUTS; i++) {{
            if (scanf("%f%*[,]", &input[i]) != 1) return i > 0 || !feof(stdin);
        }}
        {name}_predict(input, output);
        for (int i = 0; i < {upper}_OUTPUTS; i++) printf("%.7g ", (double)output[i]);
        printf("\\n");
    }}
}}
"""
_C_TYPES = {"f": "float", "i": "int{}_t", "u": "uint{}_t"}


def _number(number: Any) -> str:
    if not isinstance(number, float | np.floating):
        return str(number)
    if np.isnan(number):
        return "NAN"
    if np.isinf(number):
        return "INFINITY" if number > 0 else "-INFINITY"
    return f"{np.float32(number)!s}f"


def _array(name: str, array: np.ndarray) -> str:
    assert array.dtype != np.float64, name
    kind = _C_TYPES[array.dtype.kind].format(8 * array.itemsize)
    numbers = ", ".join(map(_number, array.flat)) or "0"
    lines = textwrap.fill(numbers, 88, initial_indent="    ", subsequent_indent="    ")
    return f"static const {kind} {name}[] = {{\n{lines}\n}};"


class _Constants:
    """Writes structs, after the arrays and the structs that they point to."""

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self._names: dict[int, str] = {}

    def _field(self, name: str, given: Any) -> str:
        if given is None:
            return "NULL"
        if isinstance(given, Routine):
            return given.name
        if isinstance(given, Coding):
            return f"{{{_number(given.scale)}, {given.zero}}}"
        if isinstance(given, Arguments):
            return f"&{self.struct(name, given)}"
        if not isinstance(given, np.ndarray):
            return _number(given)
        if id(given) not in self._names:
            self._names[id(given)] = name
            self.blocks.append(_array(name, given))
        return self._names[id(given)]

    def struct(self, name: str, given: Arguments) -> str:
        lines = []
        for member in given.routine.members:
            field = self._field(f"{name}_{member}", given.fields[member])
            lines.append(f"    {field}, /* {member} */")
        head = f"static const {given.routine.name}_args {name} = {{"
        self.blocks.append("\n".join([head, *lines, "};"]))
        return name


def _pointer(value: Value) -> str:
    buffer = value.buffer.owner
    start = value.start + buffer.offset // WORD_BYTES
    pointer = buffer.pointer or "arena"
    if start:
        pointer += f" + {start}"
    return pointer if value.coding == FLOATS else f"(uint8_t *)({pointer})"


def _source(code: CWriter, name: str) -> str:
    routines = [each for each in definitions(code) if isinstance(each, Routine)]
    constants = _Constants()
    calls = []
    for number, (about, given, operands) in enumerate(code.steps, 1):
        struct = constants.struct(f"step{number}", given)
        pointers = ", ".join(map(_pointer, operands))
        calls.append(f"    {given.routine.name}(&{struct}, {pointers}); /* {about} */")
    blocks = [
        f"/* A network that CATNeuro found. {name}.h says how to use it. */\n"
        f'#include "{name}.h"',
        PREAMBLE,
        *(each.source() for each in routines),
        *constants.blocks,
    ]
    if code.arena_bytes:
        blocks.append(f"static float arena[{code.arena_bytes // WORD_BYTES}];")
    if code.pointer_count:
        blocks.append(f"static const void *pointers[{code.pointer_count}];")
    head = f"void {name}_predict(const float *input, float *output)"
    blocks.append("\n".join([head, "{", *calls, "}"]))
    return "\n\n".join(blocks) + "\n"


def all_routines() -> str:
    """The source of every routine of every operation, by which they are measured."""
    Op.kinds()  # imports them
    needed = [each for last in Routine.defined.values() for each in last.with_needs()]
    return "\n\n".join([PREAMBLE, *(each.source() for each in dict.fromkeys(needed))])


def c_files(
    model: WholeModel, name: str = "model"
) -> tuple[dict[str, bytes], DeviceCost]:
    """The files of the export by name, and what the model takes on a device.

    Args:
        model: The model.
        name: How the files, the function and the macros begin. Models with different
            names link into one program.
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name) or name == "example":
        raise NetworkError(
            f"A model in C cannot be called {name!r}. Use a letter, and then up to 39"
            " letters, digits or underscores."
        )
    code = c_program(model.network, model.weights, model.gives_probabilities)
    cost = cost_of(code)
    example = "example.c" if name == "model" else f"{name}_example.c"
    about = {"version": FORMAT_VERSION, **cost._asdict(), **model.description}
    texts = {
        f"{name}.h": c_header(model, name, cost),
        f"{name}.c": _source(code, name),
        example: _EXAMPLE.format(name=name, upper=name.upper(), example=example),
        f"{name}.c.json": json.dumps(about, indent=1, ensure_ascii=False),
    }
    return {file: text.encode() for file, text in texts.items()}, cost
