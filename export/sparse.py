"""What a server computes for a sparse model."""

import numpy as np
import tensorflow as tf

from asista_tf.exact import tensors
from asista_tf.exact.factors import real_rows
from asista_tf.exact.problem import Rows, scaled
from asista_tf.inputs import check_share
from asista_tf.regression import Regression
from asista_tf.solving import solve
from asista_tf.synthetic import sample
from asista_tf.unfolded.model import SparseModel
from export.chunks import Tensors, in_chunks
from export.signatures import TEST_BATCH, Signature

CHUNK_VALUES = 2**23  # In a chunk's linear systems, if all its supports are as large as can be.


def signature(model: SparseModel, tolerance: float) -> Signature:
    """y → x: the learned layers, then the exact solver until each row's gap meets `tolerance`."""
    check_share(tolerance, "tolerance")
    matrix = model.matrix()
    y = sample(matrix, TEST_BATCH, 0, model.nonnegative)[1]
    # Scaled so that x is neither zero nor dense.
    y *= 10 * model.lam / (np.abs(y @ matrix.conj()).max() or 1)
    request = real_rows(y, model.is_complex).astype(np.float32).reshape(-1, *model.y_shape)

    design = Regression(y, matrix, nonnegative=model.nonnegative).design
    solver, (height, width) = design.by_factor(tensors), design.matrix.shape
    size = max(CHUNK_VALUES // max(design.rank**2, 16 * width), 1)
    spec = tf.TensorSpec([None, *model.y_shape], name="y")

    def solve_chunk(rows: tf.Tensor) -> Tensors:
        finite = tf.reduce_all(tf.math.is_finite(rows), 1, keepdims=True)
        rows = tf.cast(tf.where(finite, rows, 0), tf.float64)
        y, lam, unit = scaled(tensors, rows, tf.constant(model.lam, tf.float64))
        start = None if solver.coherent else model.after_layers(rows) / unit
        own = Rows(y @ model.dictionary.matrix, tensors.vecdot(y, y), lam)
        found = solver(own, start, tf.constant(tolerance, tf.float64))
        x = tf.where(finite, tf.cast(found.x * unit, tf.float32), np.nan)
        valid = tf.reduce_all(tf.math.is_finite(x), 1) & (found.gap <= tolerance)
        return {"x": tf.reshape(x, [-1, *model.x_shape]), "valid": valid}

    def serve(y: tf.Tensor) -> Tensors:
        rows = tf.reshape(tf.ensure_shape(y, spec.shape, name="shape_of_y"), [-1, height])
        return in_chunks(solve_chunk, rows, size, {"x": tf.float32, "valid": tf.bool})

    def mismatch(answer: Tensors) -> float:
        # By objective, since nearly collinear columns leave x itself undecided.
        expected = solve(y, matrix, model.lam, tolerance, nonnegative=model.nonnegative)
        found = np.asarray(answer["x"], np.float64).reshape(len(y), -1)
        problem = model.dictionary.problem(np.float64(model.lam))
        own, theirs = (
            problem.objective(x, real_rows(y, model.is_complex))
            for x in (real_rows(expected, model.pairs), found)
        )
        return float(np.max(np.abs(theirs / own - 1))) * 1e-4 / max(tolerance, 1e-4)

    return Signature(serve, [spec], {"y": request}, mismatch)
