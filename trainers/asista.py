"""From a recipe to a trained LASSO solver."""

import dataclasses
import functools
import hashlib
from pathlib import Path

import keras
import numpy as np

from asista_tf import inputs, synthetic
from asista_tf.unfolded.dictionary import factorise
from asista_tf.unfolded.images import ImageModel
from asista_tf.unfolded.layers import LISTA, Unfolded
from asista_tf.unfolded.model import SparseModel
from asista_tf.unfolded.search import ASISTA, Searched, Wide
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError
from ldamp_tf.files.arrays import read_array
from ldamp_tf.files.results import write_array
from ldamp_tf.operators import random_operator
from trainers.data import sources
from trainers.data.patches import Patches
from trainers.engine import loop
from trainers.engine.workdir import Workdir
from trainers.recipe import SparseRecipe
from trainers.sparse import darts, sparse_tasks

SOLVERS: dict[str, type[Unfolded]] = {
    "searched": Searched,
    "wide": Wide,
    "asista": ASISTA,
    "lista": LISTA,
}
DEFAULT_MINUTES = 2.0
SLIDES_LAM, SLIDES_DEPTH = 10.0, 100
IMAGE_LAM, IMAGE_DEPTH, IMAGE_PATCH = 0.003, 12, (64, 64)
MOST_ROWS = 8192
MOST_VALUES = 2**21  # Of all training rows' solutions; each row is solved exactly first.
RATE, SEARCHED_RATE = 0.05, 0.03


def train(
    recipe: SparseRecipe,
    folder: PathLike,
    matrix: np.ndarray | None = None,
    measurements: np.ndarray | None = None,
    truth: np.ndarray | None = None,
) -> keras.Model:
    """Trains or resumes. With no arrays it takes the slides' problem, and writes its matrix too."""
    if recipe.minutes is None and recipe.steps is None:
        recipe = dataclasses.replace(recipe, minutes=DEFAULT_MINUTES)
    budget, workdir = loop.Budget(recipe.minutes, recipe.steps), Workdir(folder)
    lam = recipe.lam if recipe.lam is not None else IMAGE_LAM if recipe.images else SLIDES_LAM
    inputs.check_lam(lam)
    if matrix is None and measurements is not None:
        raise InputError("`measurements` need their `matrix`")
    if recipe.images and matrix is not None:
        raise InputError("`images` are measured by `operator`, not by `matrix`")
    matrix = None if matrix is None else inputs.dense_matrix(matrix)
    arrays = {"matrix": matrix, "measurements": measurements, "truth": truth}
    settings = dataclasses.asdict(recipe) | {name: _digest(array) for name, array in arrays.items()}

    with workdir.claim(settings | {"lam": lam}):
        if recipe.images:
            model, loss, held_out, batches = _image_task(recipe, lam)
        else:
            if matrix is None:
                matrix = _write_slides_matrix(Path(folder) / "matrix.npy", recipe.seed)
            model, loss, held_out, batches = _vector_task(recipe, lam, matrix, measurements, truth)
        is_searched = isinstance(model.solver, Searched)
        harden = is_searched if recipe.harden is None else recipe.harden
        rate = recipe.learning_rate or RATE
        if is_searched and not recipe.learning_rate:
            # It starts near its best, and deep chains of momentum blow up at a shallow one's rate.
            rate = SEARCHED_RATE * min(1, (10 / model.solver.depth) ** 0.5)
        stages = darts.plan(model.solver, loss, held_out, rate, harden, xla=not recipe.images)
        loop.train(model, stages, batches, budget, workdir)
    return model


Task = tuple[keras.Model, darts.Loss, loop.Batch, loop.Batches]


def _vector_task(
    recipe: SparseRecipe,
    lam: float,
    matrix: np.ndarray,
    y: np.ndarray | None,
    truth: np.ndarray | None,
) -> Task:
    count = int(np.clip(MOST_VALUES // matrix.shape[1], 256, MOST_ROWS))
    if y is None:
        truth, y = synthetic.sample(matrix, count, recipe.seed, recipe.nonnegative)
    y = inputs.checked_rows(y, matrix.shape)
    if recipe.loss == "mse" and (truth is None or truth.shape != (len(y), matrix.shape[1])):
        raise InputError(f"`loss=mse` needs `truth` of shape {(len(y), matrix.shape[1])}")
    chosen = np.random.default_rng(recipe.seed).permutation(len(y))[:count]
    matrix = matrix.astype(complex) if np.iscomplexobj(y) else matrix
    dictionary = factorise(matrix, recipe.nonnegative)
    known = truth[chosen] if recipe.loss == "mse" and truth is not None else None
    rows = sparse_tasks.Rows.of(y[chosen], known, matrix, dictionary, lam)

    is_searched = issubclass(SOLVERS[recipe.solver], Searched)
    solver = SOLVERS[recipe.solver](
        recipe.depth or (rows.suggested_depth() if is_searched else SLIDES_DEPTH)
    )
    model = SparseModel(solver, dictionary, lam, np.iscomplexobj(matrix))
    loss = functools.partial(rows.loss, solver)
    return (
        model,
        loss,
        rows.held_out,
        functools.partial(rows.batches, recipe.batch_size or 96, recipe.seed),
    )


def _image_task(recipe: SparseRecipe, lam: float) -> Task:
    assert recipe.images
    source, validation = sources.hold_out(sources.open_source(recipe.images))
    model = ImageModel(SOLVERS[recipe.solver](recipe.depth or IMAGE_DEPTH), lam, recipe.wavelet)
    operator = random_operator(recipe.operator, IMAGE_PATCH, recipe.rate, recipe.seed).factored
    patches = Patches(source, IMAGE_PATCH, recipe.batch_size or 8, recipe.seed)
    held_out = Patches(validation, IMAGE_PATCH, 32).batch(0)
    return (
        model,
        functools.partial(sparse_tasks.image_loss, model, operator),
        held_out,
        patches.dataset,
    )


def _write_slides_matrix(path: Path, seed: int) -> np.ndarray:
    matrix = synthetic.slides_matrix(seed)
    if path.exists() and not np.array_equal(read_array(path), matrix):
        raise InputError(
            f"{path} would be overwritten; name it as `matrix`, or choose another `workdir`"
        )
    write_array(path, matrix)
    return matrix


def _digest(array: np.ndarray | None) -> str | None:
    return (
        None if array is None else hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()[:12]
    )
