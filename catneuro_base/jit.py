"""Numba compilation that releases the GIL and whose cache cannot go stale.

Numba's own cache watches only the file that defines a function. An upgrade that changed
a callee or a constant in another file would leave the old machine code in use, so here
the cache key also covers every project file that the function's file imports.
"""

import functools
import hashlib
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba.core import config
from numba.core.caching import FunctionCache, NullCache

from catneuro_base.callees import Dispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba compiles a function anew for each integer type and each literal that it is
# called with. This gives one type.
int64 = cast(Callable[[Any], int], np.int64)

_OPTIONS: dict[str, Any] = {
    "nopython": True,
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "forceinline": False,  # or it would be inherited from an inlined caller
}
_NO_CACHE = (
    "No folder can keep compiled code, so every start compiles anew. Name one in"
    " NUMBA_CACHE_DIR."
)
_PROJECT_IMPORT = re.compile(
    r"^from ((?:catneuro|fightingice_bridge|policy)[\w.]*) import", re.MULTILINE
)


@functools.cache
def _source_digest(module: str) -> str:
    """Hash a module's source together with that of the project modules it imports."""
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = [_source_digest(name) for name in _PROJECT_IMPORT.findall(source)]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()


class _ImportAwareCache(FunctionCache):
    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (
            *super()._index_key(sig, codegen),
            _source_digest(self._py_func.__module__),
        )

    def is_current(self) -> bool:
        """Whether it holds any code that was compiled from the present source."""
        digest = _source_digest(self._py_func.__module__)
        return any(key[-1] == digest for key in self._cache_file._load_index())

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next start's time
            super().save_overload(sig, data)


def _cache_for(function: Callable[..., Any]) -> FunctionCache | NullCache:
    """Make a function's disk cache, or warn if no folder can hold one.

    Numba takes the first writable of NUMBA_CACHE_DIR, the source's folder and the
    user's cache folder.
    """
    try:
        return _ImportAwareCache(function)
    except RuntimeError:
        warnings.warn(_NO_CACHE, stacklevel=1)
        return NullCache()


def awaits_caching(function: Callable[..., Any]) -> bool:
    """Whether a compiled function has a cache on disk, but is not yet in it."""
    cache = getattr(function, "_cache", None)
    return isinstance(cache, _ImportAwareCache) and not cache.is_current()


def compiler(**options: Any) -> Callable[[Function], Function]:
    """A decorator like `compiled`, with further options for `numba.njit`."""

    def decorate(function: Function) -> Function:
        if config.DISABLE_JIT:  # type: ignore[attr-defined]
            return function
        dispatcher: Any = Dispatcher(function, targetoptions=_OPTIONS | options)
        dispatcher._cache = _cache_for(function)
        return cast(Function, dispatcher)

    return decorate


def compiled(function: Function) -> Function:
    """Compile on first use and keep the result on disk.

    Import callees as `from package.module import name`.
    """
    return compiler()(function)


# For small functions on hot paths that allocate nothing: merged into their callers,
# with no reference counting.
inlined = compiler(forceinline=True, _nrt=False)
