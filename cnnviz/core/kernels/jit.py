"""How kernels are compiled."""

import atexit
import shutil
import tempfile
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


# Set while kernels are being compiled in the background.
compiling = threading.Event()


def compiler(**options: Any) -> Callable[[Function], Function]:
    """A decorator that compiles on first call, frees the GIL, and caches the machine code."""
    import numba  # Slow to import, so it waits until a kernel is needed.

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
    compiled: Any = None

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal compiled
        if impatient() and not (compiled and compiled.signatures):
            return function(*arguments)
        compiled = compiled or compiler()(function)
        return compiled(*arguments)

    return cast(Function, run)


def impatient() -> bool:
    """While another thread compiles, the main one runs kernels as Python and does not wait."""
    return compiling.is_set() and threading.current_thread() is threading.main_thread()
