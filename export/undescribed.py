"""The forms of models that version 0.3.0 exported, which have no description."""

import hashlib
from collections.abc import Mapping

import numpy as np

from export import wire
from export.description import Form, another_operator
from export.transports import Ports
from export.wire import Arrays

ARRAYS = (
    "maps",
    "mask",
    "matrix",
    "patterns",
    "permutation",
    "phases",
    "positions",
    "real",
    "samples",
)


def form_for(signatures: Mapping[str, Ports], fields: Arrays, name: str) -> Form:
    (inputs, outputs), kind = (
        signatures[wire.DEFAULT],
        str(fields.get("operator", np.array("")).astype(str)),
    )
    own = {key: fields[key] for key in ARRAYS if key in fields}
    shape, channels = tuple(map(int, fields["shape"])), outputs["image"][-1]
    if len(inputs) == 1:
        state = hashlib.sha256(f"{kind} {(*shape, channels)}".encode())
        for array in own.values():
            state.update(np.ascontiguousarray(array).data)
        aliases = [alias for alias in signatures if alias.startswith(wire.ALIAS_PREFIX)]
        fits, sent = aliases in ([], [wire.ALIAS_PREFIX + state.hexdigest()[:16]]), {}
    else:
        arrays = {key: array for key, array in own.items() if array.ndim} | {
            "shape": fields["shape"]
        }
        sent = {key: (array.dtype.str, array.ndim) for key, array in arrays.items()}
        is_complex = kind == "multicoil" or (kind == "fourier" and not own.get("real", False))
        fits = sent.keys() == inputs.keys() - {"y"} and is_complex == (channels == 2)
    if not fits:
        raise another_operator(name, "arrays", bool(sent))
    is_mixed = kind == "matrix" and own["matrix"].shape[-1] > np.prod(shape)
    rank = 1 + (kind in ("block", "multicoil")) + (channels == 3 and not is_mixed)
    layout = {"colours": 3 if channels == 3 else 1, "is_complex": channels == 2, "stack": ()}
    return Form(wire.DEFAULT, {}, sent, [], [-1] * rank, len(inputs["y"]) == 3, layout)
