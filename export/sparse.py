"""What a server computes for a sparse model."""

import dataclasses

import numpy as np
import tensorflow as tf

from asista_tf.solving import exact_solver, solve
from asista_tf.synthetic import sample
from asista_tf.unfolded.dictionary import real_rows
from asista_tf.unfolded.model import SparseModel
from export.signatures import TEST_BATCH, Signature, Tensors

MOST_VECTORS = 4096  # In one batch of the server, and so in one request.


def signature(model: SparseModel, tolerance: float) -> Signature:
    """y → x: the learned layers, then the exact solver until each row's gap meets `tolerance`."""
    solver = exact_solver(model.dictionary, model.solver)
    spec = tf.TensorSpec([None, *model.y_shape], name="y")
    lam, bound = (np.float64(number) for number in (model.lam, tolerance))

    def serve(y: tf.Tensor) -> Tensors:
        y = tf.ensure_shape(y, spec.shape, name="shape_of_y")
        rows = tf.cast(tf.reshape(y, [-1, model.parts[0].shape[0]]), tf.float64)
        finite = tf.reduce_all(tf.math.is_finite(rows), 1, keepdims=True)
        own = dataclasses.replace(solver, dictionary=model.dictionary)
        x, gap = own(tf.where(finite, rows, 0), lam, bound)
        x = tf.where(finite, tf.cast(x, tf.float32), np.nan)
        return {"x": tf.reshape(x, [-1, *model.x_shape]), "valid": finite[:, 0] & (gap <= bound)}

    matrix = model.matrix()
    y = sample(matrix, TEST_BATCH, 0, model.nonnegative)[1]
    # Scaled so that x is neither zero nor dense.
    y *= 10 * model.lam / (np.abs(y @ matrix.conj()).max() or 1)
    request = real_rows(y, model.is_complex).astype(np.float32).reshape(-1, *model.y_shape)

    def mismatch(answer: Tensors) -> float:
        # By objective, since nearly collinear columns leave x itself undecided.
        expected = solve(y, matrix, model.lam, tolerance, model, model.nonnegative)
        found = np.asarray(answer["x"], np.float64).reshape(len(y), -1)
        own, theirs = (
            model.dictionary.problem(lam).objective(x, real_rows(y, model.is_complex))
            for x in (real_rows(expected, model.pairs), found)
        )
        return float(np.max(np.abs(theirs / own - 1))) * 1e-4 / max(tolerance, 1e-4)

    return Signature(serve, [spec], {"y": request}, mismatch, MOST_VECTORS)
