"""Naming what keeps an object alive, even where that is C++, which the collector cannot see."""

import gc
import sys
from collections import Counter, deque
from types import FunctionType, MethodType, ModuleType

import numpy as np


def holders_of(is_wanted, most=3):
    """The shortest chains of references that lead to such an object from where one can start: a
    module, or an object whose reference count is more than Python's own objects account for."""
    gc.collect()
    assert not gc.get_freeze_count(), "frozen objects are never collected, and cannot be searched"
    things = gc.get_objects()
    places = {id(thing): place for place, thing in enumerate(things)}
    referrers, seen = [[] for _ in things], Counter()
    for place in range(len(things)):
        for held in map(places.get, map(id, gc.get_referents(things[place]))):
            if held is not None:
                referrers[held].append(place)
                seen[held] += 1
    leads_to = {place: None for place in range(len(things)) if is_wanted(things[place])}
    waiting, chains = deque(leads_to), []
    while waiting and len(chains) < most:
        place = waiting.popleft()
        # Two references are this search's own: the list's, and the argument's.
        unseen = sys.getrefcount(things[place]) - seen[place] - 2
        if unseen or isinstance(things[place], ModuleType):
            chain, link = [], place
            while link is not None:
                chain.append(_name(things[link], things[leads_to[link] or link]))
                link = leads_to[link]
            chains.append(f"{unseen} from outside Python → " + " → ".join(chain))
        else:
            new = [each for each in referrers[place] if each not in leads_to]
            leads_to |= dict.fromkeys(new, place)
            waiting.extend(new)
    return chains


def largest_arrays(most=3):
    """The megabytes of arrays in each of the objects that hold most, and what keeps those."""
    gc.unfreeze()
    sizes = Counter({id(thing): _bytes_in(thing) for thing in gc.get_objects()})
    for place, size in sizes.most_common(most):
        yield size >> 20, *holders_of(lambda thing, place=place: id(thing) == place, most=1)


def _bytes_in(thing):
    """The collector does not list arrays, nor the tuples and dicts that hold nothing else."""
    if type(thing) is np.ndarray:
        return thing.nbytes
    return sum(_bytes_in(held) for held in gc.get_referents(thing) if not gc.is_tracked(held))


def _name(thing, held):
    if isinstance(thing, FunctionType | MethodType):
        return f"{thing.__module__}.{thing.__qualname__}"
    if isinstance(thing, ModuleType):
        return thing.__name__
    if isinstance(thing, dict):
        return next((f"[{key!r:.40}]" for key, value in thing.items() if value is held), "dict")
    return type(thing).__name__
