"""Any number of rows in bounded memory: the choice of solver, chunks and threads."""

import contextlib
import copy
import functools
import hashlib
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import threadpoolctl

from asista_tf.exact import head_start
from asista_tf.exact.design import Design
from asista_tf.exact.matrices import Dense
from asista_tf.exact.problem import Rows, Solution
from asista_tf.exact.solver import Solver
from asista_tf.exact.working_set import solve_on_sets
from ldamp_tf.core.cache import Latest

CHUNK_VALUES = 2**18  # Of a chunk's x: enough to hide Python's time, and still in the cache.
LEAST_CHUNK = 64
MOST_THREADS = 4

type Method = Callable[[Rows, np.ndarray | None, float, int], Solution]

_solvers: Latest[Solver] = Latest(4)
_turn = threading.Lock()


def method_for(design: Design, count: int) -> tuple[Method, int]:
    """How to solve `count` rows, and how many of them to take at a time."""
    size = max(CHUNK_VALUES // design.width, LEAST_CHUNK)
    if head_start.suits(design) and head_start.setup_cost(design) < count * design.row_cost:
        return head_start.HeadStart(design), max(size // 4, LEAST_CHUNK)
    if not design.is_worth_factoring(count):
        return functools.partial(solve_on_sets, design), 1
    if count < LEAST_CHUNK or not isinstance(design.matrix, Dense):
        return design.by_factor(), size
    digest = hashlib.sha1(np.ascontiguousarray(design.matrix.values).data, usedforsecurity=False)
    digest.update(design.weights.tobytes())
    options = (design.ridge, design.nonnegative, design.pairs, design.has_free_entries)
    key = (digest.digest(), design.matrix.shape, options)
    # A copy, since the caller may write into its matrix afterwards.
    return _solvers.get(key, lambda: copy.deepcopy(design).by_factor()), size


def in_chunks(work: Callable[[slice], None], count: int, most: int) -> None:
    """Runs `work` on slices of no more than `most` rows, on as many threads as BLAS has."""
    with _threads(count // max(most // 4, 2)) as threads:
        size = math.ceil(count / (threads * math.ceil(count / most / threads))) if count else 1
        parts = [slice(start, start + size) for start in range(0, count, size)]
        if threads == 1:
            for part in parts:
                work(part)
            return
        pool = ThreadPoolExecutor(threads)
        try:
            list(pool.map(work, parts))
        finally:
            pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _threads(useful: int) -> Iterator[int]:
    """Borrows BLAS's threads: a chunk on each also shares out the work between the products."""
    if useful < 2 or not _turn.acquire(blocking=False):
        yield 1
        return
    try:
        own = max((library["num_threads"] for library in _blas().info()), default=1)
        threads = min(own, useful, MOST_THREADS)
        with _blas().limit(limits=own // threads):
            yield threads
    finally:
        _turn.release()


@functools.cache
def _blas() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")
