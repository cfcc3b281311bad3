"""The whole recovery: colour, runs of the network until the likelihood finds nothing new, and a
second opinion on simple scenes.

It is written once. Under `tf.function` it is one graph; in Python each step is traced on first use.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ldamp_tf.inference import components
from ldamp_tf.inference.attempts import Attempt, Solver
from ldamp_tf.likelihoods.base import Findings
from ldamp_tf.linalg.batches import per_image

Run = Callable[..., Any]  # (a method of `Solver`, its tensors) → its result.


class Restored(NamedTuple):
    image: tf.Tensor  # [B,H,W,C], and NaN where not valid.
    valid: tf.Tensor  # [B]: y was usable, and the method did not diverge.
    deviation: tf.Tensor  # [B,H,W,C]; even, for a method that has no variance of its own.
    is_inverted: tf.Tensor  # [B]: the readings fall with light, and the image was turned over.
    lacks_level: tf.Tensor  # [B]: no reading showed it, and the darkest part was taken for black.
    findings: Findings  # For colour, these and the next are those of the brightness.
    freedom: tf.Tensor  # [B]; see `Attempt`.


def restore(
    solver: Solver, y: tf.Tensor, noise_sigma: tf.Tensor | None = None, run: Run | None = None
) -> Restored:
    """y is real, with one row for each image."""
    run = run or (lambda step, *tensors: step(solver, *tensors))
    rows, attempt = run(_begin, y, noise_sigma)

    def again(done: tf.Tensor, attempt: Attempt) -> tuple[tf.Tensor, Attempt]:
        if tf.is_symbolic_tensor(attempt.is_pending):  # XLA needs sizes that no data decide.
            rerun = run(Solver.again, rows, attempt.next_findings)
            choose = functools.partial(_by_row, attempt.is_pending)
            return done + 1, tf.nest.map_structure(choose, rerun, attempt)
        places = tf.where(attempt.is_pending)
        new = run(Solver.again, *_rows((rows, attempt.next_findings), places))
        return done + 1, _with_rows(attempt, places, new)

    def consult(attempt: Attempt) -> tuple[Attempt]:
        place = tf.argmax(tf.cast(attempt.is_simple, tf.int32))[None, None]
        old = _rows(attempt, place)._replace(is_simple=tf.constant([False]))
        new, is_better = run(Solver.reconsidered, _rows(rows, place), old)
        best = tf.nest.map_structure(functools.partial(_by_row, is_better), new, old)
        return (_with_rows(attempt, place, best),)

    if most := solver.most_reviews:
        _, attempt = tf.while_loop(
            lambda done, attempt: (done < most) & tf.reduce_any(attempt.is_pending),
            again,
            (0, attempt),
            maximum_iterations=most,
        )
    if solver.consults:
        (attempt,) = tf.while_loop(
            lambda attempt: tf.reduce_any(attempt.is_simple),
            consult,
            (attempt,),
            maximum_iterations=tf.size(attempt.is_simple),
        )
    return run(_end, attempt, y)


def _by_row(is_new: tf.Tensor, new: tf.Tensor, old: tf.Tensor) -> tf.Tensor:
    chosen = tf.where(tf.reshape(is_new, [-1, *[1] * (len(old.shape) - 1)]), new, old)
    return tf.ensure_shape(chosen, old.shape)


def _rows(nest: Any, places: tf.Tensor) -> Any:
    return tf.nest.map_structure(
        lambda part: None if part is None else tf.gather_nd(part, places), nest
    )


def _with_rows(attempt: Attempt, places: tf.Tensor, rows: Attempt) -> Attempt:
    return tf.nest.map_structure(
        lambda old, new: tf.tensor_scatter_nd_update(old, places, new), attempt, rows
    )


def _begin(solver: Solver, y: tf.Tensor, noise_sigma: tf.Tensor | None) -> tuple[Any, Attempt]:
    equations, count = solver.operator.equations, solver.colours
    rows = tf.reshape(y, [-1, equations])
    basis = components.basis(solver, y)
    if count > 1:
        rows = tf.reshape(basis @ tf.reshape(rows, [-1, count, equations]), [-1, equations])
    is_light = tf.reshape(tf.reduce_all(basis >= 0, 2), [-1])
    readings = solver.readings(rows, is_light, noise_sigma)
    if noise_sigma is None and components.are_learnt(solver):
        readings = components.with_shared_noise(solver, readings)
    return readings, solver.first(readings)


def _end(solver: Solver, attempt: Attempt, y: tf.Tensor) -> Restored:
    image, deviation, valid, count = attempt.image, attempt.deviation, attempt.valid, solver.colours
    if count > 1:
        basis = components.basis(solver, y)[:, None]
        image, deviation = (
            tf.transpose(
                tf.reshape(part, [-1, count, *solver.operator.image_shape[:2]]), [0, 2, 3, 1]
            )
            for part in (image, deviation)
        )
        peak = tf.reduce_max(deviation, [1, 2, 3], keepdims=True)  # Its square may overflow.
        deviation = peak * tf.sqrt(tf.math.divide_no_nan(deviation, peak) ** 2 @ basis**2)
        image, valid = image @ basis, tf.reduce_all(tf.reshape(valid, [-1, count]), 1)
    if (gain := solver.operator.arrays.get("gain")) is not None:
        image, deviation = image / gain, deviation / gain
    shrunk = tf.math.divide_no_nan(image, tf.reduce_max(tf.abs(image), [1, 2, 3], keepdims=True))
    sign = tf.stop_gradient(solver.polarity_of(shrunk))
    image = tf.where(per_image(valid), per_image(sign) * image, np.nan)
    found = tf.nest.map_structure(
        lambda part: part[::count], (attempt.lacks_level, attempt.findings, attempt.freedom)
    )
    return Restored(image, valid, deviation, sign < 0, *found)
