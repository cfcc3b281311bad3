"""TF Serving's two protocols, behind one pair of calls."""

import http.client
import json
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, NamedTuple

import numpy as np

from export.wire import Arrays
from ldamp_tf.core.errors import RecoveryError

type Shapes = dict[str, tuple[int, ...]]  # A size that is not fixed is −1.


class ServerError(RecoveryError):
    """The server failed, refused or did not answer in time. The message holds its own words."""


class Ports(NamedTuple):
    inputs: Shapes
    outputs: Shapes


class Metadata(NamedTuple):
    version: int | None
    signatures: dict[str, Ports]


class Rest:
    def __init__(self, url: str, name: str, deadline: float) -> None:
        self.url = f"{url.rstrip('/')}/v1/models/{urllib.parse.quote(name, safe='')}"
        self.deadline = deadline

    def metadata(self, version: int | None) -> Metadata:
        def shapes(tensors: dict[str, Any]) -> Shapes:
            return {
                name: tuple(int(dim["size"]) for dim in info.get("tensor_shape", {}).get("dim", ()))
                for name, info in tensors.items()
            }

        answer = self._call(version, "/metadata", None, "metadata")
        signatures = {
            name: Ports(*(shapes(signature.get(side, {})) for side in Ports._fields))
            for name, signature in answer["metadata"]["signature_def"]["signature_def"].items()
        }
        served = answer.get("model_spec", {}).get("version")
        return Metadata(version if served is None else int(served), signatures)

    def predict(self, version: int | None, signature: str, inputs: Arrays) -> Arrays:
        body = {"signature_name": signature, "inputs": {k: v.tolist() for k, v in inputs.items()}}
        outputs = self._call(version, ":predict", json.dumps(body).encode(), "outputs")["outputs"]
        # A lone output comes without its name.
        named = outputs if isinstance(outputs, dict) else {signature: outputs}
        arrays = {name: np.asarray(values) for name, values in named.items()}
        return {k: v.astype(np.float32) if v.dtype.kind == "f" else v for k, v in arrays.items()}

    def _call(self, version: int | None, path: str, body: bytes | None, key: str) -> Any:
        url = self.url if version is None else f"{self.url}/versions/{version}"
        request = urllib.request.Request(url + path, body, {"Content-Type": "application/json"})
        try:
            with urllib.request.urlopen(request, timeout=self.deadline) as response:
                answer = json.load(response)
            return {**answer, key: answer[key]}
        except urllib.error.HTTPError as error:
            with error:
                text = f"{url}: HTTP {error.code}: {_error_text(error.read())}"
            if error.code == http.HTTPStatus.GATEWAY_TIMEOUT:
                text += "; the server's own limit is its --rest_api_timeout_in_ms, or use gRPC"
            raise ServerError(text) from None
        except TimeoutError:
            raise ServerError(f"{url} missed the `deadline` of {self.deadline:g} s") from None
        except OSError as error:
            raise ServerError(f"cannot reach {url}: {getattr(error, 'reason', error)}") from None
        except http.client.HTTPException, ValueError, KeyError, TypeError:
            raise ServerError(f"{url} does not answer as TF Serving's REST port") from None


class Grpc:
    def __init__(self, url: str, name: str, deadline: float) -> None:
        import grpc  # Only gRPC's users wait for these.

        from export import protos

        scheme, self.address = url.rstrip("/").split("://", 1)
        options = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]
        if scheme == "grpcs":
            self.channel = grpc.secure_channel(
                self.address, grpc.ssl_channel_credentials(), options
            )
        else:
            self.channel = grpc.insecure_channel(self.address, options)
        self.name, self.deadline, self.protos, self.failure = name, deadline, protos, grpc.RpcError

    def metadata(self, version: int | None) -> Metadata:
        def shapes(tensors: Any) -> Shapes:
            return {entry.key: self.protos.sizes(entry.value.shape) for entry in tensors}

        request = self.protos.CLASSES["MetadataRequest"](
            model=self.protos.model_spec(self.name, version), fields=["signature_def"]
        )
        answer = self._call("GetModelMetadata", request, "MetadataResponse")
        signatures = {
            entry.key: Ports(shapes(entry.value.inputs), shapes(entry.value.outputs))
            for entry in answer.metadata[0].value.signatures.entries
        }
        is_named = answer.model.HasField("version")
        return Metadata(answer.model.version.value if is_named else version, signatures)

    def predict(self, version: int | None, signature: str, inputs: Arrays) -> Arrays:
        model = self.protos.model_spec(self.name, version, signature)
        answer = self._call(
            "Predict", self.protos.predict_request(model, inputs), "PredictResponse"
        )
        return {entry.key: self.protos.array(entry.value) for entry in answer.outputs}

    def _call(self, method: str, request: Any, response: str) -> Any:
        call = self.channel.unary_unary(self.protos.SERVICE + method)
        try:
            answer = call(request.SerializeToString(), timeout=self.deadline)
        except self.failure as error:
            raise ServerError(f"{self.address}: {error.code().name}: {error.details()}") from None
        return self.protos.CLASSES[response].FromString(answer)


def _error_text(body: bytes) -> str:
    try:
        return str(json.loads(body)["error"])
    except ValueError, KeyError, TypeError:
        return body[:200].decode(errors="replace")
