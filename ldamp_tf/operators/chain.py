"""An operator on an image's coefficients in some basis."""

import tensorflow as tf

from ldamp_tf.operators.base import Composite, Operator


class Chain(Composite):
    """A B, where B makes A's image and has orthonormal rows. Then AAᵀ and its solver carry over."""

    is_kspace = property(lambda self: False)

    def __init__(self, outer: Operator, basis: Operator) -> None:
        super().__init__(basis.layout, outer.y_shape, {}, outer.is_complex, [outer, basis])

    @property
    def is_factored(self) -> bool:
        return self.parts[0].is_factored

    def _factor(self) -> dict[str, tf.Tensor]:
        return {f"0.{name}": array for name, array in self.parts[0].factored.arrays.items()}

    def image(self, coefficients: tf.Tensor) -> tf.Tensor:
        outer, basis = self.parts
        return tf.reshape(basis.measure(coefficients), [-1, *outer.image_shape])

    def coefficients(self, images: tf.Tensor) -> tf.Tensor:
        outer, basis = self.parts
        return basis.back_project(tf.reshape(images, [-1, outer.pixels]))

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        return self.parts[0].measure(self.image(images))

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return self.coefficients(self.parts[0].back_project(y))

    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.parts[0].invert_gram(y, ridge)

    def least_squares(self, y: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        return self.coefficients(self.parts[0].least_squares(y, ridge))
