"""What every operator is."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from ldamp_tf.core.layout import Layout, Size
from ldamp_tf.core.tracing import traced_when_busy
from ldamp_tf.linalg import spectra
from ldamp_tf.linalg.chebyshev import chebyshev
from ldamp_tf.linalg.spectra import Spectrum
from ldamp_tf.operators import probing, registry

LEAST_RIDGE = 1e-4


class Operator(tf.linalg.LinearOperator):
    """An immutable real linear map from images [H,W,C] to measurements.

    A subclass hands its arrays, and any operators that it is made of, to `__init__`, and implements
    `measure` and `back_project`. Complex numbers count as (real, imaginary) pairs on both sides.
    One that is declared with a `kind` can be stored and served; see `registry`.
    """

    kind: str | None = None
    most_solver_steps: ClassVar[int] = 48
    detector: Any = None  # The `Likelihood` of its readings, where a file or `Instrument` gave one.

    # Traits, by which methods are chosen and verdicts reached. More follow as properties.
    degree = 1  # c x gives c to this power times y: 2 for intensities, which are not linear.
    is_kspace = False  # Whether it samples the image's frequencies.
    is_graded = False  # Whether it measures all coarse detail, and ever less of the finer.
    is_convolution = False  # Whether it is a `Convolution`.
    is_film = False  # Whether its channels are frames of one scene.
    has_coils = False  # Whether it is a `Coils`, which applies AᵀA in one step.
    is_flattened = False  # Whether only the user's word gives its pixels their places.
    may_be_complex = False  # Whether the readings are to decide if the image is.
    holds_code = False  # Whether its arrays are not enough to rebuild it.
    kept_share: tf.Tensor | float = 1.0  # Of the equations, for each image of a batch.

    __setattr__ = object.__setattr__  # There are no variables for tf.Module to track.

    def __init_subclass__(cls, kind: str | None = None) -> None:
        cls.kind = vars(cls).get("kind", kind)
        registry.register(cls)

    def __init__(
        self,
        image_shape: Layout | Sequence[Size],
        y_shape: Sequence[Size],
        arrays: Mapping[str, Any],
        is_complex: bool = False,
        parts: Sequence[Operator] = (),
    ) -> None:
        self.layout = Layout.of(image_shape)
        self.image_shape = (self.layout.height, self.layout.width, self.layout.channels)
        self.y_shape, self.is_complex, self.parts = tuple(y_shape), is_complex, tuple(parts)
        self.arrays = {name: tf.convert_to_tensor(array) for name, array in arrays.items()}
        self.arrays |= _numbered(parts)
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

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Operator:
        """The inverse of `stored_arrays`."""
        raise NotImplementedError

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
    def resolved_share(self) -> tf.Tensor:
        """Of the image's frequencies, how many the readings could reach."""
        return tf.cast(self.samples / _product(self.image_shape[:2]), tf.float32)

    @property
    def grey(self) -> Operator:
        """The operator that methods run on: this one, unless colour channels share it."""
        return self

    @property
    def cameras(self) -> Sequence[Any]:
        """For a block camera, the `Blocks` of each channel."""
        return ()

    @property
    def spreads_evenly(self) -> bool:
        return probing.spreads_evenly(self)

    @property
    def has_independent_entries(self) -> bool:
        return False

    def replace(self, **changes: Any) -> Self:
        """A copy with other attributes, and no set-up."""
        copy = object.__new__(type(self))
        copy.__dict__.update(vars(self), **changes)
        copy.__dict__.pop("factored", None)
        return copy

    def with_arrays(self, arrays: Mapping[str, Any]) -> Self:
        """Those of part k have names that begin with `k.`."""
        tensors = {name: tf.convert_to_tensor(array) for name, array in arrays.items()}
        parts = [
            part.with_arrays(
                {k.removeprefix(f"{i}."): v for k, v in tensors.items() if k.startswith(f"{i}.")}
            )
            for i, part in enumerate(self.parts)
        ]
        return self.replace(arrays=tensors, parts=tuple(parts))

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

    @property
    def least_ridge(self) -> tf.Tensor:
        """Enough to keep a fit finite, as [1,1]."""
        return tf.reshape(LEAST_RIDGE * self.energy / tf.cast(self.equations, tf.float32), [1, 1])

    @traced_when_busy
    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """f(AAᵀ) y for an f(λ) near 1 / (λ + ridge), and that f on the spectrum. Ridge is [B,1]."""
        return chebyshev(self._gram, self.spectrum, y, ridge, self.most_solver_steps)

    @property
    def is_solved_in_steps(self) -> bool:
        """Whether `invert_gram` iterates, for want of a factor or a closed form."""
        is_general = type(self).invert_gram is Operator.invert_gram
        return is_general and self.spectrum.eigenvalues.shape != [1]

    def least_squares(self, y: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        """argmin ‖y − Ax‖² + ridge ‖x‖², as closely as `invert_gram` gives it."""
        return self.back_project(self.invert_gram(y, ridge)[0])

    def shown(self, images: Any) -> Any:
        """What a user gets of recovered images [B, *layout.shape], or of their deviations."""
        return images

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


class Composite(Operator):
    """An operator that solves through its parts, and has the traits of the first."""

    is_kspace = property(lambda self: self.parts[0].is_kspace)
    is_film = property(lambda self: self.parts[0].is_film)
    is_graded = property(lambda self: self.parts[0].is_graded)
    holds_code = property(lambda self: any(part.holds_code for part in self.parts))
    spreads_evenly = property(lambda self: self.parts[0].spreads_evenly)
    has_independent_entries = property(lambda self: self.parts[0].has_independent_entries)
    is_factored = property(lambda self: all(part.is_factored for part in self.parts))
    spectrum = property(lambda self: self.factored.parts[0].spectrum)
    resolved_share = property(lambda self: self.parts[0].resolved_share)
    energy = property(lambda self: self.parts[0].energy)

    def _factor(self) -> dict[str, tf.Tensor]:
        return _numbered([part.factored for part in self.parts])


def shape_of(array: tf.Tensor) -> tuple[Size, ...]:
    """Each size as an int where it is known while tracing."""
    sizes = enumerate(array.shape)
    return tuple(tf.shape(array)[axis] if size is None else size for axis, size in sizes)


def _numbered(parts: Sequence[Operator]) -> dict[str, tf.Tensor]:
    return {f"{i}.{k}": v for i, part in enumerate(parts) for k, v in part.arrays.items()}


def _product(sizes: Sequence[Size]) -> Size:
    return functools.reduce(lambda a, b: a * b, sizes)
