"""A property that is worked out once for each immutable object."""

import weakref
from collections.abc import Callable
from typing import Any


class Derived[Value]:
    """Unlike `functools.cached_property` it leaves the object as it is, so no copy or pickle of
    the object depends on what has been asked of it."""

    def __init__(self, work: Callable[[Any], Value]) -> None:
        self.work, self.__doc__ = work, work.__doc__
        self.values: dict[int, tuple[Value, weakref.ref[Any]]] = {}

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        key, values = id(instance), self.values
        if key not in values:
            values[key] = self.work(instance), weakref.ref(instance, lambda _: values.pop(key))
        return values[key][0]
