"""`solve`: many right-hand sides, one matrix, and a certificate for each row."""

import functools
import hashlib
import os
import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from asista_tf.exact.active_set import padded_gram
from asista_tf.exact.solver import ExactSolver, Solution
from asista_tf.inputs import check_problem, checked_matrix
from asista_tf.unfolded.dictionary import Dictionary, factorise, real_rows
from asista_tf.unfolded.layers import Unfolded
from asista_tf.unfolded.model import SparseModel, load_model
from ldamp_tf.core import limits
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError, InputNote
from ldamp_tf.inference.models import fingerprint

COHERENCE = 0.9
CHUNK_VALUES = 2**16  # A chunk's x stays in the processor's cache.
SYSTEM_VALUES = 2**24
MOST_THREADS = 4
KEPT_SOLVERS = 4

_lock = threading.Lock()
_solvers: OrderedDict[Any, Callable[..., Solution]] = OrderedDict()


class NotConverged(InputNote):
    """Some rows' duality gap stayed above the tolerance. `rows` are their indices."""

    rows: np.ndarray


def solve(
    Y: Any,
    A: Any,
    lam: float,
    tolerance: float = 1e-4,
    model: SparseModel | PathLike | None = None,
    nonnegative: bool = False,
    *,
    progress: bool = False,
) -> np.ndarray:
    """Minimises ½‖y − Ax‖² + λ‖x‖₁ for each row y of Y: [k, m] → [k, n], or [m] → [n].

    `tolerance` bounds each row's duality gap relative to its objective, and a `NotConverged`
    warning names the rows that miss it. The result has double precision, which the gap needs.
    """
    matrix, targets = checked_matrix(A), np.asarray(Y)
    check_problem(targets, matrix, lam)
    if not 0 < tolerance < 1:
        raise InputError(f"tolerance is {tolerance}; expected a number between 0 and 1")
    is_complex = np.iscomplexobj(matrix) or np.iscomplexobj(targets)
    matrix = matrix.astype(complex) if is_complex else matrix
    graph = _graph(matrix, lam, nonnegative, model)

    rows = np.atleast_2d(targets)
    x = np.empty((len(rows), matrix.shape[1]), complex if is_complex and not nonnegative else float)
    gaps, size = np.empty(len(rows)), chunk_size(matrix.shape)
    constants = tf.constant(lam, tf.float64), tf.constant(tolerance, tf.float64)

    def solve_chunk(start: int) -> int:
        part = slice(start, start + size)
        solution = graph(tf.constant(real_rows(rows[part], is_complex)), *constants)
        x[part], gaps[part] = np.asarray(solution.x).view(x.dtype), solution.gap
        return len(solution.gap)

    # Small operations leave cores idle, so several chunks run at once.
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    try:
        with tqdm(
            total=len(rows), unit="row", disable=None if progress else True, leave=False
        ) as bar:
            for count in pool.map(solve_chunk, range(0, len(rows), size)):
                bar.update(count)
    finally:
        pool.shutdown(cancel_futures=True)
    _report(gaps, tolerance)
    return x if targets.ndim == 2 else x[0]


def chunk_size(shape: tuple[int, ...]) -> int:
    return max(1, min(CHUNK_VALUES // shape[1], SYSTEM_VALUES // min(shape) ** 2))


def exact_solver(dictionary: Dictionary, learned: Unfolded | None = None) -> ExactSolver:
    """Chooses the way that suits the matrix."""
    columns = dictionary.matrix.shape[1]
    if dictionary.pairs or 8 * columns**2 > min(limits.most_array_bytes(), 2**31):
        return ExactSolver(dictionary, None, learned=learned)
    gram = padded_gram(dictionary.matrix.numpy())
    lengths = np.sqrt(np.diag(gram)[1:]) + 1e-300
    sample = np.arange(0, columns, max(columns // 256, 1))
    cosines = np.abs(gram[1 + sample, 1:]) / lengths[sample, None] / lengths
    cosines[np.arange(len(sample)), sample] = 0
    return ExactSolver(
        dictionary, tf.constant(gram), bool(np.median(cosines.max(1)) > COHERENCE), learned
    )


def _graph(
    matrix: np.ndarray, lam: float, nonnegative: bool, model: SparseModel | PathLike | None
) -> Callable[..., Solution]:
    """A second call with the same matrix factors and traces nothing."""
    loaded = model
    if model is not None:
        is_object = isinstance(model, SparseModel)
        loaded = model if isinstance(model, SparseModel) else _load(fingerprint(model))
        loaded.check_trained_for(matrix, lam, nonnegative, "the model" if is_object else str(model))
    digest = hashlib.sha1(np.ascontiguousarray(matrix).data, usedforsecurity=False).digest()
    key = (digest, matrix.shape, matrix.dtype, nonnegative, loaded)
    with _lock:
        if key not in _solvers:
            solver = exact_solver(factorise(matrix, nonnegative), getattr(loaded, "solver", None))
            number = tf.TensorSpec([], tf.float64)
            rows = tf.TensorSpec([None, solver.dictionary.matrix.shape[0]], tf.float64)
            traced = tf.function(solver.__call__, autograph=False)
            _solvers[key] = traced.get_concrete_function(rows, number, number)
            if len(_solvers) > KEPT_SOLVERS:
                _solvers.popitem(last=False)
        _solvers.move_to_end(key)
        return _solvers[key]


@functools.lru_cache(maxsize=KEPT_SOLVERS)
def _load(source: tuple[PathLike, int]) -> SparseModel:
    return load_model(source[0])


def _report(gaps: np.ndarray, tolerance: float) -> None:
    late = np.flatnonzero(~(gaps <= tolerance))
    if late.size:
        warning = NotConverged(
            f"{late.size} of {len(gaps)} rows did not converge (first: row {late[0]}; "
            f"worst gap {gaps.max():.1e}); raise the tolerance or lam"
        )
        warning.rows = late
        warnings.warn(warning, stacklevel=3)
