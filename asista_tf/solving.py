"""`solve`, `path` and `fit`: LASSO solutions, with a certificate for each."""

import contextlib
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from asista_tf import inputs
from asista_tf.regression import Fit, Regression
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError, InputNote

if TYPE_CHECKING:
    from asista_tf.unfolded.model import SparseModel


class NotConverged(InputNote):
    """Some rows' duality gap stayed above the tolerance. `rows` are their indices."""

    rows: np.ndarray


def solve(
    Y: Any,
    A: Any,
    lam: Any,
    tolerance: float = 1e-4,
    model: SparseModel | PathLike | None = None,
    nonnegative: bool = False,
    **options: Any,
) -> Any:
    """Minimises ½‖y − Ax‖² + λ‖x‖₁ for each row y of Y: [k, m] → [k, n].

    One y may also be [m] or a column [m, 1], and x follows it. The `options` are those of `fit`;
    with `intercept=True` the result is (X, intercepts).
    """
    found = fit(Y, A, lam, tolerance, model, nonnegative, **options)
    x, intercept = found.x, found.intercept
    if np.ndim(Y) == 1:
        x, intercept = x[0], intercept[0]
    elif np.shape(Y)[1] != np.shape(A)[0]:
        x = x.T
    return (x, intercept) if options.get("intercept") else x


def fit(
    Y: Any,
    A: Any,
    lam: Any,
    tolerance: float = 1e-4,
    model: SparseModel | PathLike | None = None,
    nonnegative: bool = False,
    *,
    ridge: float = 0.0,
    weights: Any = None,
    sample_weights: Any = None,
    intercept: bool = False,
    progress: bool = False,
) -> Fit:
    """Minimises ½ Σ sᵢ|yᵢ − (Ax)ᵢ − b|² + λ Σ wⱼ|xⱼ| + ½ ridge ‖x‖² for each row y of Y.

    A is an array, a SciPy sparse matrix or a linear operator. `lam` is one number, or one for each
    row; w are the `weights`, s the `sample_weights`, and b is zero without `intercept`.

    `tolerance` bounds each row's duality gap relative to its objective, and a `NotConverged`
    warning names the rows that miss it. The result has double precision, which the gap needs.
    """
    inputs.check_share(tolerance, "tolerance")
    options = {"ridge": ridge, "weights": weights, "sample_weights": sample_weights}
    regression = Regression(Y, A, nonnegative=nonnegative, intercept=intercept, **options)
    lams = _checked_lams(lam, "lam", len(regression.targets), regression)
    start = None
    if model is not None:
        if ridge or intercept or weights is not None or sample_weights is not None:
            raise InputError("a `model` is for the plain LASSO: no ridge, weights or intercept")
        start = _learned_start(model, regression, A, lams)
    with contextlib.ExitStack() as stack:
        report: Callable[[int], object] = int
        if progress:
            bar = tqdm(total=len(lams), unit="row", disable=None, leave=False)
            report = stack.enter_context(bar).update
        found = regression.solve(lams, tolerance, start=start, is_learned=True, report=report)
    _warn_of_gaps(found.gap, tolerance)
    return found


def path(y: Any, A: Any, lams: Any, tolerance: float = 1e-4, **options: Any) -> Any:
    """The solutions for one y at each of `lams`, in their order: [len(lams), n].

    The `options` are `nonnegative`, `ridge`, `weights`, `sample_weights` and `intercept`, as for
    `solve`.
    """
    inputs.check_share(tolerance, "tolerance")
    regression = Regression(y, A, **options)
    if len(regression.targets) != 1:
        raise InputError(f"`y` holds {len(regression.targets)} rows; a path is for one")
    found = regression.path(_checked_lams(lams, "lams", np.size(lams), regression), tolerance)
    _warn_of_gaps(found.gap, tolerance)
    return (found.x, found.intercept) if options.get("intercept") else found.x


def _checked_lams(given: Any, name: str, count: int, regression: Regression) -> np.ndarray:
    lams, design = inputs.amounts(given, name, count, "rows"), regression.design
    if not (lams.all() or design.nonnegative or design.ridge):
        raise InputError(
            f"`{name}` is 0, which leaves plain least squares; raise it, or use `nonnegative=True`"
        )
    return lams


def _learned_start(
    source: SparseModel | PathLike, regression: Regression, A: Any, lams: np.ndarray
) -> Callable[[slice], np.ndarray]:
    from asista_tf.unfolded.loading import sparse_model  # Only a model needs TensorFlow.

    model = sparse_model(source)
    name = "the model" if model is source else str(source)
    matrix = inputs.dense_matrix(A).astype(complex if regression.is_complex else float, copy=False)
    model.check_trained_for(matrix, lams, regression.design.nonnegative, name)
    return lambda part: model.estimate(regression.targets[part])


def _warn_of_gaps(gaps: np.ndarray, tolerance: float) -> None:
    late = np.flatnonzero(~(gaps <= tolerance))
    if late.size:
        warning = NotConverged(
            f"{late.size} of {len(gaps)} rows did not converge (first: row {late[0]}; "
            f"worst gap {gaps.max():.1e}); raise `tolerance` or `lam`"
        )
        warning.rows = late
        warnings.warn(warning, skip_file_prefixes=(__file__.removesuffix(".py"),))
