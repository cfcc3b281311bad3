"""Asking a TF Serving server for images or sparse vectors."""

from typing import Any

import numpy as np

from export import wire
from export.transports import SIGNATURE, Arrays, Grpc, Rest, ServerError
from ldamp_tf.core.errors import InputError
from ldamp_tf.operators import Operator

TRANSPORTS: dict[str, type[Rest | Grpc]] = {
    "http": Rest,
    "https": Rest,
    "grpc": Grpc,
    "grpcs": Grpc,
}


class Client:
    """`server` is like http://localhost:8501 or grpc://localhost:8500; `deadline` is in seconds."""

    def __init__(
        self, server: str, name: str = "ldamp", version: int | None = None, deadline: float = 30.0
    ) -> None:
        scheme, found, _ = server.partition("://")
        if not found or scheme not in TRANSPORTS:
            raise InputError(f"server is {server!r}; expected http://HOST:8501 or grpc://HOST:8500")
        self.name, self.transport = name, TRANSPORTS[scheme](server, name, version, deadline)

    def recover(self, y: Any, operator: Operator) -> np.ndarray:
        """Takes and returns what `ldamp_tf.recover` does."""
        rows, is_batch = wire.measurements(y, operator)
        # Asked each time, since a new version may hold another operator.
        signatures, inputs = self.transport.signatures(), {"y": rows}
        aliases = [name for name in signatures if name.startswith(wire.ALIAS_PREFIX)]
        if aliases and wire.alias(operator) not in aliases:
            raise InputError(
                f"model {self.name} was exported for another operator; "
                "export it with these measurements, or with --any_size"
            )
        if signatures.get(SIGNATURE, {"y"}) != {"y"}:
            inputs |= wire.operator_inputs(operator)
        images = operator.layout.to_images(self._predict(inputs, "image"))
        return images if is_batch else images[0]

    def solve(self, Y: Any) -> np.ndarray:
        """[k, m] → [k, n], from a sparse model."""
        rows = np.atleast_2d(Y)
        x = self._predict({"y": wire.encode(rows).astype(np.float32)}, "x")
        x = x[..., 0] + 1j * x[..., 1] if x.ndim == 3 else x
        return x if np.ndim(Y) > 1 else x[0]

    def _predict(self, inputs: Arrays, output: str) -> np.ndarray:
        answer = self.transport.predict(inputs)
        if not {output, "valid"} <= answer.keys():
            raise ServerError(f"model {self.name} returns {', '.join(answer)}, not {output}")
        if not answer["valid"].all():
            raise ServerError(
                f"row(s) {np.flatnonzero(~answer['valid'])[:10].tolist()} are not valid: "
                "they hold NaN, or the method did not converge on them"
            )
        return answer[output]
