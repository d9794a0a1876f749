"""Exports paint on workers, and Qt's fonts and renderers must not be shared between threads."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Made = TypeVar("Made")


def cached_per_thread(make: Callable[Arguments, Made]) -> Callable[Arguments, Made]:
    own = threading.local()

    @wraps(make)
    def cached(*arguments: Arguments.args, **named: Arguments.kwargs) -> Made:
        if not hasattr(own, "make"):
            own.make = lru_cache(maxsize=128)(make)
        made: Made = own.make(*arguments, **named)
        return made

    return cached
