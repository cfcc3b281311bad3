"""TF Serving's two protocols, behind one pair of calls."""

import http.client
import json
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Mapping
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    model_pb2,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from ldamp_tf.core.errors import RecoveryError

Arrays = Mapping[str, np.ndarray]
SIGNATURE = "serving_default"


class ServerError(RecoveryError):
    """The server failed, refused or did not answer in time. The message holds its own words."""


class Rest:
    def __init__(self, url: str, name: str, version: int | None, deadline: float) -> None:
        suffix = "" if version is None else f"/versions/{version}"
        self.url = f"{url.rstrip('/')}/v1/models/{urllib.parse.quote(name, safe='')}{suffix}"
        self.deadline = deadline

    def signatures(self) -> dict[str, set[str]]:
        """The names of each signature's inputs."""
        found = self._call("/metadata", None, "metadata")["signature_def"]["signature_def"]
        return {name: set(signature.get("inputs", ())) for name, signature in found.items()}

    def predict(self, inputs: Arrays) -> Arrays:
        body = {"signature_name": SIGNATURE, "inputs": {k: v.tolist() for k, v in inputs.items()}}
        outputs = self._call(":predict", json.dumps(body).encode(), "outputs")
        return {k: np.asarray(v, bool if k == "valid" else np.float32) for k, v in outputs.items()}

    def _call(self, path: str, body: bytes | None, key: str) -> Any:
        request = urllib.request.Request(
            self.url + path, body, {"Content-Type": "application/json"}
        )
        try:
            with urllib.request.urlopen(request, timeout=self.deadline) as response:
                return json.load(response)[key]
        except urllib.error.HTTPError as error:
            with error:
                raise ServerError(
                    f"{self.url}: HTTP {error.code}: {_error_text(error.read())}"
                ) from None
        except TimeoutError:
            raise ServerError(f"{self.url} missed the deadline of {self.deadline:g} s") from None
        except OSError as error:
            raise ServerError(
                f"cannot reach {self.url}: {getattr(error, 'reason', error)}"
            ) from None
        except http.client.HTTPException, ValueError, KeyError:
            raise ServerError(f"{self.url} does not answer as TF Serving's REST port") from None


class Grpc:
    def __init__(self, url: str, name: str, version: int | None, deadline: float) -> None:
        scheme, self.address = url.rstrip("/").split("://", 1)
        options = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]
        if scheme == "grpcs":
            channel = grpc.secure_channel(self.address, grpc.ssl_channel_credentials(), options)
        else:
            channel = grpc.insecure_channel(self.address, options)
        self.stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        self.name, self.version, self.deadline = name, version, deadline

    def signatures(self) -> dict[str, set[str]]:
        request = get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec=_model_spec(self.name, self.version), metadata_field=["signature_def"]
        )
        found = get_model_metadata_pb2.SignatureDefMap()
        self._call(self.stub.GetModelMetadata, request).metadata["signature_def"].Unpack(found)
        return {name: set(signature.inputs) for name, signature in found.signature_def.items()}

    def predict(self, inputs: Arrays) -> Arrays:
        response = self._call(self.stub.Predict, predict_request(self.name, self.version, inputs))
        return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}

    def _call(self, method: Callable[..., Any], request: Any) -> Any:
        try:
            return method(request, timeout=self.deadline)
        except grpc.RpcError as error:
            raise ServerError(f"{self.address}: {error.code().name}: {error.details()}") from None


def predict_request(name: str, version: int | None, inputs: Arrays) -> predict_pb2.PredictRequest:
    tensors = {key: tf.make_tensor_proto(value) for key, value in inputs.items()}
    return predict_pb2.PredictRequest(model_spec=_model_spec(name, version), inputs=tensors)


def _model_spec(name: str, version: int | None) -> model_pb2.ModelSpec:
    wanted = None if version is None else {"value": version}
    return model_pb2.ModelSpec(name=name, signature_name=SIGNATURE, version=wanted)


def _error_text(body: bytes) -> str:
    try:
        return str(json.loads(body)["error"])
    except ValueError, KeyError, TypeError:
        return body[:200].decode(errors="replace")
