"""Asking a TF Serving server for images or sparse vectors. It loads no TensorFlow."""

import math
import re
import time
from typing import TYPE_CHECKING, Any

import numpy as np

from export import undescribed, wire
from export.description import Description, Form, normalised
from export.transports import Grpc, Metadata, Rest, ServerError
from export.wire import Arrays
from ldamp_tf.core.errors import InputError
from ldamp_tf.core.layout import Layout
from ldamp_tf.diagnostics.verdict import Evidence, Report, report_on

if TYPE_CHECKING:
    from ldamp_tf.operators import Operator

TRANSPORTS: dict[str, type[Rest | Grpc]] = {
    "http": Rest,
    "https": Rest,
    "grpc": Grpc,
    "grpcs": Grpc,
}
MOST_VALUES = 2**21  # In the answer to one request, so that each meets its deadline.
# What a server that batches says of a request that is too long, or that others' requests spoiled.
TOO_LONG = re.compile(r"larger than maximum (?:input )?batch size (\d+)")
SPOILED = re.compile(r"from different tasks|batch scheduling queue")
PAUSES = (0.05, 0.2, 1.0)
INVALID = "the readings are unusable, or the method did not converge on them"


class InvalidRows(ServerError):
    """Some `rows` have no answer. `result` holds the others', with NaN in their place."""

    rows: np.ndarray
    result: Any


class NoVerdict(ServerError):
    """The model was exported with the picture alone."""


class Client:
    """`server` is like http://localhost:8501 or grpc://localhost:8500; `deadline` is in seconds.

    A long batch goes in several requests, all to one version, and each has the whole deadline.
    """

    def __init__(
        self, server: str, name: str = "ldamp", version: int | None = None, deadline: float = 30.0
    ) -> None:
        scheme, found, _ = server.partition("://")
        if not found or scheme not in TRANSPORTS:
            raise InputError(
                f"`server` is {server!r}; expected http://HOST:8501 or grpc://HOST:8500"
            )
        self.name, self.version = name, version
        self.transport = TRANSPORTS[scheme](server, name, deadline)

    def recover(self, y: Any, operator: Operator | None = None) -> np.ndarray:
        """As `ldamp_tf.recover`. Without `operator`, y is a measurement file, from `numpy.load`."""
        answer, layout, form, is_batch = self._images(self._metadata("image"), y, operator)
        images = form.shown(layout.to_images(answer["image"]))
        return _if_valid(images if is_batch else images[0], answer["valid"])

    def examine(self, y: Any, operator: Operator | None = None) -> Report:
        """As `ldamp_tf.examine`, but without its guesses at a wrong order or shape."""
        served = self._metadata("image")
        if not served.signatures[wire.DEFAULT].outputs.keys() >= {*wire.EVIDENCE}:
            raise NoVerdict(f"model {self.name} gives no verdict; export it again, with `verdict`")
        answer, layout, form, is_batch = self._images(served, y, operator)
        evidence = Evidence(*(answer[name] for name in wire.EVIDENCE))
        hints = [None if valid else INVALID for valid in answer["valid"]]
        report = report_on(answer["image"], evidence, hints, layout, form.shown, is_batch)
        return _if_valid(report, answer["valid"])

    def _images(
        self, served: Metadata, y: Any, operator: Operator | None
    ) -> tuple[Arrays, Layout, Form, bool]:
        form, fields = self._form(served, y, operator)
        (rows, is_batch), layout = form.frames(fields["y"]), form.layout_for(fields)
        most = min(wire.MOST_IMAGES, MOST_VALUES // max(math.prod(layout.shape), 1))
        answer = self._predict(served, form.signature, rows, form.operator_inputs(fields), most)
        return answer, layout, form, is_batch

    def solve(self, Y: Any) -> np.ndarray:
        """[k, m] → [k, n], from a sparse model."""
        served = self._metadata("x")
        inputs, outputs = served.signatures[wire.DEFAULT]
        rows = wire.rows(np.atleast_2d(Y), len(inputs["y"]) == 3)
        most = min(wire.MOST_VECTORS, MOST_VALUES // outputs["x"][1])
        answer = self._predict(served, wire.DEFAULT, rows, {}, most)
        x = answer["x"]
        x = x[..., 0] + 1j * x[..., 1] if x.ndim == 3 else x
        return _if_valid(x if np.ndim(Y) > 1 else x[0], answer["valid"])

    def _metadata(self, output: str) -> Metadata:
        # Asked each time, since a new version may hold another operator.
        served = self.transport.metadata(self.version)
        outputs = (
            served.signatures[wire.DEFAULT].outputs if wire.DEFAULT in served.signatures else {}
        )
        if not {output, "valid"} <= outputs.keys():
            raise ServerError(f"model {self.name} returns {', '.join(outputs)}, not {output}")
        return served

    def _form(self, served: Metadata, y: Any, operator: Operator | None) -> tuple[Form, Arrays]:
        description = None
        if wire.DESCRIBE in served.signatures:
            answer = self._call(served, wire.DESCRIBE, {"ask": np.zeros(1, np.int32)})
            description = Description.decode(answer[wire.DESCRIBE][0])
        if operator is not None:
            from export.forms import fields_for  # An operator has loaded TensorFlow already.

            y = {**fields_for(operator, description), "y": y}
        elif not hasattr(y, "keys"):
            raise InputError("y needs its `operator`, unless it is a measurement file's arrays")
        fields = normalised(y)
        if description:
            return description.form_for(fields, self.name), fields
        return undescribed.form_for(served.signatures, fields, self.name), fields

    def _predict(
        self, served: Metadata, signature: str, rows: np.ndarray, shared: Arrays, most: int
    ) -> Arrays:
        # Checked here, since on a server that batches a wrong shape fails others' requests too.
        wanted = served.signatures[signature].inputs["y"][1]
        if wanted not in (-1, rows.shape[1]) or not len(rows):
            raise InputError(
                f"y holds {len(rows)} row(s) of {rows.shape[1]} values, "
                f"but model {self.name} takes rows of {wanted}"
            )
        parts, done, most = [], 0, max(most, 1)
        while done < len(rows):
            try:
                parts.append(self._call(served, signature, {**shared, "y": rows[done:][:most]}))
                done += most
            except ServerError as error:
                if not (limit := TOO_LONG.search(str(error))) or not 0 < int(limit[1]) < most:
                    raise
                most = int(limit[1])
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _call(self, served: Metadata, signature: str, inputs: Arrays) -> Arrays:
        for pause in PAUSES:
            try:
                return self.transport.predict(served.version, signature, inputs)
            except ServerError as error:
                if not SPOILED.search(str(error)):
                    raise
            time.sleep(pause)
        return self.transport.predict(served.version, signature, inputs)


def _if_valid[T](result: T, valid: np.ndarray) -> T:
    if valid.all():
        return result
    rows = np.flatnonzero(~valid)
    error = InvalidRows(f"row(s) {rows[:10].tolist()} are not valid: {INVALID}")
    error.rows, error.result = rows, result
    raise error
