"""Operators from what files, saved models and requests hold."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.core.layout import Layout, Size
from ldamp_tf.operators import checks, complex_images, joint, registry
from ldamp_tf.operators.base import Operator
from ldamp_tf.operators.stacks import Colour, PerChannel


def build(kind: str, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Operator:
    """The inverse of `Operator.stored_arrays`, for an image of (H, W) or (H, W, C)."""
    if kind not in registry.KINDS:
        raise InputError(f"the operator is {kind!r}; expected one of {', '.join(registry.KINDS)}")
    if "bands" in arrays or "film" in arrays:
        return joint.from_stored(lambda own: build(kind, shape[:2], own), arrays)
    cls = registry.KINDS[kind]
    own = {name: arrays[name] for name in getattr(cls, "stackable", ()) if name in arrays}
    if any(len(array.shape) == 3 for array in own.values()):
        three = [tf.reduce_any(tf.shape(array)[:1] == 3) for array in own.values()]
        checks.require(tf.reduce_all(three), "an operator's arrays may be stacked only three deep")
        return PerChannel(
            [build(kind, shape[:2], {k: v[i] for k, v in own.items()}) for i in range(3)]
        )
    try:
        operator = cls.from_stored(shape, arrays)
    except KeyError as name:
        raise InputError(f"there is no array {name}, which a {kind} operator needs") from None
    if operator.may_be_complex and "real" in arrays:
        operator = complex_images.declared(operator, bool(np.all(arrays["real"])))
    given, found = tf.stack(shape[:2]), tf.stack(operator.image_shape[:2])
    checks.require(
        tf.reduce_all(given == found), "shape is {}, but the operator's is {}", given, found
    )
    return Colour(operator) if Layout.of(shape).colours > operator.layout.colours else operator


def stored_shape(operator: Operator) -> tuple[Size, ...]:
    return operator.image_shape[: 3 if operator.layout.colours > 1 else 2]


def rebuild(operator: Operator, arrays: Mapping[str, Any]) -> Operator:
    """One of the same kind and shape, from other `stored_arrays`."""
    return build(
        str(operator.grey.kind), stored_shape(operator), {**arrays, **joint.marks(operator)}
    )


def structure(operator: Operator) -> dict[str, Any]:
    """All but the arrays, as plain data."""
    return {
        "class": registry.name_of(type(operator)),
        "layout": dataclasses.asdict(operator.layout),
        "y_shape": operator.y_shape,
        "is_complex": operator.is_complex,
        "parts": [*map(structure, operator.parts)],
    }


def from_structure(plan: Mapping[str, Any]) -> Operator:
    """The inverse of `structure`: an operator that waits for `with_arrays`."""
    cls = registry.CLASSES.get(plan["class"]) or registry.CLASSES.get(f"user>{plan['class']}")
    if cls is None:
        raise InputError(f"the operator's class {plan['class']} is unknown here; import it first")
    layout = Layout(**{**plan["layout"], "stack": tuple(plan["layout"]["stack"])})
    parts = [*map(from_structure, plan["parts"])]
    return cls.assemble(layout, plan["y_shape"], {}, plan["is_complex"], parts)


def digest(operator: Operator) -> str:
    """A short name that is the same for the same operator, wherever it was loaded."""
    grey = operator.grey
    state = hashlib.sha256(f"{grey.kind} {operator.image_shape}".encode())
    for _, array in sorted(grey.stored_arrays().items()):
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()[:16]


def are_equal(one: Operator, other: Operator) -> bool:
    if (structure(one), one.detector) != (structure(other), other.detector):
        return False
    return one.arrays.keys() == other.arrays.keys() and all(
        np.array_equal(array, other.arrays[name]) for name, array in one.arrays.items()
    )
