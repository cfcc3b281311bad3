"""Dense, sparse and matrix-free A behind one interface. All act on rows of float64."""

import abc
import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator

from asista_tf.exact.factors import real_form, real_rows

BLOCK_VALUES = 2**22
FAST = 20  # How many times faster a multiplication is within a product of dense matrices.
TRANSFORM, CALL = 30, 30_000  # A guess at an operator's cost: for each value, and each call.


class Matrix(abc.ABC):
    shape: tuple[int, int]
    cost: float  # Of a product with one vector, in dense multiplications.

    @abc.abstractmethod
    def apply(self, x: np.ndarray) -> np.ndarray:
        """[k, n] → [k, m]."""

    @abc.abstractmethod
    def adjoint(self, y: np.ndarray) -> np.ndarray:
        """[k, m] → [k, n]."""

    @abc.abstractmethod
    def columns(self, chosen: np.ndarray) -> Matrix: ...

    @abc.abstractmethod
    def squares(self) -> np.ndarray:
        """The columns' squared lengths. They only set step sizes, so an estimate serves."""

    @abc.abstractmethod
    def gram(self) -> np.ndarray: ...

    @abc.abstractmethod
    def gram_cost(self) -> float: ...

    def dense(self) -> np.ndarray:
        height, width = self.shape
        return self.adjoint(np.eye(height)) if height <= width else self.apply(np.eye(width)).T

    def scale_rows(self, factors: np.ndarray) -> Matrix:
        return Free(
            self.shape,
            lambda x: self.apply(x) * factors,
            lambda y: self.adjoint(y * factors),
            self.cost,
        )

    def without(self, direction: np.ndarray) -> Matrix:
        """(I − uuᵀ) A for a unit vector u, as an intercept needs."""
        return Projected(self, direction, self.adjoint(direction[None])[0])


class Stored(Matrix):
    def __init__(self, values: Any) -> None:
        self.values, self.shape = values, values.shape

    def apply(self, x: np.ndarray) -> np.ndarray:
        return x @ self.values.T

    def adjoint(self, y: np.ndarray) -> np.ndarray:
        return y @ self.values


class Dense(Stored):
    def __init__(self, values: np.ndarray) -> None:
        super().__init__(values)
        self.cost = values.size

    def columns(self, chosen: np.ndarray) -> Dense:
        is_by_column = self.values.flags.f_contiguous
        return Dense(self.values[:, chosen] if is_by_column else self.values.take(chosen, 1))

    def squares(self) -> np.ndarray:
        return np.einsum("ij,ij->j", self.values, self.values)

    def gram(self) -> np.ndarray:
        return self.values.T @ self.values

    def gram_cost(self) -> float:
        return self.cost * self.shape[1] / 2 / FAST

    def scale_rows(self, factors: np.ndarray) -> Dense:
        return Dense(self.values * factors[:, None])

    def without(self, direction: np.ndarray) -> Dense:
        # Outright, since a large mean would cancel the Gram matrix's digits.
        values = np.empty_like(self.values)
        np.multiply(direction[:, None], -direction @ self.values, out=values)
        return Dense(np.add(values, self.values, out=values))

    def dense(self) -> np.ndarray:
        return self.values


class Sparse(Stored):
    def __init__(self, values: scipy.sparse.csc_array) -> None:
        super().__init__(values)
        self.transposed, self.cost = values.T, 4 * values.nnz + sum(values.shape)

    def apply(self, x: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((self.values @ x.T).T)

    def adjoint(self, y: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((self.transposed @ y.T).T)

    def columns(self, chosen: np.ndarray) -> Sparse:
        return Sparse(self.values[:, chosen])

    def squares(self) -> np.ndarray:
        return self.values.power(2).sum(0)

    def dense(self) -> np.ndarray:
        return self.values.toarray()

    def gram(self) -> np.ndarray:
        by_entries, by_blas = self._gram_costs()
        if by_blas < by_entries:
            return Dense(self.dense()).gram()
        return (self.transposed @ self.values).toarray()

    def gram_cost(self) -> float:
        return min(self._gram_costs())

    def _gram_costs(self) -> tuple[float, float]:
        size = math.prod(self.shape)
        by_blas = size * (4 + self.shape[1] / 2 / FAST) if size <= BLOCK_VALUES else math.inf
        return 30 * np.sum(np.bincount(self.values.indices) ** 2.0), by_blas

    def scale_rows(self, factors: np.ndarray) -> Sparse:
        return Sparse((scipy.sparse.diags_array(factors) @ self.values).tocsc())


@dataclasses.dataclass
class Free(Matrix):
    """Known only by its products."""

    shape: tuple[int, int]
    forward: Callable[[np.ndarray], np.ndarray]
    backward: Callable[[np.ndarray], np.ndarray]
    cost: float

    def apply(self, x: np.ndarray) -> np.ndarray:
        return self.forward(x)

    def adjoint(self, y: np.ndarray) -> np.ndarray:
        return self.backward(y)

    def columns(self, chosen: np.ndarray) -> Free:
        def forward(x: np.ndarray) -> np.ndarray:
            whole = np.zeros((len(x), self.shape[1]))
            whole[:, chosen] = x
            return self.forward(whole)

        shape = (self.shape[0], len(chosen))
        return Free(shape, forward, lambda y: self.backward(y)[:, chosen], self.cost)

    def squares(self) -> np.ndarray:
        """From random probes, whose noise is left out by rounding to powers of 16."""
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (16, self.shape[0]))
        rough = np.mean(self.backward(probes) ** 2, 0)
        typical = np.median(rough) or 1
        with np.errstate(divide="ignore"):
            return typical * 16 ** np.round(np.log2(rough / typical) / 4)

    def gram(self) -> np.ndarray:
        width, size = self.shape[1], max(int(BLOCK_VALUES / self.cost), 1)
        units = (np.eye(min(size, width - at), width, at) for at in range(0, width, size))
        return np.concat([self.backward(self.forward(block)) for block in units])

    def gram_cost(self) -> float:
        return 2 * self.cost * self.shape[1]


class Projected(Matrix):
    """A − u sᵀ, where s = Aᵀu. It keeps A as it is, sparse or matrix-free."""

    def __init__(self, inner: Matrix, direction: np.ndarray, shares: np.ndarray) -> None:
        self.inner, self.direction, self.shares = inner, direction, shares
        self.shape, self.cost = inner.shape, inner.cost

    def apply(self, x: np.ndarray) -> np.ndarray:
        return self.inner.apply(x) - np.outer(x @ self.shares, self.direction)

    def adjoint(self, y: np.ndarray) -> np.ndarray:
        return self.inner.adjoint(y) - np.outer(y @ self.direction, self.shares)

    def columns(self, chosen: np.ndarray) -> Projected:
        return Projected(self.inner.columns(chosen), self.direction, self.shares[chosen])

    def squares(self) -> np.ndarray:
        whole = self.inner.squares()
        left = whole - self.shares**2
        return np.where(left > 1e-12 * whole, left, whole)

    def gram(self) -> np.ndarray:
        return self.inner.gram() - np.outer(self.shares, self.shares)

    def gram_cost(self) -> float:
        return self.inner.gram_cost()


def real_matrix(matrix: Any, is_complex: bool, pairs: bool) -> Matrix:
    """An array, a sparse matrix or a SciPy operator, on complex values as pairs of real ones."""
    if not isinstance(matrix, LinearOperator):
        real = real_form(matrix.astype(complex, copy=False) if is_complex else matrix, pairs)
        return Dense(real) if isinstance(real, np.ndarray) else Sparse(scipy.sparse.csc_array(real))

    def forward(x: np.ndarray) -> np.ndarray:
        x = np.ascontiguousarray(x).view(complex) if pairs else x
        return real_rows([matrix.matvec(row) for row in x], is_complex)

    def backward(y: np.ndarray) -> np.ndarray:
        y = np.ascontiguousarray(y).view(complex) if is_complex else y
        x = np.array([matrix.rmatvec(row) for row in y])
        return real_rows(x if pairs else x.real, pairs)

    shape = (matrix.shape[0] * (1 + is_complex), matrix.shape[1] * (1 + pairs))
    return Free(shape, forward, backward, TRANSFORM * sum(shape) + CALL)
