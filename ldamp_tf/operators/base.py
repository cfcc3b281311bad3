"""What every operator is."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg import spectra
from ldamp_tf.linalg.spectra import Spectrum

Size = Any  # An int, or a tensor in a served graph that takes images of any size.


class Operator(tf.linalg.LinearOperator):
    """An immutable real linear map from images [H,W,C] to measurements.

    A subclass hands its arrays to `__init__`, keeps no other state, and implements `measure` and
    `back_project`. Complex measurements count as (real, imaginary) pairs, and a complex image has
    those as its two channels.
    """

    kind: ClassVar[str | None] = None  # Its name in a measurement file, if one can hold it.
    most_solver_steps: ClassVar[int] = 48
    samples_frequencies = False
    classes: ClassVar[dict[str, type[Operator]]] = {}  # By name, for loading saved models.

    def __init_subclass__(cls) -> None:
        Operator.classes[cls.__name__] = cls

    def __init__(
        self,
        image_shape: Sequence[Size],
        y_shape: Sequence[Size],
        arrays: Mapping[str, Any],
        is_complex: bool = False,
    ) -> None:
        self.image_shape = (*image_shape, 1)[:3]
        self.y_shape = tuple(y_shape)
        self.arrays = {name: tf.convert_to_tensor(array) for name, array in arrays.items()}
        self.is_complex = is_complex
        super().__init__(tf.float32, name=type(self).__name__)

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        """A x, from [B,H,W,C] to [B, equations]."""
        raise NotImplementedError

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        """Aᵀ y, from [B, equations] to [B,H,W,C]."""
        raise NotImplementedError

    def stored_arrays(self) -> dict[str, np.ndarray]:
        """What a measurement file holds of this operator."""
        return {name: array.numpy() for name, array in self.arrays.items()}

    @property
    def pixels(self) -> Size:
        return _product(self.image_shape)

    @property
    def samples(self) -> Size:
        """m as the paper counts it: a complex measurement is one."""
        return _product(self.y_shape)

    @property
    def equations(self) -> Size:
        return self.samples * (2 if self.is_complex else 1)

    @property
    def grey(self) -> Operator:
        """The operator that methods run on: this one, unless colour channels share it."""
        return self

    def with_arrays(self, arrays: Mapping[str, Any]) -> Self:
        return self.assemble(self.image_shape, self.y_shape, arrays, self.is_complex)

    @classmethod
    def assemble(cls, *state: Any) -> Self:
        """Makes an operator from the arguments of `Operator.__init__`, with no set-up."""
        operator = cls.__new__(cls)
        Operator.__init__(operator, *state)
        return operator

    @functools.cached_property
    def factored(self) -> Self:
        """This operator with what its least-squares step needs, computed once."""
        if self.is_factored:
            return self
        # The result is cached, so it must not belong to a graph that merely uses this operator.
        in_graph = any(map(tf.is_symbolic_tensor, self.arrays.values()))
        with contextlib.nullcontext() if in_graph else tf.init_scope():
            return self.with_arrays({**self.arrays, **self._factor()})

    @property
    def is_factored(self) -> bool:
        return "eigenvalues" in self.arrays

    def _factor(self) -> dict[str, tf.Tensor]:
        return spectra.lanczos(self._gram, self.equations)._asdict()

    @property
    def spectrum(self) -> Spectrum:
        arrays = self.factored.arrays
        return Spectrum(arrays["eigenvalues"], arrays["counts"])

    @property
    def energy(self) -> tf.Tensor:
        """tr AAᵀ, the sum of the squared entries."""
        if "energy" in self.arrays:
            return self.arrays["energy"]
        return tf.reduce_sum(self.spectrum.eigenvalues * self.spectrum.counts)

    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """f(AAᵀ) y for an f(λ) near 1 / (λ + ridge), and that f on the spectrum. Ridge is [B,1]."""
        return spectra.chebyshev(self._gram, self.spectrum, y, ridge, self.most_solver_steps)

    def least_squares(self, y: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        """argmin ‖y − Ax‖² + ridge ‖x‖², as closely as `invert_gram` gives it."""
        return self.back_project(self.invert_gram(y, ridge)[0])

    def withholdable(self) -> tf.Tensor:
        """A number in [0, 1] for each equation. The lowest are the ones to withhold in a check."""
        return tf.random.stateless_uniform([self.equations], (0, 0))

    def _gram(self, y: tf.Tensor) -> tf.Tensor:
        return self.measure(self.back_project(y))

    def _shape(self) -> tf.TensorShape:
        return tf.TensorShape([tf.get_static_value(n) for n in (self.equations, self.pixels)])

    def _shape_tensor(self) -> tf.Tensor:
        return tf.stack([self.equations, self.pixels])

    def _matvec(self, x: tf.Tensor, adjoint: bool = False) -> tf.Tensor:
        if adjoint:
            result, size = self.back_project(tf.reshape(x, [-1, self.equations])), self.pixels
        else:
            result, size = self.measure(tf.reshape(x, [-1, *self.image_shape])), self.equations
        return tf.reshape(result, [*tf.unstack(tf.shape(x))[:-1], size])

    def _matmul(self, x: tf.Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> tf.Tensor:
        rows = x if adjoint_arg else tf.linalg.matrix_transpose(x)
        return tf.linalg.matrix_transpose(self._matvec(rows, adjoint))


def shape_of(array: tf.Tensor) -> tuple[Size, ...]:
    """Each size as an int where it is known while tracing."""
    sizes = enumerate(array.shape)
    return tuple(tf.shape(array)[axis] if size is None else size for axis, size in sizes)


def _product(sizes: Sequence[Size]) -> Size:
    return functools.reduce(lambda a, b: a * b, sizes)
