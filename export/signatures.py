"""What a server computes: the functions behind `serving_default`, each with a test request."""

import copy
import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from export import wire
from ldamp_tf.core.errors import InputError
from ldamp_tf.denoisers import using_precision
from ldamp_tf.files import collections
from ldamp_tf.inference.attempts import Solver
from ldamp_tf.inference.bound import Recovery
from ldamp_tf.inference.compiled import Compiled
from ldamp_tf.inference.pipeline import restore
from ldamp_tf.operators import Operator, checks, pairs, simulate, stored
from ldamp_tf.operators.base import shape_of

Tensors = Mapping[str, tf.Tensor]
TEST_BATCH = 2
MOST_IMAGES = 32  # In one batch of the server, and so in one request.


@dataclasses.dataclass(frozen=True)
class Signature:
    """`mismatch` is how far an answer to `request` lies from the library's, relative to it."""

    function: Callable[..., Tensors]
    specs: Sequence[tf.TensorSpec]
    request: Mapping[str, np.ndarray]
    mismatch: Callable[[Tensors], float]
    most_batch: int | None  # None where requests cannot share a batch.
    alias: str | None = None


def built_in(solver: Solver, operator: Operator, precision: str) -> Signature:
    """y → image, with the operator among the model's weights."""
    model = Recovery(solver, precision)
    spec = tf.TensorSpec(model.y_shape, name="y")

    def serve(y: tf.Tensor) -> Tensors:
        y = tf.ensure_shape(y, spec.shape, name="shape_of_y")
        return _answer(model.solver, y, precision)

    run, y = Compiled(solver, solver.network, precision), _test_measurements(operator)
    alias = None if operator.holds_code else wire.alias(operator)
    return Signature(serve, [spec], {"y": y}, _checker(run, y), MOST_IMAGES, alias)


def any_size(solver: Solver, operator: Operator, precision: str) -> Signature:
    """(y, an operator's arrays) → image, for all operators of the same kind as this one."""
    grey = operator.grey
    kind = grey.kind
    if kind is None or grey.holds_code:
        raise InputError("a server cannot rebuild an operator of your own; export it built in")
    y, arrays = _test_measurements(operator), wire.operator_inputs(operator)
    fields = grey.stored_arrays()
    specs = [tf.TensorSpec([None, None, *y.shape[2:]], name="y")]
    for name, array in arrays.items():
        shape: list[int | None] = [None] * array.ndim
        if (
            name in ("shape", "positions")
            or np.iscomplexobj(fields[name])
            or (kind, name) == ("block", "matrix")
        ):
            shape[-1] = array.shape[-1]
        specs.append(tf.TensorSpec(shape, array.dtype, name))

    def serve(*inputs: tf.Tensor) -> Tensors:
        named = {
            spec.name: tf.ensure_shape(value, spec.shape, name=f"shape_of_{spec.name}")
            for spec, value in zip(specs, inputs, strict=True)
        }
        y, shape = named.pop("y"), tf.unstack(named.pop("shape"))
        named = {k: pairs.join(v) if np.iscomplexobj(fields[k]) else v for k, v in named.items()}
        own = stored.build(kind, (*shape, grey.image_shape[2]), {**fields, **named})
        count = own.samples * solver.colours
        found, message = shape_of(y)[1], "y has {} values in a row, but the operator gives {}"
        with tf.control_dependencies(checks.require(tf.equal(found, count), message, found, count)):
            y = tf.identity(y)
        prepared = Solver.of(solver.network, own, solver.likelihood)
        return _answer(copy.replace(prepared, colours=solver.colours), y, precision)

    run = Compiled(solver, solver.network, precision)
    return Signature(serve, specs, {"y": y, **arrays}, _checker(run, y), None)


def _answer(solver: Solver, y: tf.Tensor, precision: str) -> Tensors:
    with using_precision(solver.network, precision):
        restored = restore(solver, y)
    return {"image": restored.image, "valid": restored.valid}


def _test_measurements(operator: Operator) -> np.ndarray:
    height, width, channels = operator.image_shape
    photographs = collections.read_pictures(collections.name_pictures(), max(height, width))
    images = [image[:height, :width] for image in photographs.values()][:TEST_BATCH]
    if channels > 2:
        images = [image[..., None] * np.linspace(1, 0.5, channels) for image in images]
    return wire.measurements(np.stack([simulate(operator, image) for image in images]), operator)[0]


def _checker(run: Compiled, y: np.ndarray) -> Callable[[Tensors], float]:
    def mismatch(answer: Tensors) -> float:
        expected = run(y, None).image
        return float(np.abs(answer["image"] - expected).max() / np.ptp(expected))

    return mismatch
