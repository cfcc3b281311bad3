"""Measurement files: an .npz that holds y and the operator's arrays, and never a seed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ldamp_tf.core.atomic import PathLike, replacing
from ldamp_tf.core.errors import InputError, check_format
from ldamp_tf.files import arrays

if TYPE_CHECKING:
    from ldamp_tf.operators import Operator

FORMAT = 2


def load_measurements(path: PathLike) -> tuple[np.ndarray, Operator]:
    """y as it is stored, and its operator."""
    return interpret(read_fields(path), path)


def save_measurements(path: PathLike, y: np.ndarray, operator: Operator) -> None:
    from ldamp_tf.operators.measured import as_rows

    as_rows(y, operator)
    fields: dict[str, Any] = {"format": FORMAT, "y": y, **fields_of(operator)}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **fields)


def fields_of(operator: Operator) -> dict[str, np.ndarray]:
    """All that a file says of its instrument. `operator_of` is the inverse."""
    from ldamp_tf.operators import joint, stored

    grey = operator.grey
    if grey.kind is None:
        raise InputError("a file holds no code; save Matrix(operator.to_dense(), shape) instead")
    fields = {"operator": np.array(grey.kind), "shape": np.array(stored.stored_shape(operator))}
    if operator.detector:
        fields["likelihood"] = np.array(json.dumps(operator.detector.get_config()))
    return fields | grey.stored_arrays() | joint.marks(operator)


def is_measurement_file(spec: PathLike) -> bool:
    path, name = arrays.split_name(spec)
    if name is not None or path.suffix.lower() != ".npz":
        return False
    with arrays.open_arrays(path) as entries:
        return "operator" in entries or "format" in entries


def read_fields(path: PathLike) -> dict[str, np.ndarray]:
    """Reads and checks all that needs no TensorFlow, so that most mistakes show at once."""
    with arrays.open_arrays(Path(path)) as entries:
        # A user may keep anything else in the file, pickled notes too.
        plain = {name for name, entry in entries.items() if np.dtype(entry.dtype).kind in "buifcSU"}

        def field(name: str) -> np.ndarray:
            if name not in entries:
                raise InputError(f"{path} has no array {name!r}, which a measurement file needs")
            array = arrays.load(entries[name], f"{path}:{name}")
            if name not in plain:
                raise InputError(f"{path}:{name} holds {array.dtype}; expected a plain array")
            return array

        check_format(path, field("format").squeeze().tolist(), FORMAT)
        return {name: field(name) for name in {"operator", "shape", "y", *plain}}


def interpret(fields: dict[str, np.ndarray], path: PathLike) -> tuple[np.ndarray, Operator]:
    from ldamp_tf.operators.measured import as_rows

    try:
        operator = operator_of(fields)
        as_rows(fields["y"], operator)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return fields["y"], operator


def operator_of(fields: Mapping[str, np.ndarray]) -> Operator:
    from ldamp_tf.likelihoods import Likelihood
    from ldamp_tf.operators import checks, stored

    shape = checks.image_shape(checks.indices(fields["shape"], "shape", 2**31 - 1).numpy(), (2, 3))
    if shape[2:] not in ((), (1,), (3,)):
        raise InputError(f"shape is {shape}; an image has one channel or three")
    operator = stored.build(str(fields["operator"].astype(str)), shape, fields)
    if "likelihood" not in fields:
        return operator
    try:
        detector = Likelihood.from_config(json.loads(str(fields["likelihood"].astype(str))))
    except TypeError, ValueError:
        raise InputError(f"likelihood is {fields['likelihood']}, which is unknown here") from None
    return operator.replace(detector=detector)
