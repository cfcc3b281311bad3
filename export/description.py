"""What a served model says that it takes, by which a client checks a measurement file.

The server cannot do that: over REST it drops every input that a signature lacks.
"""

import dataclasses
import hashlib
import json
from typing import Any, Self

import numpy as np

from export import wire
from export.wire import Arrays
from ldamp_tf.core.display import merged_sets
from ldamp_tf.core.errors import InputError, check_format
from ldamp_tf.core.layout import Layout

FORMAT = 1


@dataclasses.dataclass(frozen=True)
class Form:
    """The measurement files that one signature answers rightly.

    They hold the `fixed` arrays, given by type and hash; arrays of their own that are `sent`,
    given by type and rank; and none of those that are `absent`. `y_shape` has −1 for any size.
    """

    signature: str
    fixed: dict[str, tuple[str, str]]
    sent: dict[str, tuple[str, int]]
    absent: list[str]
    y_shape: list[int]
    is_complex: bool
    layout: dict[str, Any]
    has_sets: bool = False  # Of coil maps.

    def shown(self, images: np.ndarray) -> np.ndarray:
        return merged_sets(images) if self.has_sets else images

    def differences(self, fields: Arrays) -> list[str]:
        """The names of the arrays that are not as this form needs them."""
        found = [name for name in self.absent if name in fields]
        for name, (dtype, wanted) in (self.fixed | self.sent).items():
            array = _as_type(fields[name], dtype) if name in fields else None
            if array is None or wanted != (array.ndim if name in self.sent else fingerprint(array)):
                found.append(name)
        return found

    def operator_inputs(self, fields: Arrays) -> Arrays:
        return {k: wire.encode(fields[k].astype(dtype)) for k, (dtype, _) in self.sent.items()}

    def frames(self, y: np.ndarray) -> tuple[np.ndarray, bool]:
        """The rows of a request, and whether y was a batch."""
        is_batch = y.ndim == len(self.y_shape) + 1
        sizes = zip(self.y_shape, y.shape[is_batch:], strict=True)
        if (
            not y.size
            or y.ndim - is_batch != len(self.y_shape)
            or any(-1 != a != b for a, b in sizes)
        ):
            raise InputError(
                f"y has shape {y.shape}, but the model takes {tuple(self.y_shape)}; "
                "they must agree, after a leading axis of frames if there is one"
            )
        if self.is_complex and not np.iscomplexobj(y):
            raise InputError("y is real, but the operator gives complex numbers; keep their phase")
        return wire.rows(y if is_batch else y[None], self.is_complex), is_batch

    def layout_for(self, fields: Arrays) -> Layout:
        height, width = map(int, fields["shape"])
        settings: dict[str, Any] = self.layout | {"stack": tuple(self.layout["stack"])}
        return Layout(height, width, **settings)


@dataclasses.dataclass(frozen=True)
class Description:
    forms: list[Form]

    def encode(self) -> np.ndarray:
        """JSON, with a number for each byte."""
        text = json.dumps({"format": FORMAT, **dataclasses.asdict(self)})
        return np.frombuffer(text.encode(), np.uint8).astype(np.int32)

    @classmethod
    def decode(cls, codes: np.ndarray) -> Self:
        found = json.loads(codes.astype(np.uint8).tobytes())
        check_format("the served model", found["format"], FORMAT)
        return cls([Form(**form) for form in found["forms"]])

    def form_for(self, fields: Arrays, name: str) -> Form:
        differences, form = min(
            ((form.differences(fields), form) for form in self.forms), key=lambda pair: len(pair[0])
        )
        if differences:
            what = "kind" if "operator" in differences else ", ".join(differences)
            raise another_operator(name, what, bool(form.sent))
        return form


def another_operator(name: str, what: str, is_any_size: bool) -> InputError:
    return InputError(
        f"model {name} was exported for another operator, which differs in its {what}; "
        f"export it with these measurements{'' if is_any_size else ', or with --any_size'}"
    )


def normalised(fields: Arrays) -> dict[str, np.ndarray]:
    """A measurement file's arrays, with its `shape` cut into the plane and the `channels`."""
    if missing := {"shape", "y"} - fields.keys():
        raise InputError(f"there is no array {missing.pop()!r}, which a measurement file needs")
    shape = np.ravel(fields["shape"])
    own = {"shape": shape[:2], "channels": shape[2:][shape[2:] != 1]}
    return {name: np.asarray(array) for name, array in fields.items()} | own


def fingerprint(array: np.ndarray) -> str:
    state = hashlib.sha256(str(array.shape if array.size != 1 else ()).encode())
    state.update(array.item().encode() if array.dtype.kind == "U" else (array + False).tobytes())
    return state.hexdigest()[:16]


def _as_type(array: np.ndarray, dtype: str) -> np.ndarray | None:
    """None where the library would not read it as that type either."""
    kind = np.dtype(dtype).kind
    if kind == "U":
        return array.astype(str) if array.size == 1 else None
    if array.dtype.kind not in ("buifc" if kind in "bc" else "buif"):
        return None
    return None if kind in "iu" and (array % 1).any() else array.astype(dtype, copy=False)
