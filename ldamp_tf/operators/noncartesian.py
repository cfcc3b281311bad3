"""k-space along a trajectory, such as spokes or spirals."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, override

import tensorflow as tf

from ldamp_tf.linalg import nufft
from ldamp_tf.linalg.batches import as_float
from ldamp_tf.operators import checks, pairs
from ldamp_tf.operators.base import Size, shape_of
from ldamp_tf.operators.coils import Coils, checked_maps, checked_unmixing
from ldamp_tf.operators.fourier import CENTRE


class NonCartesian(Coils, kind="noncartesian"):
    """y[c, j] = Σ maps[c, n] x[n] exp(−2πi trajectory[j] · (n − N // 2) / N) / √(HW).

    `trajectory` [m, 2] holds (row, column) frequencies in cycles per field of view. Without
    `maps`, there is one even coil, and y is still [1, m].
    """

    padding = 2
    positions_name = "trajectory"

    def __init__(
        self, trajectory: Any, shape: Sequence[Size], maps: Any = None, unmixing: Any = None
    ) -> None:
        shape = checks.image_shape(shape)
        trajectory = checks.numbers(trajectory, "trajectory", [2])
        count, directions = shape_of(trajectory)
        checks.require(
            tf.equal(directions, 2) & (not trajectory.dtype.is_complex),
            "trajectory has {} columns; expected two real ones, the row's frequency first",
            directions,
        )
        maps, layout = checked_maps(tf.ones([1, *shape]) if maps is None else maps, shape, "shape")
        coils = shape_of(maps)[-3]
        arrays = {"trajectory": trajectory, "maps": maps} | checked_unmixing(unmixing, coils)
        super().__init__(layout, [coils, count], arrays, is_complex=True)

    @classmethod
    @override
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        return cls(arrays["trajectory"], shape[:2], arrays.get("maps"), arrays.get("unmixing"))

    @override
    def stored_arrays(self) -> dict[str, Any]:
        names = self.arrays.keys() & {"trajectory", "maps", "unmixing"}
        return {name: self.arrays[name].numpy() for name in sorted(names)}

    @override
    def _sample(self, planes: tf.Tensor) -> tf.Tensor:
        shape = self.image_shape[:2]
        samples = nufft.forward(tf.reshape(planes, [-1, *shape]), self.arrays["trajectory"], shape)
        return tf.reshape(pairs.to_pairs(samples), [-1, self.equations]) / tf.sqrt(self._area)

    @override
    def _unsample(self, y: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(y / tf.sqrt(self._area), [-1, 2 * self.y_shape[-1]])
        shape = self.image_shape[:2]
        planes = nufft.adjoint(pairs.to_complex(rows), self.arrays["trajectory"], shape)
        return tf.reshape(planes, [-1, *shape])

    @override
    def response(self) -> tf.Tensor:
        return nufft.toeplitz_spectrum(self.arrays["trajectory"], self.image_shape[:2]) / self._area

    @override
    def radii(self) -> tf.Tensor:
        return tf.norm(self.arrays["trajectory"] / as_float(tf.stack(self.image_shape[:2])), axis=1)

    @override
    def withholdable(self) -> tf.Tensor:
        # Samples crowd along a readout and give each other away, so whole cells go together.
        cells = tf.cast(tf.math.floor(self.arrays["trajectory"] / 3), tf.int32) % 64
        draws = tf.gather_nd(tf.random.stateless_uniform([64, 64], (0, 0)), cells)
        return tf.tile(tf.repeat(tf.where(self.radii() > CENTRE, draws, 1), 2), [self.y_shape[0]])
