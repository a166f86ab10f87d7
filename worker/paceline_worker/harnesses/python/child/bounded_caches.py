"""Keeps caches that declare a bound from looking like a leak, even those that would take too long to fill."""

from __future__ import annotations

import functools
import gc
from collections import deque
from typing import Any

_LRU_CACHE = type(functools.lru_cache(maxsize=1)(int))


class BoundedCaches:
    """Deques with a `maxlen`, and `lru_cache`s with a `maxsize`."""

    def __init__(self) -> None:
        self._seen: list[tuple[Any, object]] = []
        self._held: dict[int, tuple[Any, list[object]]] = {}  # By `id`, each with the entries that it is to have.

    def look(self) -> None:
        # `isinstance` would ask each object for its class, which a proxy may answer with any code.
        found = [one for one in gc.get_objects() if issubclass(type(one), (deque, _LRU_CACHE))]
        self._seen = [(one, _state(one)) for one in found if _bound(one) and id(one) not in self._held]

    def hold_those_in_use(self) -> bool:
        """Tells whether any has taken entries since `look`."""
        used = [one for one, state in self._seen if _state(one) != state]
        self._held.update({id(one): (one, list(one) if isinstance(one, deque) else []) for one in used})
        return bool(used)

    def put_back(self) -> None:
        """Drop what those that are held have taken since."""
        for cache, entries in self._held.values():
            if isinstance(cache, deque):
                deque.clear(cache)
                deque.extend(cache, entries)
            else:
                cache.cache_clear()


def _bound(cache: Any) -> int | None:
    return cache.maxlen if isinstance(cache, deque) else cache.cache_info().maxsize


def _state(cache: Any) -> object:
    return hash(tuple(map(id, deque.__iter__(cache)))) if isinstance(cache, deque) else cache.cache_info().misses
