"""The header of a C model, which names its inputs, their codes and its outputs.

Users' text enters only as escaped strings, and as macros' names of plain letters.
"""

import math
import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from catneuro.export.c_program import DeviceCost
from catneuro.export.whole_model import WholeModel

_LONGEST_WORD = 40
# Quotes, backslashes, trigraphs and the marks of comments are written in octal.
_PLAIN_BYTES = re.compile(rb"[A-Za-z0-9 _.,:;+=()<>!#$%&'@^~|{}\[\]-]")
_OF_KIND = {
    "boolean": "0 or 1",
    "date": "seconds since 1970, UTC",
    "time": "seconds since midnight",
    "unread": "not read",
}
_TEMPLATE = """\
/* A network that CATNeuro found, in C99. It uses no heap and no library.
 *
 * On a Cortex-M4, built by GCC at -O2, it takes at most {flash:,} bytes of flash and
 * {ram:,} bytes of RAM with its stack. A call does {macs:,} multiply-adds.
 */
#ifndef {upper}_H
#define {upper}_H

{macros}

#ifdef __cplusplus
extern "C" {{
#endif

/* Predicts for one raw row. The input and the output must not overlap. The working
 * memory is static, so only one call may run at a time.
 */
void {name}_predict(const float *input, float *output);

#ifdef __cplusplus
}}
#endif
{label}
#endif
"""
_LABEL = """
/* The place of the predicted class. The factors carry any fitted threshold. */
static inline int {name}_label(const float *output)
{{
    static const float factors[] = {{{factors}}};
    int best = 0;
    for (int i = 1; i < {upper}_OUTPUTS; i++) {{
        if (output[i] * factors[i] > output[best] * factors[best]) best = i;
    }}
    return best;
}}
"""
_ANSWER = """
/* 1 if the answer for that target is yes. The thresholds may have been fitted. */
static inline int {name}_answer(const float *output, int target)
{{
    static const float thresholds[] = {{{thresholds}}};
    return output[target] > thresholds[target];
}}
"""


def c_string(text: object) -> str:
    """A literal of UTF-8 bytes, which is also safe inside a comment."""
    encoded = str(text).encode(errors="replace")
    pieces = [
        chr(byte) if _PLAIN_BYTES.match(bytes([byte])) else f"\\{byte:03o}"
        for byte in encoded
    ]
    return f'"{"".join(pieces)}"'


class _Macros:
    """Lines of definitions, in which no two have the same name."""

    def __init__(self, prefix: str) -> None:
        self.lines: list[str] = []
        self._prefix = prefix
        self._taken = {f"{prefix}_H"}

    def comment(self, text: str) -> None:
        self.lines += ["", *textwrap.wrap(f"/* {text} */", 88, subsequent_indent=" * ")]

    def define(self, words: Sequence[object], value: object, note: str = "") -> None:
        stem = "_".join([self._prefix, *map(_plain_word, words)])
        name = stem
        count = 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        self.lines.append(
            f"#define {name} {value}" + (f" /* {note} */" if note else "")
        )


def _plain_word(text: object) -> str:
    letters = (
        unicodedata.normalize("NFKD", str(text)).encode("ascii", "ignore").decode()
    )
    word = "_".join(re.findall(r"[A-Z0-9]+", letters.upper()))
    return word[:_LONGEST_WORD].rstrip("_") or "X"


def _add_columns(macros: _Macros, columns: Sequence[Mapping[str, Any]]) -> None:
    macros.comment("Each column's place in the input. A missing number is NAN.")
    for place, column in enumerate(columns):
        note = c_string(column["name"])
        if "codes" in column or "numbers" in column:
            note += ": one of the codes below"
        elif "unit" in column:
            note += f": in {c_string(column['unit'])}"
        elif column["kind"] in _OF_KIND:
            note += f": {_OF_KIND[column['kind']]}"
        macros.define(["IN", column["name"]], place, note)
    for column in columns:
        if "codes" in column:
            macros.lines += ["", f"/* {c_string(column['name'])}. Any other is 0. */"]
            for text, code in column["codes"].items():
                macros.define([column["name"], text or "missing"], code, c_string(text))
        elif "numbers" in column:
            macros.lines += ["", f"/* {c_string(column['name'])}: its own numbers. */"]
            for number in column["numbers"]:
                text = repr(number).removesuffix(".0")
                macros.define(
                    [column["name"], text.replace("-", "minus ")], f"({text})"
                )


def _add_outputs(macros: _Macros, model: WholeModel) -> None:
    meanings = {
        "classes": "The place of each class's probability in the output.",
        "yes_no_targets": "The place of each target's probability of yes.",
        "choices": "The place of each choice's logit in the output.",
        "targets": "The place of each target's value in the output.",
    }
    for key, meaning in meanings.items():
        if key in model.description:
            names = model.description[key]
            macros.comment(meaning)
            for place, name in enumerate(names):
                macros.define(["OUT", name], place, c_string(name))
            listed = ", \\\n    ".join(map(c_string, names))
            macros.define(["OUTPUT", "NAMES"], f"{{ \\\n    {listed}}}")


def _label_function(model: WholeModel, name: str) -> str:
    """What turns a classifier's output into a label, or into yes or no."""
    if not model.gives_probabilities:
        return ""
    (outputs,) = model.network.output_shape
    factors = [
        math.exp(each) for each in model.description.get("offsets", [0] * outputs)
    ]
    if model.gives_probabilities == "sigmoid":
        thresholds = ", ".join(f"{1 / (1 + factor):.7e}f" for factor in factors)
        return _ANSWER.format(name=name, thresholds=thresholds)
    listed = ", ".join(f"{factor:.7e}f" for factor in factors)
    return _LABEL.format(name=name, upper=name.upper(), factors=listed)


def c_header(model: WholeModel, name: str, cost: DeviceCost) -> str:
    """The text of `NAME.h`."""
    network = model.network
    description = model.description
    upper = name.upper()
    macros = _Macros(upper)
    macros.define(["INPUTS"], sum(each.width for each in network.inputs))
    macros.define(["OUTPUTS"], network.types[network.ops[-1].name].size)
    for key, number in {"FLASH_BYTES": cost.flash, "RAM_BYTES": cost.ram}.items():
        macros.define([key], number)
    macros.define(["MACS"], cost.macs)
    if len(network.input_shape) > 1:
        axes = ["CHANNELS", "HEIGHT", "WIDTH"]
        if len(network.input_shape) == 2:
            axes = ["CHANNELS", "LENGTH"]
        macros.comment("The input holds raw readings, one whole channel after another.")
        for axis, length in zip(axes, network.input_shape, strict=True):
            macros.define([axis], length)
    if description.get("sample_rate"):
        macros.comment("The samples of sound lie between -1 and 1.")
        macros.define(["SAMPLE_RATE"], description["sample_rate"])
    _add_outputs(macros, model)
    if "columns" in description:
        _add_columns(macros, description["columns"])
    return _TEMPLATE.format(
        name=name,
        upper=upper,
        macros="\n".join(macros.lines),
        label=_label_function(model, name),
        **cost._asdict(),
    )
