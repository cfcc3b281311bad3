"""The measurement files that an export should answer, found by trying what a file may leave out."""

import collections
import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from export.description import Description, Form, fingerprint, normalised
from export.wire import Arrays
from ldamp_tf.core.errors import InputError
from ldamp_tf.files import measurements
from ldamp_tf.operators import Operator, stored
from ldamp_tf.operators.complex_images import declared
from ldamp_tf.operators.hadamard import next_power


class Variant(NamedTuple):
    """The arrays of a file, their operator, and the names that it looked for in vain."""

    fields: Arrays
    operator: Operator
    absent: list[str]

    def is_like(self, other: Variant) -> bool:
        """Whether one graph serves both, given their arrays."""
        first, second = ((stored.structure(v.operator), v.operator.detector) for v in (self, other))
        return first == second and self.operator.arrays.keys() == other.operator.arrays.keys()

    def form(self, signature: str, any_size: bool) -> Form:
        fields, operator = normalised({**self.fields, "y": np.empty(0)}), self.operator
        del fields["y"]
        sent = {k: (v.dtype.str, v.ndim) for k, v in fields.items() if any_size and is_sent(k, v)}
        fixed = {k: (v.dtype.str, fingerprint(v)) for k, v in fields.items() if k not in sent}
        y_shape = [-1 if any_size else int(size) for size in operator.y_shape]
        layout = {
            name: getattr(operator.layout, name) for name in ("colours", "is_complex", "stack")
        }
        has_sets = operator.has_coils and bool(operator.layout.stack)
        return Form(
            signature, fixed, sent, self.absent, y_shape, operator.is_complex, layout, has_sets
        )


def is_sent(name: str, array: np.ndarray) -> bool:
    """Single values are settings, which shape the graph."""
    return array.ndim > 0 and name != "channels"


def is_storable(operator: Operator) -> bool:
    return operator.grey.kind is not None and not operator.holds_code


def fields_for(operator: Operator, description: Description | None) -> Arrays:
    """What a client shows of its operator. One that holds code is made dense only if it must be."""
    if not isinstance(operator, Operator):
        raise InputError(f"`operator` is a {type(operator).__name__}, not one of ldamp_tf's")
    is_checked = not description or "operator" in description.forms[0].fixed
    if is_checked and operator.grey.kind:
        return measurements.fields_of(operator)
    return _shape_alone(operator)


def same_as(operator: Operator) -> list[Variant]:
    """The ways to store this very operator. If it holds code, only its shape can be checked."""
    if not is_storable(operator):
        return [Variant(_shape_alone(operator), operator, [])]
    # Readings that might show a complex image get what was exported.
    first, *others = (
        v._replace(operator=declared(v.operator, not operator.layout.is_complex))
        if v.operator.may_be_complex
        else v
        for v in same_kind_as(operator)
    )
    return [first, *(v for v in others if stored.are_equal(first.operator, v.operator))]


def same_kind_as(operator: Operator) -> list[Variant]:
    """This operator, and then with each choice of its optional arrays, and real or complex."""
    first = _variant(measurements.fields_of(operator))
    choices = {
        name: [first.fields.get(name), *others]
        for name in [*first.fields, *first.absent]
        if (others := [v for v in _alternatives(name, first) if [*_tried(first, {name: v})]])
    }
    changes = (
        dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())
    )
    variants = [v for change in itertools.islice(changes, 1, None) for v in _tried(first, change)]
    return [first, *(v for v in variants if v.operator.detector == first.operator.detector)]


def _shape_alone(operator: Operator) -> Arrays:
    return {"shape": np.array(stored.stored_shape(operator))}


def _alternatives(name: str, first: Variant) -> list[np.ndarray | None]:
    own = first.fields.get(name)
    if name == "real":
        values = [None, np.array(True), np.array(False)]
        return [value for value in values if not np.array_equal(value, own)]  # type: ignore[arg-type]
    if name == "permutation" and own is None:
        size = np.prod([*map(next_power, first.operator.image_shape[:2])])
        return [np.random.default_rng(0).permutation(size).astype(np.int32)]
    return [] if own is None or name in ("operator", "shape", "bands", "film") else [None]


def _tried(first: Variant, change: dict[str, np.ndarray | None]) -> Iterator[Variant]:
    with contextlib.suppress(InputError):
        yield _variant({k: v for k, v in {**first.fields, **change}.items() if v is not None})


def _variant(fields: Arrays) -> Variant:
    watched = _Watched(fields)
    return Variant(fields, measurements.operator_of(watched), sorted(watched.asked - fields.keys()))


class _Watched(collections.UserDict[str, Any]):
    def __init__(self, fields: Arrays) -> None:
        self.asked: set[str] = set()
        super().__init__(fields)

    def __contains__(self, name: object) -> bool:
        self.asked.add(str(name))
        return super().__contains__(name)
