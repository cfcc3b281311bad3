"""Publishing a model as the next numbered version in a folder."""

import errno
import re
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from asista_tf.unfolded.loading import sparse_model
from asista_tf.unfolded.model import SparseModel
from export import assets, signatures, sparse
from export.signatures import Signature
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError, RecoveryError
from ldamp_tf.denoisers.precision import fastest_precision
from ldamp_tf.inference import models
from ldamp_tf.inference.compiled import solver_for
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
) -> Path:
    """Exports what `recover` does, and returns the new version's folder.

    With `any_size`, requests bring the operator's arrays, and `operator` only shows their kind.
    """
    frozen = models.freeze(models.copy_model(models.load_model(model)))
    solver = solver_for(frozen, operator, method, iterations)
    precision = fastest_precision(solver.network.probes) if precision == "auto" else precision
    form = signatures.any_size if any_size else signatures.built_in
    signature = form(solver, operator, precision)
    return _publish(Path(output), signature, name, TOLERANCES.get(precision, 0))


def export_sparse(
    output: PathLike, model: SparseModel | PathLike, tolerance: float = 1e-4, name: str = "ldamp"
) -> Path:
    """Exports what `solve` does with this model, and returns the new version's folder."""
    loaded = sparse_model(model)
    return _publish(Path(output), sparse.signature(loaded, tolerance), name, TOLERANCES["float32"])


def _publish(output: Path, signature: Signature, name: str, tolerance: float) -> Path:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise InputError(f"name is {name!r}; use letters, digits, dots, dashes and underscores")
    if output.is_file():
        raise InputError(f"{output} is a file; name a folder for the versions")
    is_new = not output.exists()
    output.mkdir(parents=True, exist_ok=True)
    try:
        # The server ignores a folder whose name is no number, and sees the rename all at once.
        with tempfile.TemporaryDirectory(dir=output, prefix=".partial-") as scratch:
            draft = Path(scratch) / "draft"
            _write(draft, signature)
            _check(draft, signature, tolerance)
            assets.write(draft, name, signature)
            return _rename_to_next_version(draft, output)
    finally:
        if is_new and not any(output.iterdir()):
            output.rmdir()


def _write(folder: Path, signature: Signature) -> None:
    archive = keras.export.ExportArchive()  # It keeps just the variables that the graph reads.
    traced = archive.add_endpoint(
        "serve", tf.function(signature.function, signature.specs, autograph=False), signature.specs
    )
    if signature.alias:
        archive.add_endpoint(signature.alias, traced, signature.specs)
    archive.write_out(
        str(folder), tf.saved_model.SaveOptions(experimental_custom_gradients=False), verbose=False
    )


def _check(folder: Path, signature: Signature, tolerance: float) -> None:
    loaded = tf.saved_model.load(str(folder))
    answer = loaded.signatures["serving_default"](
        **{k: tf.constant(v) for k, v in signature.request.items()}
    )
    if not np.all(answer["valid"]):
        raise RecoveryError("the method fails on a test request, so nothing was exported; try auto")
    mismatch = signature.mismatch(answer)
    if not mismatch <= tolerance:
        raise RecoveryError(
            f"the export differs from the library by {mismatch:.1e}, and was dropped"
        )


def _rename_to_next_version(draft: Path, output: Path) -> Path:
    while True:
        taken = [int(path.name) for path in output.iterdir() if path.name.isdecimal()]
        try:
            return draft.rename(output / str(max(taken, default=0) + 1))
        except OSError as error:
            another_came_first = error.errno in (errno.ENOTEMPTY, errno.EEXIST)
            if not another_came_first:
                raise
