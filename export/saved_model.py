"""Publishing a model as the next numbered version in a folder."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from asista_tf.unfolded.loading import sparse_model
from asista_tf.unfolded.model import SparseModel
from export import assets, signatures, sparse, wire
from export.loading import Loaded
from export.signatures import Servable
from ldamp_tf.core.atomic import PathLike, claimed
from ldamp_tf.core.errors import InputError, RecoveryError
from ldamp_tf.denoisers.precision import fastest_precision
from ldamp_tf.inference import models
from ldamp_tf.inference.compiled import solver_for
from ldamp_tf.likelihoods import Likelihood
from ldamp_tf.operators import Operator

TOLERANCES = {"float32": 1e-4, "bfloat16": 5e-2}


def export_recovery(
    output: PathLike,
    operator: Operator,
    method: str = "auto",
    model: models.ModelLike = None,
    iterations: int | None = None,
    *,
    any_size: bool = False,
    precision: str = "float32",
    name: str = "ldamp",
    batching: bool = False,
    verdict: bool = True,
    likelihood: Likelihood | None = None,
) -> Path:
    """Exports what `examine` does, and returns the new version's folder.

    With `any_size`, requests bring the operator's arrays, and `operator` only shows their kind.
    Without `verdict`, it exports the picture alone, as `recover` gives it.
    """
    frozen = models.freeze(models.copy_model(models.load_model(model)))
    solving = functools.cache(lambda own: solver_for(frozen, own, method, iterations, likelihood))
    if precision == "auto":
        precision = fastest_precision(solving(operator).network.probes)
    servable = (signatures.any_size if any_size else signatures.built_in)(
        solving, operator, signatures.Answering(precision, verdict)
    )
    return _publish(Path(output), servable, name, TOLERANCES.get(precision, 0), batching)


def export_sparse(
    output: PathLike,
    model: SparseModel | PathLike,
    tolerance: float = 1e-4,
    name: str = "ldamp",
    batching: bool = False,
) -> Path:
    """Exports what `solve` does with this model, and returns the new version's folder."""
    servable = Servable([sparse.signature(sparse_model(model), tolerance)], wire.MOST_VECTORS)
    return _publish(Path(output), servable, name, TOLERANCES["float32"], batching)


def _publish(output: Path, servable: Servable, name: str, tolerance: float, batching: bool) -> Path:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise InputError(f"`name` is {name!r}; use letters, digits, dots, dashes and underscores")
    if output.is_file():
        raise InputError(f"{output} is a file; name a folder for the versions")
    assets.check_neighbours(output, servable, batching)
    is_new = not output.exists()
    output.mkdir(parents=True, exist_ok=True)
    try:
        # The server ignores a folder whose name is no number, and sees the rename all at once.
        with claimed(scratch := output / ".partial-export"):
            draft = scratch / "draft"
            _write(draft, servable)
            _check(draft, servable, tolerance)
            assets.write(draft, name, servable, batching)
            taken = [int(path.name) for path in output.iterdir() if path.name.isdecimal()]
            return draft.rename(output / str(max(taken, default=0) + 1))
    finally:
        if is_new and not any(output.iterdir()):
            output.rmdir()


def _write(folder: Path, servable: Servable) -> None:
    archive = keras.export.ExportArchive()  # It keeps just the variables that the graph reads.

    def add(name: str, function: Callable[..., Any], specs: Sequence[tf.TensorSpec]) -> Any:
        # Saving traces each endpoint again, so an endpoint only calls what is traced here.
        traced = tf.function(function, autograph=False).get_concrete_function(*specs)
        return archive.add_endpoint(name, lambda *inputs: traced(*inputs), specs)

    default, *others = servable.signatures
    serve = add("serve", default.function, default.specs)  # The first also becomes the default.
    if servable.alias:
        archive.add_endpoint(servable.alias, serve, default.specs)
    for signature in others:
        add(signature.name, signature.function, signature.specs)
    if servable.description:
        codes = servable.description.encode()[None]
        add(
            wire.DESCRIBE,
            lambda ask: {wire.DESCRIBE: tf.tile(codes, [tf.size(ask), 1])},
            [tf.TensorSpec([None], tf.int32, "ask")],
        )
    archive.write_out(
        str(folder), tf.saved_model.SaveOptions(experimental_custom_gradients=False), verbose=False
    )


def _check(folder: Path, servable: Servable, tolerance: float) -> None:
    loaded = Loaded(folder)
    for signature in servable.signatures:
        answer = loaded(signature.request, signature.name)
        if not np.all(answer["valid"]):
            raise RecoveryError(
                "the method fails on a test request, so nothing was exported; try auto"
            )
        mismatch = signature.mismatch(answer)
        if not mismatch <= tolerance:
            raise RecoveryError(
                f"the export differs from the library by {mismatch:.1e}, and was dropped"
            )
