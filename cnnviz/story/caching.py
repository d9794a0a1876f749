"""Caching results without keeping a large pass alive for their sake."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

Function = TypeVar("Function", bound=Callable[..., Any])


def cached_while_alive(function: Function) -> Function:
    """Its results go when its first argument does. lru_cache would hold on to that argument."""
    known: WeakKeyDictionary[object, dict[Hashable, Any]] = WeakKeyDictionary()

    @wraps(function)
    def cached(first: object, *others: Hashable) -> Any:
        results = known.setdefault(first, {})
        if others not in results:
            results[others] = function(first, *others)
        return results[others]

    return cast(Function, cached)
