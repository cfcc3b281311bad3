"""The files that TF Serving wants beside a model, written into its `assets.extra`."""

from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2
from tensorflow_serving.config import model_server_config_pb2

from export.signatures import Signature
from export.transports import predict_request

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
    deploy:
      resources:
        reservations:
          devices: [{{driver: nvidia, count: 1, capabilities: [gpu]}}]
"""


def write(version: Path, name: str, signature: Signature) -> None:
    folder = version / "assets.extra"
    folder.mkdir()
    config = model_server_config_pb2.ModelServerConfig()
    config.model_config_list.config.add(
        name=name, base_path=f"/models/{name}", model_platform="tensorflow"
    )
    (folder / "models.config").write_text(str(config))
    flags = ["--model_config_file=/config/models.config"]
    if signature.most_batch:
        batching = BATCHING.format(size=signature.most_batch)
        (folder / "batching.config").write_text(batching)
        flags += ["--enable_batching", "--batching_parameters_file=/config/batching.config"]
    command = ", ".join(f'"{flag}"' for flag in flags)
    (folder / "compose.yaml").write_text(COMPOSE.format(name=name, command=command))

    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        # A lone row and a batch take different kernels. An operator's arrays are sent only once.
        for rows in (1, None) if signature.most_batch else (1,):
            request = predict_request(
                name, None, {**signature.request, "y": signature.request["y"][:rows]}
            )
            log = prediction_log_pb2.PredictionLog(predict_log={"request": request})
            writer.write(log.SerializeToString())
