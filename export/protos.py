"""The fields of TF Serving's gRPC messages that a client needs.

`tensorflow-serving-api` has them all, but importing it loads TensorFlow. Names are ours; only the
numbers travel. Packed floats and truth values are declared as bytes, which NumPy reads in place.
"""

from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SERVICE = "/tensorflow.serving.PredictionService/"
DTYPES = {1: np.dtype("<f4"), 3: np.dtype("<i4"), 10: np.dtype(bool)}
# Each field is its number and its type. A list is repeated, and a map is a list of entries.
MESSAGES: dict[str, dict[str, tuple[int, Any]]] = {
    "Number": {"value": (1, "int64")},
    "Shape": {"dim": (2, ["Number"])},
    "Tensor": {
        "dtype": (1, "int32"),
        "shape": (2, "Shape"),
        "content": (4, "bytes"),
        "floats": (5, ["bytes"]),
        "integers": (7, ["int32"]),
        "truths": (11, ["bytes"]),
    },
    "NamedTensor": {"key": (1, "string"), "value": (2, "Tensor")},
    "ModelSpec": {"name": (1, "string"), "version": (2, "Number"), "signature": (3, "string")},
    "PredictRequest": {"model": (1, "ModelSpec"), "inputs": (2, ["NamedTensor"])},
    "PredictResponse": {"outputs": (1, ["NamedTensor"])},
    "TensorInfo": {"shape": (3, "Shape")},
    "NamedInfo": {"key": (1, "string"), "value": (2, "TensorInfo")},
    "Signature": {"inputs": (1, ["NamedInfo"]), "outputs": (2, ["NamedInfo"])},
    "NamedSignature": {"key": (1, "string"), "value": (2, "Signature")},
    "Signatures": {"entries": (1, ["NamedSignature"])},
    "Packed": {"signatures": (2, "Signatures")},
    "NamedPacked": {"value": (2, "Packed")},
    "MetadataRequest": {"model": (1, "ModelSpec"), "fields": (2, ["string"])},
    "MetadataResponse": {"model": (1, "ModelSpec"), "metadata": (2, ["NamedPacked"])},
}


def _declare() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="client.proto", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            label, kind = ("REPEATED", *kind) if isinstance(kind, list) else ("OPTIONAL", kind)
            typed = {"type_name": kind} if kind in MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=field, number=number, label=f"LABEL_{label}", **typed)
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


CLASSES = _declare()


def model_spec(name: str, version: int | None, signature: str = "") -> dict[str, Any]:
    wanted = None if version is None else {"value": version}
    return {"name": name, "version": wanted, "signature": signature}


def predict_request(model: dict[str, Any], inputs: Any) -> Any:
    named = [{"key": name, "value": _tensor(array)} for name, array in inputs.items()]
    return CLASSES["PredictRequest"](model=model, inputs=named)


def sizes(shape: Any) -> tuple[int, ...]:
    return tuple(dim.value for dim in shape.dim)


def array(tensor: Any) -> np.ndarray:
    dtype = DTYPES[tensor.dtype]
    data = b"".join([tensor.content, *tensor.floats, *tensor.truths])
    values = np.frombuffer(data, dtype) if data else np.array(tensor.integers, dtype)
    return values.reshape(sizes(tensor.shape))


def _tensor(array: np.ndarray) -> dict[str, Any]:
    code = next(code for code, dtype in DTYPES.items() if dtype == array.dtype)
    shape = {"dim": [{"value": size} for size in array.shape]}
    return {"dtype": code, "shape": shape, "content": array.tobytes()}
