"""How kernels are compiled, and the machine instruction that numba does not offer."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in every process.
        compiled.enable_caching()
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, to run without the GIL."""
    return _compile(function)


def summing_kernel(function: Function) -> Function:
    """A kernel whose float sums may be reordered, and so use vector instructions. NaN stays NaN."""
    return _compile(function, fastmath={"reassoc", "nsz"})


def _popcount(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


popcount: Callable[[Any], int] = intrinsic(_popcount)
