"""Every class of operator, by the names that files, exports and simulations know it under.

`class New(Operator, kind="new")`, with `from_stored`, can be stored and exported for any size.
With `simulated_as` and a class method `random` it can be simulated, and with `stackable`, the
names of its arrays, each colour can have its own.
"""

from typing import Any

CLASSES: dict[str, Any] = {}
KINDS: dict[str, Any] = {}
SIMULATED: dict[str, Any] = {}


def register(cls: Any) -> None:
    CLASSES[name_of(cls)] = cls
    if isinstance(cls.kind, str):
        KINDS.setdefault(cls.kind, cls)
    if name := vars(cls).get("simulated_as"):
        SIMULATED.setdefault(name, cls)


def name_of(cls: type) -> str:
    """A user's class never stands in for a built-in one of the same name."""
    return cls.__name__ if cls.__module__.startswith("ldamp_tf.") else f"user>{cls.__name__}"
