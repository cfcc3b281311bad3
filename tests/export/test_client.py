"""The client, against a small stand-in that speaks TF Serving's protos and runs the exports."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis import get_model_metadata_pb2 as metadata_pb2
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

import ldamp_tf
from export import Client, ServerError
from ldamp_tf import InputError
from ldamp_tf.operators import random_operator


class Refusal(Exception):
    """Its arguments are the gRPC code, the HTTP status and the message."""


class Models(prediction_service_pb2_grpc.PredictionServiceServicer):
    def __init__(self, exported):
        self.folders = {name: exported(name).folder for name in ("cdp", "cdp-any", "sparse")}
        self.loaded = {name: tf.saved_model.load(str(path)) for name, path in self.folders.items()}

    def check(self, name):
        if name == "slow":
            time.sleep(1)
        if name not in self.folders:
            raise Refusal(
                grpc.StatusCode.NOT_FOUND, 404, f"Servable not found for request: Latest({name})"
            )

    def metadata(self, name):
        self.check(name)
        graph = SavedModel.FromString(
            (self.folders[name] / "saved_model.pb").read_bytes()
        ).meta_graphs[0]
        return metadata_pb2.SignatureDefMap(signature_def=graph.signature_def)

    def run(self, name, signature, inputs):
        self.check(name)
        function = self.loaded[name].signatures[signature]
        specs = function.structured_input_signature[1]
        try:
            answer = function(
                **{key: tf.constant(value, specs[key].dtype) for key, value in inputs.items()}
            )
        except tf.errors.InvalidArgumentError as error:
            raise Refusal(grpc.StatusCode.INVALID_ARGUMENT, 400, error.message) from None
        return {key: value.numpy() for key, value in answer.items()}

    def GetModelMetadata(self, request, context):
        assert request.metadata_field == ["signature_def"]
        response = metadata_pb2.GetModelMetadataResponse()
        try:
            response.metadata["signature_def"].Pack(self.metadata(request.model_spec.name))
        except Refusal as refusal:
            context.abort(*refusal.args[::2])
        return response

    def Predict(self, request, context):
        inputs = {key: tf.make_ndarray(value) for key, value in request.inputs.items()}
        try:
            answer = self.run(request.model_spec.name, request.model_spec.signature_name, inputs)
        except Refusal as refusal:
            context.abort(*refusal.args[::2])
        return predict_pb2.PredictResponse(
            outputs={k: tf.make_tensor_proto(v) for k, v in answer.items()}
        )


class Rest(BaseHTTPRequestHandler):
    def do_GET(self):
        def metadata(name):
            found = json_format.MessageToDict(
                self.server.models.metadata(name), preserving_proto_field_name=True
            )
            return {"metadata": {"signature_def": found}}

        self.reply(metadata, "/metadata")

    def do_POST(self):
        def predict(name):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = self.server.models.run(name, body["signature_name"], body["inputs"])
            return {"outputs": {key: value.tolist() for key, value in answer.items()}}

        self.reply(predict, ":predict")

    def reply(self, compute, suffix):
        try:
            status, body = 200, compute(self.path.removeprefix("/v1/models/").removesuffix(suffix))
        except Refusal as refusal:
            status, body = refusal.args[1], {"error": refusal.args[2]}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture(scope="module")
def addresses(exported):
    rest, server = ThreadingHTTPServer(("127.0.0.1", 0), Rest), grpc.server(ThreadPoolExecutor(2))
    rest.models = Models(exported)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(rest.models, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    threading.Thread(target=rest.serve_forever, daemon=True).start()
    yield {"rest": f"http://127.0.0.1:{rest.server_port}", "grpc": f"grpc://127.0.0.1:{port}"}
    rest.shutdown()
    server.stop(0)


@pytest.fixture(params=["rest", "grpc"])
def address(request, addresses):
    return addresses[request.param]


@pytest.mark.parametrize("name", ["cdp", "cdp-any"])
def test_images(address, exported, name):
    model = exported(name)
    found = Client(address, name).recover(model.y, model.operator)
    np.testing.assert_allclose(found, model.expected[..., 0], atol=1e-4)


def test_vectors(address, exported):
    model = exported("sparse")
    np.testing.assert_allclose(Client(address, "sparse").solve(model.y), model.expected, atol=1e-3)


def test_failures_come_in_the_servers_words(address, exported):
    y = exported("sparse").y
    with pytest.raises(ServerError, match=r"Servable not found for request: Latest\(gone\)"):
        Client(address, "gone").solve(y)
    with pytest.raises(ServerError, match="expected shape"):
        Client(address, "sparse").solve(y[:, 1:])
    with pytest.raises(ServerError, match=r"\[1\] are not valid"):
        Client(address, "sparse").solve([y[0], y[1] * np.nan])
    with pytest.raises(ServerError, match=r"(?i)deadline"):
        Client(address, "slow", deadline=0.1).solve(y)


def test_measurements_of_another_operator_are_refused(address, exported):
    model = exported("cdp")
    with pytest.raises(InputError, match="another operator"):
        Client(address, "cdp").recover(
            model.y, random_operator("cdp", model.operator.image_shape[:2], 0.3, seed=1)
        )


def test_the_command(addresses, exported, run, tmp_path):
    model = exported("cdp")
    ldamp_tf.save_measurements(tmp_path / "m.npz", model.y[0], model.operator)
    run(f"ldamp-client m.npz --server={addresses['grpc']} --name=cdp --output=x.npy")
    np.testing.assert_allclose(np.load(tmp_path / "x.npy"), model.expected[0, ..., 0], atol=1e-4)
