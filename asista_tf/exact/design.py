"""A matrix with its penalty: all that the rows of one call share."""

import dataclasses
import functools
import math
from collections.abc import Callable
from types import ModuleType

import numpy as np

from asista_tf.exact import arrays
from asista_tf.exact.admm import Factor
from asista_tf.exact.factors import eigenvectors
from asista_tf.exact.matrices import FAST, Matrix
from asista_tf.exact.penalty import Penalty
from asista_tf.exact.problem import Problem, Rows
from asista_tf.exact.rounds import Array
from asista_tf.exact.solver import Solver, is_coherent

MOST_GRAM = 8192  # Columns: half a GiB.
MOST_RANK, MOST_VALUES, MOST_ASPECT = 4096, 2**27, 16  # Of a matrix that is factored.


@dataclasses.dataclass(frozen=True, eq=False)
class Design:
    matrix: Matrix
    squares: np.ndarray  # Of the matrix's columns.
    weights: np.ndarray
    ridge: float = 0.0
    nonnegative: bool = False
    pairs: bool = False
    has_free_entries: bool = False
    is_path: bool = False  # The rows are one y at falling values of λ.

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    @property
    def rank(self) -> int:
        return self.width if self.ridge else min(self.matrix.shape)

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        """The steps divide by these, and must treat both entries of a pair alike."""
        squares = self.squares + self.ridge
        if self.pairs:
            squares = np.repeat(np.maximum(squares[0::2], squares[1::2]), 2)
        return np.sqrt(np.where(squares > 0, squares, squares.max() or 1))

    @functools.cached_property
    def gram(self) -> np.ndarray:
        gram = np.ascontiguousarray(self.matrix.gram())
        gram.ravel()[:: self.width + 1] += self.ridge
        return gram

    def rows(self, y: np.ndarray, lam: np.ndarray) -> Rows:
        return Rows(self.matrix.adjoint(y), np.vecdot(y, y), lam)

    def columns(self, chosen: np.ndarray) -> Design:
        return dataclasses.replace(
            self,
            matrix=self.matrix.columns(chosen),
            squares=self.squares[chosen],
            weights=self.weights[chosen],
        )

    def by_products(self) -> Solver:
        """The solver that sets nothing up."""

        def normal(x: np.ndarray) -> np.ndarray:
            product = self.matrix.adjoint(self.matrix.apply(x))
            return product + self.ridge * x if self.ridge else product

        return Solver(self._problem(arrays, normal), self.rank)

    def by_gram(self) -> Solver:
        gram, problem = self.gram, self.by_products().problem
        if self.width**2 <= 2 * self.matrix.cost:
            problem = self._problem(arrays, lambda x: x @ gram)
        if self.pairs:
            return Solver(problem, self.rank)
        return Solver(problem, self.rank, gram, coherent=is_coherent(gram, self.lengths))

    @property
    def row_cost(self) -> float:
        """Of one row by working sets, in dense multiplications."""
        return 3e6 + 12 * self.matrix.cost

    def is_worth_factoring(self, count: int) -> bool:
        """Whether `by_factor` should beat working sets on this many rows."""
        size = math.prod(self.matrix.shape)
        if self.rank > MOST_RANK or size > MOST_VALUES:
            return False
        if self.width > MOST_ASPECT * self.rank and not self.pairs:
            return False  # Working sets leave out nearly all columns.
        setup = self.matrix.gram_cost() * (self.width <= MOST_GRAM) + 15 * self.rank**3 / FAST
        setup += 2 * size * self.rank / FAST * (self.rank < self.width)
        return setup + count * 2 * self.rank * self.width < count * self.row_cost

    def by_factor(self, xp: ModuleType = arrays) -> Solver:
        """The solver for many rows, in the namespace `xp`."""
        height, ridge = self.matrix.shape[0], self.ridge
        has_gram = self.width <= MOST_GRAM
        gram = xp.constant(self.gram) if has_gram else None
        if has_gram and self.width <= 2 * height:
            problem = self._problem(xp, lambda x: x @ gram)
        else:
            rows, columns = xp.constant(self.matrix.dense()), xp.constant(self.matrix.dense().T)
            problem = self._problem(xp, lambda x: x @ columns @ rows + ridge * x)
        exact = None if self.pairs else gram
        if exact is not None and is_coherent(self.gram, self.lengths):
            return Solver(problem, self.rank, exact, coherent=True)
        if self.rank < self.width:
            unit = self.matrix.dense() / self.lengths
            orthogonal = eigenvectors(unit @ unit.T)[1].T @ unit
        else:
            values, vectors = eigenvectors(self.gram / self.lengths / self.lengths[:, None])
            orthogonal = (vectors * np.sqrt(values)).T
        return Solver(problem, self.rank, exact, Factor(*map(xp.constant, Factor.of(orthogonal))))

    def _problem(self, xp: ModuleType, normal: Callable[[Array], Array]) -> Problem:
        return Problem(
            normal,
            xp.constant(self.lengths),
            xp.constant(self.weights),
            Penalty(xp, self.nonnegative, self.pairs),
            bool(np.any(self.weights != 1)),
            self.has_free_entries,
        )
