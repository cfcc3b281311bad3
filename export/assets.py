"""The files that TF Serving wants beside a model, written into its `assets.extra`."""

from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2
from tensorflow_serving.config import model_server_config_pb2

from export.signatures import Servable
from ldamp_tf.core.errors import InputError

REST_TIMEOUT_MS = 3_600_000  # The server's own 30 s would come before a client's deadline.
BATCHING = """\
max_batch_size {{ value: {size} }}
batch_timeout_micros {{ value: 2000 }}
max_enqueued_batches {{ value: 64 }}
num_batch_threads {{ value: 2 }}
"""
COMPOSE = """\
# docker compose up cpu, or: docker compose up gpu
x-server: &server
  command: [{command}]
  # The server has no authentication, so only this machine may reach it.
  ports: ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]
  volumes: ["../..:/models/{name}:ro", ".:/config:ro"]

services:
  cpu:
    <<: *server
    image: tensorflow/serving:${{TF_SERVING_VERSION:-latest}}
    environment:
      TF_ENABLE_ONEDNN_OPTS: "1"
  gpu:
    <<: *server
    image: tensorflow/serving:${{TF_SERVING_VERSION:-latest}}-gpu
    profiles: [gpu]
    environment:
      # TF32 keeps 10 bits, which would drown a divergence probe and coarsen the linear steps.
      NVIDIA_TF32_OVERRIDE: "0"
      TF_FORCE_GPU_ALLOW_GROWTH: "true"
    deploy:
      resources:
        reservations:
          devices: [{{driver: nvidia, count: 1, capabilities: [gpu]}}]
"""


def check_neighbours(folder: Path, servable: Servable, batching: bool) -> None:
    """A server that batches does so for all versions, and one of any size cannot load in it."""
    if batching and not servable.most_batch:
        raise InputError("`batching` needs the operator built in; drop it, or `any_size`")
    for compose in sorted(folder.glob("[0-9]*/assets.extra/compose.yaml")):
        version = compose.parents[1]
        if not servable.most_batch and "--enable_batching" in compose.read_text():
            raise InputError(
                f"{version} is served with batching, where `any_size` cannot load; "
                "choose another `output`"
            )
        if batching and not compose.with_name("batching.config").exists():
            raise InputError(
                f"{version} takes any size, and cannot load with `batching`; "
                "choose another `output`"
            )


def write(version: Path, name: str, servable: Servable, batching: bool) -> None:
    folder = version / "assets.extra"
    folder.mkdir()
    config = model_server_config_pb2.ModelServerConfig()
    config.model_config_list.config.add(
        name=name,
        base_path=f"/models/{name}",
        model_platform="tensorflow",
        model_version_policy={"all": {}},  # Without it, only the latest is served.
    )
    (folder / "models.config").write_text(str(config))
    flags = [
        "--model_config_file=/config/models.config",
        f"--rest_api_timeout_in_ms={REST_TIMEOUT_MS}",
    ]
    if servable.most_batch:
        (folder / "batching.config").write_text(BATCHING.format(size=servable.most_batch))
    if batching:
        flags += ["--enable_batching", "--batching_parameters_file=/config/batching.config"]
    command = ", ".join(f'"{flag}"' for flag in flags)
    (folder / "compose.yaml").write_text(COMPOSE.format(name=name, command=command))

    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for signature in servable.signatures:
            # A lone row and a batch take different kernels. An operator's arrays go only once.
            for rows in (1, None) if servable.most_batch else (1,):
                inputs = {**signature.request, "y": signature.request["y"][:rows]}
                request = predict_pb2.PredictRequest(
                    model_spec={"name": name, "signature_name": signature.name},
                    inputs={key: tf.make_tensor_proto(value) for key, value in inputs.items()},
                )
                log = prediction_log_pb2.PredictionLog(predict_log={"request": request})
                writer.write(log.SerializeToString())
