"""Keeping the few latest of something that is slow to make."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable


class Latest[T]:
    """Unlike `functools.lru_cache`, it makes each value once, and from more than its key."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.RLock()
        self._values: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._values:
                self._values[key] = make()
                if len(self._values) > self._size:
                    self._values.popitem(last=False)
            self._values.move_to_end(key)
            return self._values[key]

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values
