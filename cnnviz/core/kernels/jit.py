"""How kernels are compiled."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiler(**options: Any) -> Callable[[Function], Function]:
    """A decorator that compiles on first call, frees the GIL, and caches the machine code."""
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", **options)

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, jit(function))
        except RuntimeError:
            # Neither the install nor the home folder can be written to.
            folder = tempfile.mkdtemp(prefix="cnnviz-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            vars(numba.config)["CACHE_DIR"] = folder
            return cast(Function, jit(function))

    return decorate


def kernel(function: Function) -> Function:
    """Compile a plain kernel, with the arithmetic done in the order written."""
    return compiler()(function)
