"""A stand-in for TF Serving, started from an export's Compose file as the real one would be.

Beside each rule is the file of tensorflow/serving (or, where named, of tensorflow) that has it.
"""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import grpc
import numpy as np
import tensorflow as tf
import yaml
from google.protobuf import json_format, text_format
from grpc import StatusCode
from tensorflow_serving.apis import get_model_metadata_pb2 as metadata_pb2
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2, prediction_service_pb2_grpc
from tensorflow_serving.config import model_server_config_pb2

from export.loading import Loaded

# model_servers/http_server.cc; the others that are raised here are 400.
HTTP_STATUS = {StatusCode.NOT_FOUND: 404, StatusCode.DEADLINE_EXCEEDED: 504}
PATH = re.compile(r"/v1/models/([^/:]+)(?:/versions/(\d+))?(?:/metadata|:predict)")


class Refusal(Exception):
    """Its arguments are the gRPC code and the message."""


class Server(prediction_service_pb2_grpc.PredictionServiceServicer):
    """`flags` are added to those of the Compose file in `version`; None takes one away.

    Each of `strangers` is another user's y, which arrives together with one request.
    `seconds` is how long a request counts as having run, and `rows` lists the requests' lengths.
    """

    def __init__(self, version, load=Loaded, **flags):
        extra = version / "assets.extra"
        service = yaml.safe_load((extra / "compose.yaml").read_text())["services"]["gpu"]
        mounts = {v.split(":")[1]: (extra / v.split(":")[0]).resolve() for v in service["volumes"]}
        given = dict(flag.removeprefix("--").partition("=")[::2] for flag in service["command"])
        self.flags = {name: value for name, value in (given | flags).items() if value is not None}
        self.strangers, self.seconds, self.rows, self.most_batch = [], 0, [], None

        def read(flag):
            return (mounts[str((file := Path(self.flags[flag])).parent)] / file.name).read_text()

        if "enable_batching" in self.flags:
            self.most_batch = int(
                re.search(r"max_batch_size\D*(\d+)", read("batching_parameters_file"))[1]
            )
        whole = text_format.Parse(
            read("model_config_file"), model_server_config_pb2.ModelServerConfig()
        )
        (config,) = whole.model_config_list.config
        found = {int(p.name): p for p in mounts[config.base_path].iterdir() if p.name.isdecimal()}
        # sources/storage_path/file_system_storage_path_source.cc: by default, the latest alone.
        policy = config.model_version_policy
        count = len(found) if policy.HasField("all") else max(policy.latest.num_versions, 1)
        self.name, self.folders = config.name, {k: found[k] for k in sorted(found)[-count:]}
        self.models = {number: load(folder) for number, folder in self.folders.items()}
        for number, folder in self.folders.items():
            # servables/tensorflow/saved_model_warmup.cc: a version that fails these does not load.
            for record in tf.data.TFRecordDataset(
                str(folder / "assets.extra/tf_serving_warmup_requests")
            ):
                request = prediction_log_pb2.PredictionLog.FromString(
                    record.numpy()
                ).predict_log.request
                self._run(number, request.model_spec.signature_name, self._arrays(request))

    def __enter__(self):
        self.rest, self.grpc = (
            ThreadingHTTPServer(("127.0.0.1", 0), Rest),
            grpc.server(ThreadPoolExecutor(2)),
        )
        self.rest.owner = self
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, self.grpc)
        self.addresses = {
            "rest": f"http://127.0.0.1:{self.rest.server_port}",
            "grpc": f"grpc://127.0.0.1:{self.grpc.add_insecure_port('127.0.0.1:0')}",
        }
        self.grpc.start()
        threading.Thread(target=self.rest.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.rest.shutdown()
        self.rest.server_close()
        self.grpc.stop(0)

    def version(self, name, wanted):
        if name != self.name or wanted not in (None, *self.models):
            which = f"Latest({name})" if wanted is None else f"Specific({name}, {wanted})"
            raise Refusal(StatusCode.NOT_FOUND, f"Servable not found for request: {which}")
        return max(self.models) if wanted is None else wanted

    def signatures(self, number):
        return metadata_pb2.SignatureDefMap(signature_def=self.models[number].signatures)

    def specs(self, number, signature):
        return self.models[number].signatures[signature].inputs

    def predict(self, number, signature, inputs, timeout):
        # servables/tensorflow/predict_util.cc
        if set(inputs) != set(self.specs(number, signature)):
            raise Refusal(StatusCode.INVALID_ARGUMENT, "input size does not match signature")
        if "y" in inputs:
            self.rows.append(len(inputs["y"]))
            if self.seconds > timeout:
                raise Refusal(StatusCode.DEADLINE_EXCEEDED, "Timed out waiting for notification")
        return self._run(number, signature, inputs)

    def _run(self, number, signature, inputs):
        count = len(next(iter(inputs.values())))
        if self.most_batch:
            inputs = self._merged(inputs, count)
        try:
            answer = self.models[number](inputs, signature)
        except tf.errors.InvalidArgumentError as error:
            raise Refusal(StatusCode.INVALID_ARGUMENT, error.message) from None
        return {k: v[: count if self.most_batch else None] for k, v in answer.items()}

    def _merged(self, inputs, count):
        # batching/batching_session.cc
        if any(len(array) != count for array in inputs.values()):
            message = "Batching Run() input tensors must have equal 0th-dimension size"
            raise Refusal(StatusCode.INVALID_ARGUMENT, message)
        # tensorflow: core/kernels/batching_util/shared_batch_scheduler.h
        if count > self.most_batch:
            message = f"Task size {count} is larger than maximum input batch size {self.most_batch}"
            raise Refusal(StatusCode.INVALID_ARGUMENT, message)
        if "y" not in inputs or not self.strangers:
            return inputs
        # batching/batching_session.cc: all requests of a batch fail together.
        if (other := self.strangers.pop()).shape[1:] != inputs["y"].shape[1:]:
            message = "Tensors with name 'y' from different tasks have different shapes"
            raise Refusal(StatusCode.FAILED_PRECONDITION, message)
        return {"y": np.concatenate([inputs["y"], other])}

    def _arrays(self, request):
        return {key: tf.make_ndarray(value) for key, value in request.inputs.items()}

    def _version_of(self, spec):
        return self.version(spec.name, spec.version.value if spec.HasField("version") else None)

    def GetModelMetadata(self, request, context):
        assert request.metadata_field == ["signature_def"]
        try:
            number = self._version_of(request.model_spec)
        except Refusal as refusal:
            context.abort(*refusal.args)
        response = metadata_pb2.GetModelMetadataResponse(model_spec={"version": {"value": number}})
        response.metadata["signature_def"].Pack(self.signatures(number))
        return response

    def Predict(self, request, context):
        spec, inputs = request.model_spec, self._arrays(request)
        try:
            # model_servers/prediction_service_impl.cc: the limit is the client's own deadline.
            answer = self.predict(
                self._version_of(spec), spec.signature_name, inputs, context.time_remaining()
            )
        except Refusal as refusal:
            context.abort(*refusal.args)
        response = predict_pb2.PredictResponse()
        for key, array in answer.items():
            # servables/tensorflow/predict_util.cc: values go in the typed fields.
            tensor = response.outputs[key]
            tensor.dtype = tf.as_dtype(array.dtype).as_datatype_enum
            tensor.tensor_shape.CopyFrom(tf.TensorShape(array.shape).as_proto())
            field = {"f": tensor.float_val, "i": tensor.int_val, "b": tensor.bool_val}
            field[array.dtype.kind].extend(array.ravel().tolist())
        return response


class Rest(BaseHTTPRequestHandler):
    def do_GET(self):
        def metadata(server, number):
            found = json_format.MessageToDict(
                server.signatures(number), preserving_proto_field_name=True
            )
            return {"model_spec": {"version": str(number)}, "metadata": {"signature_def": found}}

        self.reply(metadata)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))

        def predict(server, number):
            # util/json_tensor.cc: it goes by the signature's inputs, and so drops all others.
            specs = server.specs(number, signature := body["signature_name"])
            for name in set(specs) - set(body["inputs"]):
                raise Refusal(StatusCode.INVALID_ARGUMENT, f"Missing named input: {name}")
            inputs = {
                k: np.array(body["inputs"][k], tf.as_dtype(v.dtype).as_numpy_dtype)
                for k, v in specs.items()
            }
            # model_servers/main.cc
            timeout = int(server.flags.get("rest_api_timeout_in_ms", 30_000)) / 1000
            answer = {
                k: v.tolist() for k, v in server.predict(number, signature, inputs, timeout).items()
            }
            # util/json_tensor.cc: a lone output loses its name.
            return {"outputs": answer if len(answer) > 1 else answer.popitem()[1]}

        self.reply(predict)

    def reply(self, compute):
        server, (name, wanted) = self.server.owner, PATH.fullmatch(self.path).groups()
        try:
            status, body = 200, compute(server, server.version(name, wanted and int(wanted)))
        except Refusal as refusal:
            status, body = HTTP_STATUS.get(refusal.args[0], 400), {"error": refusal.args[1]}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
