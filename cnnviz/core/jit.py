"""How the plain kernels are compiled: the loops that run a trace, and that learners read.

They fill arrays that the caller made, and check no bounds: layers validate shapes first.
Totals are kept in float64, so a recorded number is its exact sum, rounded once.
"""

import atexit
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from cnnviz.core.arrays import Array, frozen

Function = TypeVar("Function", bound=Callable[..., Any])


# Set while kernels are being compiled in the background.
compiling = threading.Event()
_does_without = ContextVar("does without the compiler", default=False)
_stand_ins: dict[Callable[..., Any], Callable[..., Any]] = {}


def compiler(signature: Any = None, **options: Any) -> Callable[[Function], Function]:
    """A decorator that compiles on first call, frees the GIL, and caches the machine code.

    With a signature it compiles at once, to a C function that has an `address`.
    """
    import numba  # Slow to import, so it waits until a kernel is needed.

    options |= {"cache": True, "error_model": "numpy"}
    from_python: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True}
    jit = numba.cfunc(signature, **options) if signature else numba.njit(**options, **from_python)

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
            return _stand_ins.get(run, function)(*arguments)
        compiled = compiled or compiler()(function)
        return compiled(*arguments)

    return cast(Function, run)


def stands_in_for(slow: Callable[..., Any]) -> Callable[[Function], Function]:
    """A decorator for what runs, in place of plain Python, while this kernel is not compiled.

    One for a function that `each_cell` applies takes the whole array.
    """

    def register(function: Function) -> Function:
        _stand_ins[slow] = function
        return function

    return register


_loops: dict[Callable[..., float], Any] = {}


def each_cell(function: Callable[..., float], cells: Array, *settings: float) -> Array:
    """Apply a function of one number to every cell, in a compiled loop and in float64."""
    if impatient() and not (function in _loops and _loops[function].signatures):
        if function in _stand_ins:
            return cast(Array, _stand_ins[function](cells, *settings))
        with suppress(OverflowError):  # Python's exp raises where the compiled one gives inf.
            results = [function(cell, *settings) for cell in cells.ravel().tolist()]
            return np.array(results, cells.dtype).reshape(cells.shape)
    if function not in _loops:
        _loops[function] = _loop_over(function)
    result = np.empty(cells.shape, cells.dtype)
    _loops[function](frozen(cells.ravel()), settings, result.ravel())
    return result


def _loop_over(function: Callable[..., float]) -> Callable[..., str]:
    from numba.extending import register_jitable

    register_jitable(error_model="numpy")(function)
    # Numba's cache notices a change to what the loop closes over, but not to another file.
    version = repr(
        (function.__code__.co_code, function.__code__.co_consts, function.__code__.co_names)
    )

    def loop(cells: Array, settings: tuple[float, ...], result: Array) -> str:
        for cell in range(len(cells)):
            result[cell] = function(1.0 * cells[cell], *settings)
        return version

    loop.__qualname__ = f"each_cell_{function.__name__}"
    return compiler()(loop)


@contextmanager
def without_compiler() -> Iterator[None]:
    """For work so small that plain Python is done with it before Numba could be imported."""
    token = _does_without.set(True)
    try:
        yield
    finally:
        _does_without.reset(token)


def impatient() -> bool:
    """Whether a kernel that is not ready runs as Python. The main thread waits for no other."""
    is_main = threading.current_thread() is threading.main_thread()
    return _does_without.get() or (compiling.is_set() and is_main)
