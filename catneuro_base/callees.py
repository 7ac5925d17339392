"""Compiles a function that other compiled functions call, without making machine code.

Numba treats every function as if Python might call it: it adds a wrapper, optimises it
with all its callees, and makes machine code, only to do all that again for each caller.
Here a callee stays LLVM code, which is optimised as a part of each function that Python
does call.

This file and `jit.py` lean on Numba's internals, so `pyproject.toml` caps its version.
"""

import gc
from typing import Any

from numba.core import compiler, types, typing
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher


class _LinkedLibrary(JITCodeLibrary):
    """LLVM code that is only ever linked into that of its callers."""

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _general(kind: Any) -> Any:
    """One type for all signed integers, so that each does not compile a version."""
    if isinstance(kind, types.IntegerLiteral) or kind in types.signed_domain:
        return types.int64
    if isinstance(kind, types.BooleanLiteral):
        return types.boolean
    return kind


class Dispatcher(CPUDispatcher):
    """A Numba function, with separate versions for calls from compiled code."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._callees: dict[tuple[Any, ...], Any] = {}

    def compile(self, sig: Any) -> Any:
        """Collecting the compiler's garbage as it goes would take a tenth longer."""
        with global_compiler_lock:
            was_collecting = gc.isenabled()
            gc.disable()
            try:
                return super().compile(sig)
            finally:
                if was_collecting:
                    gc.enable()

    def _compile_callee(self, argument_types: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
        flags.no_cpython_wrapper = True
        flags.no_compile = True
        target: Any = self.targetctx
        library = _LinkedLibrary(target.codegen(), self.py_func.__qualname__)
        result = compiler.compile_extra(
            self.typingctx,
            target,
            self.py_func,
            argument_types,
            return_type=None,
            flags=flags,
            locals={},
            library=library,
        )
        target.insert_user_function(result.fndesc, result.fndesc, [library])
        return result

    def get_call_template(self, args: Any, kws: Any) -> tuple[Any, ...]:
        """Numba asks this when it meets a call in a function that it is compiling."""
        parameters, given = self.fold_argument_types(args, kws)
        general = tuple(map(_general, given))
        if general not in self._callees:
            self._callees[general] = self._compile_callee(general)
        name = self.py_func.__name__
        signature = self._callees[general].signature
        template = typing.make_concrete_template(name, name, [signature])
        return template, parameters, given, {}

    def get_overload(self, sig: Any) -> Any:
        """The key under which that call's code was registered."""
        return self._callees[sig].fndesc
