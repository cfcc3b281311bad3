"""A user's problem, with its weights and intercept, as a plain real one; and the way back."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from asista_tf import inputs
from asista_tf.exact import arrays, batches
from asista_tf.exact.design import Design
from asista_tf.exact.factors import real_rows
from asista_tf.exact.matrices import real_matrix
from asista_tf.exact.problem import Rows, Solution, scaled
from asista_tf.exact.solver import MOST_ROUNDS
from ldamp_tf.core.errors import InputError, check_finite

PATH_BLOCK = 25  # Values of λ that share a start, a working set and each pass over the matrix.


class Fit(NamedTuple):
    """An entry for each row. The duality `gap` is relative to the `objective`."""

    x: np.ndarray
    intercept: np.ndarray
    objective: np.ndarray
    gap: np.ndarray
    rounds: np.ndarray


class Regression:
    """Minimise ½ Σ sᵢ|yᵢ − (Ax)ᵢ − b|² + λ Σ wⱼ|xⱼ| + ½ ridge ‖x‖², for rows y of Y."""

    def __init__(
        self,
        Y: Any,
        A: Any,
        *,
        nonnegative: bool = False,
        ridge: float = 0.0,
        weights: Any = None,
        sample_weights: Any = None,
        intercept: bool = False,
    ) -> None:
        A = inputs.checked_matrix(A)
        self.shape, self.targets = A.shape, inputs.checked_rows(Y, A.shape)
        self.is_complex = A.dtype.kind == "c" or np.iscomplexobj(self.targets)
        pairs = self.is_complex and not nonnegative
        matrix = real_matrix(A, self.is_complex, pairs)

        self.roots = None
        if sample_weights is not None:
            shares = inputs.amounts(sample_weights, "sample_weights", A.shape[0], "rows of A")
            if not shares.any():
                raise InputError("`sample_weights` are all zero; at least one must be above it")
            self.roots = np.repeat(np.sqrt(shares), 1 + self.is_complex)
        with np.errstate(all="ignore"):
            if self.roots is not None:
                matrix = matrix.scale_rows(self.roots)
            # The intercept's column, or two for a complex one, is projected out of A and y.
            self.levels = np.tile(np.eye(1 + self.is_complex), A.shape[0])[: 2 * intercept]
            self.levels = self.levels if self.roots is None else self.levels * self.roots
            self.total = np.vecdot(self.levels, self.levels)
            self.means = np.zeros((len(self.levels), matrix.shape[1]))
            for index, (level, total) in enumerate(zip(self.levels, self.total, strict=True)):
                self.means[index] = matrix.adjoint(level[None] / total)
                matrix = matrix.without(level / np.sqrt(total))
            squares = matrix.squares()
        if not np.isfinite(squares).all():
            if isinstance(A, np.ndarray):
                check_finite(A, "the matrix")
            raise InputError("the matrix gives NaN, infinity or values whose squares overflow")

        weights = inputs.amounts(
            1 if weights is None else weights, "weights", A.shape[1], "columns"
        )
        ridge = float(inputs.amounts(ridge, "ridge", 1)[0])
        self.design = Design(
            matrix, squares, np.repeat(weights, 1 + pairs), ridge, bool(nonnegative), pairs
        )

    def largest_lam(self) -> float:
        """The least λ at which x is zero in every row, with all weights at 1."""
        correlation = self.design.matrix.adjoint(self._centred(self.targets)[0])
        return float(self.design.by_products().problem.penalty.pull(correlation).max())

    def solve(
        self,
        lams: np.ndarray,
        tolerance: float,
        most_rounds: int = MOST_ROUNDS,
        start: Callable[[slice], np.ndarray] | None = None,
        is_learned: bool = False,
        report: Callable[[int], object] = int,
    ) -> Fit:
        """One λ for each row. `start` gives a first x for some rows; `report` counts those done."""
        design, fit = self._design_for(lams), self._blank(len(lams))
        method, size = batches.method_for(design, len(lams))
        if is_learned and getattr(method, "coherent", False):
            start = None  # Layers spread each entry over its look-alikes, which is slow to undo.

        def work(part: slice) -> None:
            y, levels = self._centred(self.targets[part])
            with np.errstate(all="ignore"):  # Fast steps may overflow, and are then discarded.
                y, lam, unit = scaled(arrays, y, lams[part])
                first = real_rows(start(part), design.pairs) / unit if start else None
                found = method(design.rows(y, lam), first, tolerance, most_rounds)
            self._fill(fit, part, found, unit, levels)
            report(len(y))

        batches.in_chunks(work, len(lams), size)
        return fit

    def path(self, lams: np.ndarray, tolerance: float, most_rounds: int = MOST_ROUNDS) -> Fit:
        """The one row at each λ. From the largest λ down, a block starts where the last ended."""
        design, fit = self._design_for(lams, is_path=True), self._blank(len(lams))
        order, start = np.argsort(-lams, kind="stable"), None
        method, size = batches.method_for(design, len(lams) // PATH_BLOCK + 1)
        size = PATH_BLOCK if size == 1 else size
        y, levels = self._centred(self.targets)
        y, own, unit = scaled(arrays, y, lams)
        one = design.rows(y, own)
        for block in np.split(order, range(size, len(lams), size)) if len(lams) else ():
            same = np.zeros_like(block)
            rows = Rows(one.correlation[same], one.energy[same], own[block])
            with np.errstate(all="ignore"):
                found = method(rows, None if start is None else start[same], tolerance, most_rounds)
            start = found.x[-1:]
            self._fill(fit, block, found, unit, levels)
        return fit

    def _design_for(self, lams: np.ndarray, is_path: bool = False) -> Design:
        has_free_entries = not (lams.all() and self.design.weights.all())
        return dataclasses.replace(self.design, has_free_entries=has_free_entries, is_path=is_path)

    def _centred(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Real rows less their mean, and that mean."""
        y = real_rows(targets, self.is_complex)
        y = y if self.roots is None else y * self.roots
        mean = y @ self.levels.T / self.total
        return y - mean @ self.levels if mean.size else y, mean

    def _blank(self, count: int) -> Fit:
        x = np.empty((count, self.shape[1]), complex if self.design.pairs else float)
        intercept = np.zeros(count, complex if self.is_complex else float)
        return Fit(x, intercept, np.empty(count), np.empty(count), np.empty(count, int))

    def _fill(self, fit: Fit, at: Any, found: Solution, unit: np.ndarray, mean: np.ndarray) -> None:
        x = np.multiply(found.x, unit, order="C")
        fit.x[at], fit.gap[at], fit.rounds[at] = x.view(fit.x.dtype), found.gap, found.rounds
        with np.errstate(over="ignore"):
            fit.objective[at] = found.objective * unit[:, 0] ** 2
        if mean.size:
            fit.intercept[at] = (mean - x @ self.means.T).view(fit.intercept.dtype)[:, 0]
