"""What a server computes: the functions behind its signatures, each with a test request."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from export import forms, wire
from export.chunks import Tensors, in_chunks
from export.description import Description, normalised
from export.wire import Arrays
from ldamp_tf.core.errors import InputError
from ldamp_tf.denoisers import using_precision
from ldamp_tf.diagnostics.evidence import examined
from ldamp_tf.diagnostics.verdict import Evidence
from ldamp_tf.files import collections
from ldamp_tf.inference import compiled
from ldamp_tf.inference.attempts import Solver
from ldamp_tf.inference.bound import Recovery
from ldamp_tf.inference.pipeline import restore
from ldamp_tf.linalg.batches import per_image
from ldamp_tf.operators import Operator, checks, pairs, simulate, stored
from ldamp_tf.operators.base import shape_of

TEST_BATCH = 2
OUTPUTS = {"image": tf.float32, "valid": tf.bool}
EVIDENCE = Evidence(tf.float32, tf.float32, tf.float32, tf.int32, tf.bool, tf.int32)

type Solving = Callable[[Operator], Solver]


@dataclasses.dataclass(frozen=True)
class Answering:
    """How a solver answers rows: with the picture alone, or with the evidence for a `verdict`."""

    precision: str = "float32"
    verdict: bool = True

    def at_once(self, solver: Solver, y: tf.Tensor) -> Tensors:
        with using_precision(solver.network, self.precision):
            restored, evidence = examined(solver, y) if self.verdict else (restore(solver, y), None)
        answer = {name: getattr(restored, name) for name in OUTPUTS}
        if evidence is None:
            return answer
        deviation = tf.where(per_image(restored.valid), evidence.deviation, np.nan)
        return answer | _named(evidence._replace(deviation=deviation))

    def __call__(self, solver: Solver, y: tf.Tensor) -> Tensors:
        most = tf.maximum(compiled.CHUNK_PIXELS // (solver.operator.pixels * solver.colours), 1)
        dtypes = OUTPUTS | (_named(EVIDENCE) if self.verdict else {})
        return in_chunks(functools.partial(self.at_once, solver), y, most, dtypes)

    def mismatch(self, solver: Solver, y: np.ndarray, answer: Tensors) -> float:
        with using_precision(solver.network, self.precision):
            expected = restore(solver, tf.constant(y)).image
        return float(np.abs(answer["image"] - expected).max() / np.ptp(expected))


@dataclasses.dataclass(frozen=True)
class Signature:
    """`mismatch` is how far an answer to `request` lies from the library's, relative to it."""

    function: Callable[..., Tensors]
    specs: Sequence[tf.TensorSpec]
    request: Arrays
    mismatch: Callable[[Tensors], float]
    name: str = wire.DEFAULT


@dataclasses.dataclass(frozen=True)
class Servable:
    signatures: Sequence[Signature]  # The default comes first.
    most_batch: int | None  # None where requests cannot share a batch.
    description: Description | None = None
    alias: str | None = None  # A second name for the default, which clients of 0.3.0 look for.


def built_in(solving: Solving, operator: Operator, answer: Answering) -> Servable:
    """y → image, with the operator among the model's weights."""
    solver = solving(operator)
    model = Recovery(solver)
    spec = tf.TensorSpec(model.y_shape, name="y")

    def serve(y: tf.Tensor) -> Tensors:
        return answer(model.solver, tf.ensure_shape(y, spec.shape, name="shape_of_y"))

    y = _test_measurements(operator)
    return Servable(
        [Signature(serve, [spec], {"y": y}, functools.partial(answer.mismatch, solver, y))],
        wire.MOST_IMAGES,
        Description([variant.form(wire.DEFAULT, False) for variant in forms.same_as(operator)]),
        wire.ALIAS_PREFIX + stored.digest(operator) if forms.is_storable(operator) else None,
    )


def any_size(solving: Solving, operator: Operator, answer: Answering) -> Servable:
    """(y, an operator's arrays) → image, for all operators of the same kind as this one.

    A signature's inputs and channels are fixed, so each choice of those has its own.
    """
    if not forms.is_storable(operator):
        raise InputError("a server cannot rebuild an operator of your own; export it built in")
    served: list[tuple[forms.Variant, Signature]] = []
    described = []
    for variant in forms.same_kind_as(operator):
        inputs = {"y", *variant.form("", True).sent}
        known = (own for v, own in served if variant.is_like(v) and own.request.keys() == inputs)
        if not (signature := next(known, None)):
            name = _name_of(variant, served[0][0]) if served else wire.DEFAULT
            signature = _for_any_size(solving(variant.operator), variant, answer, name)
            served.append((variant, signature))
        described.append(variant.form(signature.name, True))
    return Servable([signature for _, signature in served], None, Description(described))


def _name_of(variant: forms.Variant, default: forms.Variant) -> str:
    """Such as `complex` or `with_permutation`."""
    is_complex, words = variant.operator.layout.is_complex, []
    if is_complex != default.operator.layout.is_complex:
        words.append("complex" if is_complex else "real")
    for name in sorted((variant.fields.keys() ^ default.fields.keys()) - {"real"}):
        words.append(f"{'with' if name in variant.fields else 'without'}_{name}")
    return "_".join(words)


def _for_any_size(
    solver: Solver, variant: forms.Variant, answer: Answering, name: str
) -> Signature:
    y, kind = _test_measurements(variant.operator), str(variant.fields["operator"])
    fields = normalised({**variant.fields, "y": y})
    arrays = variant.form(name, True).operator_inputs(fields)
    specs = [tf.TensorSpec([None, None, *y.shape[2:]], name="y")]
    for key, array in arrays.items():
        # A last axis of two is a pair or a place. A block's side shapes the graph.
        is_pair = array.shape[-1] == 2 and (array.ndim > 1 or key == "shape")
        is_fixed = is_pair or (kind, key) == ("block", "matrix")
        shape = [None] * (array.ndim - 1) + [array.shape[-1] if is_fixed else None]
        specs.append(tf.TensorSpec(shape, array.dtype, key))

    def solver_of(operator: Operator) -> Solver:
        # A request's operator is taken as it comes, with none of the library's conditioning.
        own = Solver.of(solver.network, operator, solver.likelihood)
        return copy.replace(solver, operator=own.operator)

    def serve(*inputs: tf.Tensor) -> Tensors:
        named = {
            spec.name: tf.ensure_shape(value, spec.shape, name=f"shape_of_{spec.name}")
            for spec, value in zip(specs, inputs, strict=True)
        }
        y, shape = named.pop("y"), tf.unstack(named.pop("shape"))
        named = {k: pairs.join(v) if np.iscomplexobj(fields[k]) else v for k, v in named.items()}
        own = stored.build(kind, (*shape, *fields["channels"].tolist()), {**fields, **named})
        found, message = shape_of(y)[1], "y has {} values in a row, but the operator gives {}"
        fits = checks.require(tf.equal(found, own.samples), message, found, own.samples)
        with tf.control_dependencies(fits):
            y = tf.identity(y)
        return answer(solver_of(own), y)

    mismatch = functools.partial(answer.mismatch, solver_of(variant.operator), y)
    return Signature(serve, specs, {"y": y, **arrays}, mismatch, name)


def _named(evidence: Evidence) -> dict[str, Any]:
    return dict(zip(wire.EVIDENCE, evidence, strict=True))


def _test_measurements(operator: Operator) -> np.ndarray:
    layout = operator.layout
    side = max(layout.height, layout.width)
    photographs = [*collections.read_pictures(collections.name_pictures(), side).values()]
    planes = np.stack(photographs[:TEST_BATCH])[:, : layout.height, : layout.width, None]
    images = layout.to_images(planes * np.linspace(1, 0.5, layout.channels))
    return wire.measurements(np.stack([simulate(operator, image) for image in images]), operator)[0]
