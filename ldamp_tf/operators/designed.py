"""The patterns of `ldamp-design`, by fast transforms."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.linalg import spectra
from ldamp_tf.linalg.batches import as_float
from ldamp_tf.operators import checks, designs, sampling
from ldamp_tf.operators.base import Operator, Size, shape_of

FIELDS = ("down", "across", "groups", "signs", "mixing", "samples")
OUTLINE = 64  # The first patterns carry the picture's outline, and are never withheld.
CHUNK_PIXELS = 2**21


class Designed(Operator, kind="designed"):
    """c = (down @ x @ across.T).ravel();   y = [c, (signs * c[groups]) @ mixing.T][samples]."""

    simulated_as = "designed"
    most_solver_steps = 8
    is_graded = True

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        factors = ("down", "across", "signs", "mixing")
        own = {name: checks.numbers(arrays[name], name, [2], tf.float32) for name in factors}
        (rows, height), (columns, width), (count, size), (mixed, taken) = map(
            shape_of, own.values()
        )
        own["groups"] = checks.indices(arrays["groups"], "groups", rows * columns, 2)
        own["samples"] = checks.indices(
            arrays["samples"], "samples", rows * columns + count * mixed
        )
        fits = tf.reduce_all(tf.shape(own["groups"]) == tf.stack([count, size])) & (size == taken)
        checks.require(fits, "groups, signs and mixing must have rows of one length")
        super().__init__(checks.image_shape([height, width]), shape_of(own["samples"]), own)

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        return cls(arrays)

    @classmethod
    def random(cls, shape: Sequence[int], rate: float, key: tf.Tensor) -> Self:
        # A design is drawn in NumPy, so all steps of a traced training loop share one.
        return cls.best(shape, rate, seed=0 if tf.is_symbolic_tensor(key) else int(key[0]))

    @classmethod
    def best(
        cls,
        shape: Sequence[int],
        rate: float,
        binary: bool = False,
        snr_db: float | None = None,
        falloff: float | None = None,
        seed: int = 0,
    ) -> Self:
        """For photographs: patterns of grey levels or, if `binary`, of ±1."""
        shape = checks.image_shape(shape)
        limits.check_rate(rate)
        limits.check_array([max(shape)] * 2, float, "the basis", "choose a smaller `shape`")
        if min(shape) < 2:
            raise InputError(f"`shape` is {shape}; a design needs two pixels or more each way")
        if snr_db is not None and not np.isfinite(snr_db):
            raise InputError(f"`snr_db` is {snr_db}; expected a finite number of decibels")
        falloff = designs.usual_falloff(snr_db) if falloff is None else falloff
        if not 0 < falloff < np.inf:
            raise InputError(f"`falloff` is {falloff}; expected a positive number")
        plan = designs.binary if binary else designs.grey
        return cls(plan(shape, sampling.count(shape, rate), falloff, np.random.default_rng(seed)))

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        down, across, groups, signs, mixing, samples = map(self.arrays.get, FIELDS)
        table = down @ tf.matmul(tf.squeeze(images, 3), across, transpose_b=True)
        mixed = tf.matmul(signs * sampling.pick(table, groups), mixing, transpose_b=True)
        flat = [tf.reshape(part, [tf.shape(images)[0], -1]) for part in (table, mixed)]
        return sampling.pick(tf.concat(flat, 1), samples)

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        down, across, groups, signs, mixing, samples = map(self.arrays.get, FIELDS)
        rows, columns, count, size = (shape_of(part)[0] for part in (down, across, groups, mixing))
        sizes = [rows * columns, count * size]
        table, mixed = tf.split(sampling.place(y, samples, sum(sizes)), sizes, 1)
        unmixed = signs * (tf.reshape(mixed, [-1, count, size]) @ mixing)
        unmixed = tf.reshape(unmixed, [tf.shape(y)[0], -1])
        table += sampling.place(unmixed, tf.reshape(groups, [-1]), sizes[0])
        table = tf.reshape(table, [-1, rows, columns])
        return tf.matmul(down, table @ across, transpose_a=True)[..., None]

    def patterns(self) -> Iterator[np.ndarray]:
        """Those that y[i] = sum(pattern * x) holds for, in chunks [few, H, W]."""
        step = max(CHUNK_PIXELS // self.pixels, 1)
        for start in range(0, self.samples, step):
            chosen = tf.one_hot(tf.range(start, min(start + step, self.samples)), self.samples)
            yield self.back_project(chosen)[..., 0].numpy()

    @property
    def is_binary(self) -> bool:
        return all(np.isin(self.arrays[name], (-1, 0, 1)).all() for name in ("down", "mixing"))

    @property
    def unseen_weights(self) -> tf.Tensor:
        """A group's readings are a fair sample of it, so they tell how much its others hold."""
        down, across, groups, _, mixing, samples = map(self.arrays.get, FIELDS)
        rows, columns, count, size = (shape_of(part)[0] for part in (down, across, groups, mixing))
        group = tf.maximum((samples - rows * columns) // size + 1, 0)  # 0 for plain cosines.
        taken = tf.gather(
            tf.math.unsorted_segment_sum(tf.ones_like(group), group, count + 1), group
        )
        return tf.where(group > 0, as_float(size) / as_float(taken) - 1, 0)

    def _factor(self) -> dict[str, tf.Tensor]:
        return spectra.flat_or_lanczos(self._gram, self.equations)._asdict()

    def withholdable(self) -> tf.Tensor:
        is_coarse = tf.range(self.samples) < tf.minimum(OUTLINE, self.samples // 4)
        return tf.where(is_coarse, 1.0, super().withholdable())

    def stored_arrays(self) -> dict[str, np.ndarray]:
        return {name: self.arrays[name].numpy() for name in FIELDS}
