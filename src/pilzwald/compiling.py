"""How kernels are compiled and cached, and the machine instruction that numba does not offer.

`numba.njit(cache=True)` would do, but for three things. Its cache goes stale when a callee or a constant in another
file changes. It fails when the cache cannot be written or read. And it compiles a callee again for each constant
that is passed to it.
"""

import hashlib
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from numbers import Number
from pickle import UnpicklingError
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import intrinsic, overload

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, fastmath: set[str] | bool = False) -> Function:
    """Compile on first use, to run without the GIL."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}

    @cache
    def compiled(cached: bool) -> Any:
        # Only now is the kernel's module complete, so that it can be fingerprinted.
        return _dispatcher(function, options) if cached else numba.njit(function, **options)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        # A kernel touches no file, so these errors come from the cache, before the kernel has run.
        try:
            return compiled(True)(*arguments, **keywords)
        except (EOFError, UnpicklingError):  # A file was cut short, as by a power cut.
            with suppress(OSError):
                _dispatcher(function, options).recompile()  # That empties the cache.
        except OSError:  # A full disk is no reason to lose the user's work.
            pass
        with suppress(OSError, EOFError, UnpicklingError):
            return compiled(True)(*arguments, **keywords)
        return compiled(False)(*arguments, **keywords)

    overload(call, jit_options=options, strict=False)(lambda *_, **__: function)  # For calls from other kernels.
    vars(function)["is_kernel"] = vars(call)["is_kernel"] = True
    return cast(Function, call)


def summing_kernel(function: Function) -> Function:
    """A kernel whose float sums may be reordered, and so use vector instructions. NaN stays NaN."""
    return kernel(function, fastmath={"reassoc", "nsz"})


def _dispatcher(function: Any, options: dict[str, Any]) -> Any:
    """numba caches a function under its name, so a name with the fingerprint in it never finds stale code."""
    named = wraps(function)(FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__))
    named.__qualname__ += f"_{_fingerprint(function.__module__)}"
    try:
        return numba.njit(named, cache=True, **options)
    except RuntimeError:
        _Announcer.when = "in every run, as no folder can keep the result. Set NUMBA_CACHE_DIR to a writable one"
        return numba.njit(named, **options)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow."""

    when = "only on first use"
    said = False

    def on_start(self, compiling: Any) -> None:
        if not self.said and hasattr(compiling.data["dispatcher"].py_func, "is_kernel"):
            self.said = True
            logging.getLogger("pilzwald").warning("Compiling for this machine. That takes some seconds, %s.", self.when)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


@cache
def _fingerprint(module_name: str) -> str:
    """Of all that a module's kernels can hold: its text, its constants, and the kernels and tuples that it imports."""
    module = sys.modules[module_name]
    parts = [module.__loader__.get_data(module.__file__), numba.config.BOUNDSCHECK]  # type: ignore[union-attr]
    for value in list(vars(module).values()):
        if isinstance(value, Number):
            parts.append(value)
        elif isinstance(value, type) and issubclass(value, tuple):
            parts.append(getattr(value, "_fields", None))
        elif isinstance(value, FunctionType) and hasattr(value, "is_kernel") and value.__module__ != module_name:
            parts.append(_fingerprint(value.__module__))
    if module_name != __name__:
        parts.append(_fingerprint(__name__))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _popcount(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


popcount: Callable[[Any], int] = intrinsic(_popcount)
