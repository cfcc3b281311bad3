"""The certified solver as scikit-learn estimators. It needs the extra named `sklearn`.

Parameters, attributes and scaling are scikit-learn's. `tol` bounds the duality gap relative to the
objective, which is stricter than its own test. `precompute`, `copy_X`, `selection`, `random_state`,
`verbose` and `n_jobs` are accepted and change nothing.
"""

import numbers
import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse

from asista_tf import inputs
from asista_tf.regression import Fit, Regression
from ldamp_tf.core.errors import InputError

try:
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.model_selection import check_cv
    from sklearn.utils import Tags
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as error:
    error.add_note('The estimators need the sklearn extra: pip install "ldamp-tf[sklearn]"')
    raise

__all__ = ["ElasticNet", "Lasso", "LassoCV"]
FORMATS = ("csc", "csr")
LEAST_TOL = 1e-12  # Smaller gaps, such as `tol=0` asks for, are rounding.


class _Linear(RegressorMixin, BaseEstimator):
    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=FORMATS, reset=False)
        return X @ self.coef_.T + self.intercept_

    @property
    def sparse_coef_(self) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array(np.atleast_2d(self.coef_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, np.ndarray | None]:
        _check_count(self.max_iter, "max_iter")
        inputs.amounts(self.tol, "tol", 1)
        is_multiple = isinstance(self, MultiOutputMixin)
        X, y = validate_data(
            self, X, y, accept_sparse=FORMATS, dtype=float, y_numeric=True, multi_output=is_multiple
        )
        if sample_weight is None:
            return X, y, None
        weights = np.asarray(sample_weight, float)
        return X, y, inputs.amounts(weights, "sample_weight", len(y), "samples")

    def _regression(self, X: Any, y: Any, weights: Any, ridge: float = 0.0) -> Regression:
        """In scikit-learn's scaling, the squared error is a mean."""
        return Regression(
            y.T,
            X,
            nonnegative=self.positive,
            ridge=ridge * _total(y, weights),
            sample_weights=weights,
            intercept=bool(self.fit_intercept),
        )

    def _limits(self) -> tuple[float, int]:
        return max(self.tol, LEAST_TOL), self.max_iter

    def _warn_of_gaps(self, found: Fit) -> None:
        if not found.gap.max() <= self._limits()[0]:
            message = f"the relative duality gap is {found.gap.max():.1e}; raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

    def _fit(self, X: Any, y: Any, weights: Any, l1: float, l2: float, start: Any = None) -> Self:
        targets, total = np.atleast_2d(y.T), _total(y, weights)
        found = self._regression(X, y, weights, l2).solve(
            np.full(len(targets), l1 * total),
            *self._limits(),
            start=None if start is None else start.__getitem__,
        )
        self._warn_of_gaps(found)
        self.intercept_ = found.intercept if y.ndim == 2 else found.intercept[0]
        self.intercept_ = self.intercept_ if self.fit_intercept else 0.0
        gaps = np.maximum(found.gap, 0) * found.objective / total
        rounds = np.maximum(found.rounds, 1).tolist()
        self.coef_, self.dual_gap_, self.n_iter_ = (
            part if len(targets) > 1 else part[0] for part in (found.x, gaps, rounds)
        )
        return self


class ElasticNet(MultiOutputMixin, _Linear):
    """Minimises ‖y − Xw − b‖² / 2m + α ρ ‖w‖₁ + α (1 − ρ) ‖w‖² / 2, where ρ is `l1_ratio`."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.precompute, self.max_iter, self.copy_X, self.tol = precompute, max_iter, copy_X, tol
        self.warm_start, self.positive = warm_start, positive
        self.random_state, self.selection = random_state, selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        alpha, ratio = (inputs.amounts(getattr(self, n), n, 1)[0] for n in ("alpha", "l1_ratio"))
        if ratio > 1:
            raise InputError(f"`l1_ratio` is {ratio}; expected a number from 0 to 1")
        X, y, weights = self._checked(X, y, sample_weight)
        start = None
        if self.warm_start and hasattr(self, "coef_"):
            start = np.atleast_2d(self.coef_)
            start = start if start.shape == (y.size // len(y), X.shape[1]) else None
        return self._fit(X, y, weights, alpha * ratio, alpha * (1 - ratio), start)


class Lasso(ElasticNet):
    """Minimises ‖y − Xw − b‖² / 2m + α ‖w‖₁."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )


class LassoCV(_Linear):
    """`Lasso` at the α of `alphas` with the least squared error in cross-validation.

    A whole number for `alphas` means that many, from the α that gives zero down to `eps` times it.
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps, self.alphas, self.cv, self.fit_intercept = eps, alphas, cv, fit_intercept
        self.max_iter, self.tol, self.positive = max_iter, tol, positive
        self.precompute, self.copy_X, self.verbose = precompute, copy_X, verbose
        self.n_jobs, self.random_state, self.selection = n_jobs, random_state, selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._checked(X, y, sample_weight)
        self.alphas_, errors = self._grid(X, y, weights), []
        for train, test in check_cv(self.cv).split(X, y):
            own, held = (None, None) if weights is None else (weights[train], weights[test])
            found = self._regression(X[train], y[train], own).path(
                self.alphas_ * _total(y[train], own), *self._limits()
            )
            self._warn_of_gaps(found)
            misses = X[test] @ found.x.T + found.intercept - y[test, None]
            errors.append(np.average(misses**2, 0, held))
        self.mse_path_ = np.stack(errors, 1)
        self.alpha_ = float(self.alphas_[self.mse_path_.mean(1).argmin()])
        return self._fit(X, y, weights, self.alpha_, 0.0)

    def _grid(self, X: Any, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        if not isinstance(self.alphas, numbers.Integral):
            _check_count(np.size(self.alphas), "len(alphas)")
            return np.sort(inputs.amounts(self.alphas, "alphas", np.size(self.alphas)))[::-1]
        _check_count(self.alphas, "alphas")
        inputs.check_share(self.eps, "eps")
        largest = self._regression(X, y, weights).largest_lam() / _total(y, weights)
        return max(largest, np.finfo(float).resolution) * np.geomspace(
            1, self.eps, int(self.alphas)
        )


def _total(y: np.ndarray, weights: np.ndarray | None) -> float:
    return len(y) if weights is None else weights.sum()


def _check_count(count: Any, name: str) -> None:
    if not isinstance(count, numbers.Integral) or count < 1:
        raise InputError(f"`{name}` is {count!r}; expected a whole number of at least 1")
