"""The measurements that an unrolled network trains on."""

import dataclasses
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg.batches import per_image
from ldamp_tf.linalg.noise import scaled_to_snr
from ldamp_tf.operators import Operator
from trainers.engine.loop import Batch


@dataclasses.dataclass(frozen=True)
class Simulation:
    """`draw` gives the operator for a step: a fresh one each time, or the user's own.

    `snr_db` likewise gives the noise for a step, unless there is never any.
    """

    draw: Callable[[tf.Tensor], Operator]
    snr_db: Callable[[tf.Tensor], tf.Tensor | float] | None = None

    def __call__(self, batch: Batch, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, Operator]:
        """The clean images, their measurements and the operator."""
        operator, images = self.draw(step), batch["image"]
        if operator.layout.is_complex:
            phase = per_image(2 * np.pi * batch["level"])
            images = tf.concat([images * tf.cos(phase), images * tf.sin(phase)], -1)
        images = tf.broadcast_to(images, [images.shape[0], *operator.image_shape])
        y = operator.measure(images)
        if self.snr_db is not None:
            # Seeded by each example's own noise, so that replicas need not know their place.
            keys = tf.bitcast(batch["noise"][:, 0, :2, 0], tf.int32)
            noise = [tf.random.stateless_normal([operator.equations], k) for k in tf.unstack(keys)]
            y += scaled_to_snr(tf.stack(noise), y, self.snr_db(step))
        return images, y, operator
