import functools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import yaml
from catalogue import KINDS
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    wrappers_pb2,
)
from model_server import meta_graph
from tensorflow.python.framework import kernels
from tensorflow_serving.apis import prediction_log_pb2
from tensorflow_serving.config import model_server_config_pb2

import export
import ldamp_tf
from export import signatures
from ldamp_tf import RecoveryError
from ldamp_tf.inference import compiled, models
from ldamp_tf.inference.compiled import Compiled
from ldamp_tf.inference.pipeline import restore
from ldamp_tf.operators import random_operator

NAMES = [
    *KINDS,
    *(f"{kind}-any" for kind in KINDS),
    *("binary", "own", "colour", "shared_colour", "dense-ldamp", "cdp-ldit", "complex-any"),
    *("sparse", "sparse-nonnegative", "sparse-complex"),
]
INVALID_ARGUMENT = 3


@pytest.fixture(scope="module")
def native(exported, tmp_path_factory):
    """Each model's answers in TensorFlow's C++ loader, by name and request."""
    folder, jobs = tmp_path_factory.mktemp("native"), []
    for name in NAMES:
        model = exported(name)
        signature, y = meta_graph(model.folder).signature_def["serving_default"], model.inputs["y"]
        spoiled = y.copy()
        spoiled[2, 5], spoiled[4, 0] = np.nan, np.inf
        for request, rows in {
            "eight": y,
            "one": y[3:4],
            "nan": spoiled,
            "short": y[:, : y.shape[1] // 2],
        }.items():
            np.savez(folder / f"{name}-{request}-in.npz", **model.inputs | {"y": rows})
            jobs.append(
                {
                    "model": str(model.folder),
                    "feeds": {key: tensor.name for key, tensor in signature.inputs.items()},
                    "fetches": {key: tensor.name for key, tensor in signature.outputs.items()},
                    "inputs": str(folder / f"{name}-{request}-in.npz"),
                    "outputs": str(folder / f"{name}-{request}.npz"),
                }
            )
    (folder / "jobs.json").write_text(json.dumps(jobs))
    library = Path(tf.__file__).with_name("libtensorflow_cc.so.2")
    subprocess.run(
        [
            sys.executable,
            Path(__file__).with_name("native_loader.py"),
            library,
            folder / "jobs.json",
        ],
        check=True,
    )
    return lambda name, request: dict(np.load(folder / f"{name}-{request}.npz"))


@pytest.mark.parametrize("name", NAMES)
def test_the_native_loader_gives_the_librarys_answer(name, exported, native):
    expected, key = exported(name).expected, "x" if name.startswith("sparse") else "image"
    close = {"atol": 1e-4 * np.ptp(expected), "rtol": 0}
    assert set(native(name, "eight")) == {key, "valid"}
    np.testing.assert_allclose(native(name, "eight")[key], expected, **close)
    np.testing.assert_allclose(native(name, "one")[key], expected[3:4], **close)

    answer, good = native(name, "nan"), ~np.isin(np.arange(8), [2, 4])
    np.testing.assert_array_equal(answer["valid"], good)
    np.testing.assert_allclose(answer[key][good], expected[good], **close)
    assert np.isnan(answer[key][~good]).all()

    refusal = native(name, "short")
    assert refusal["code"] == INVALID_ARGUMENT
    assert any(
        words in str(refusal["message"]) for words in ("expected shape", "the operator gives")
    )


@pytest.mark.parametrize("name", NAMES)
def test_every_compute_op_has_a_gpu_kernel(name, exported):
    if not tf.test.is_built_with_cuda():
        pytest.skip("this build of TensorFlow lists no GPU kernels")

    def has_kernel(node):
        return any(
            kernel.device_type in ("GPU", "DEFAULT")
            and all(
                node.attr[c.name].type in c.allowed_values.list.type
                for c in kernel.constraint
                if node.attr[c.name].type
            )
            for kernel in kernels.get_registered_kernels_for_op(node.op).kernel
        )

    def computes(node):
        # Whole numbers and truth values are sizes and indices, which TensorFlow keeps on the host.
        types = [tf.as_dtype(attr.type) for attr in node.attr.values() if attr.type]
        return any(dtype.is_floating or dtype.is_complex for dtype in types)

    functions = meta_graph(exported(name).folder).graph_def.library.function
    nodes = [node for function in functions for node in function.node_def]
    assert not any(
        "PyFunc" in node.op or node.attr["_XlaMustCompile"].b
        for node in nodes
        if "_XlaMustCompile" in node.attr or "PyFunc" in node.op
    )
    computing = list(filter(computes, nodes))
    assert len(computing) > 100
    assert {node.op for node in computing if not has_kernel(node)} == set()


@pytest.mark.parametrize("name", ["cdp", "matrix", "block", "fourier"])
def test_built_in_image_models_compile_under_xla(name, exported):
    model = exported(name)
    loaded = tf.saved_model.load(str(model.folder))
    answer = tf.function(loaded.serve, jit_compile=True)(model.inputs["y"][:1])
    np.testing.assert_allclose(answer["image"], model.expected[:1], atol=1e-3)


def batching_parameters():
    """tensorflow-serving-api lacks this message, so its fields are declared as in the server."""
    file = descriptor_pb2.FileDescriptorProto(
        name="batching.proto", dependency=[wrappers_pb2.DESCRIPTOR.name]
    )
    message = file.message_type.add(name="BatchingParameters")
    names = ["max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"]
    for number, name in enumerate(names, 1):
        message.field.add(
            name=name, number=number, label=1, type=11, type_name=".google.protobuf.Int64Value"
        )
    descriptor_pool.Default().Add(file)
    return message_factory.GetMessageClass(
        descriptor_pool.Default().FindMessageTypeByName(message.name)
    )()


def test_assets_parse_and_fit_together(exported):
    version = exported("cdp").folder
    extra = version / "assets.extra"
    config = text_format.Parse(
        (extra / "models.config").read_text(), model_server_config_pb2.ModelServerConfig()
    )
    assert (
        text_format.Parse(
            (extra / "batching.config").read_text(), batching_parameters()
        ).max_batch_size.value
        > 1
    )
    for service in yaml.safe_load((extra / "compose.yaml").read_text())["services"].values():
        mounts = {
            target: (extra / source).resolve()
            for source, target, _ in (v.split(":") for v in service["volumes"])
        }
        assert mounts[config.model_config_list.config[0].base_path] == version.parent
        files = [Path(flag.split("=")[1]) for flag in service["command"] if "file=" in flag]
        assert files and all((mounts[str(file.parent)] / file.name).exists() for file in files)
    assert not (exported("cdp-any").folder / "assets.extra" / "batching.config").exists()

    loaded = tf.saved_model.load(str(version))
    records = list(tf.data.TFRecordDataset(str(extra / "tf_serving_warmup_requests")))
    assert len(records) == 2
    for record in records:
        request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {key: tf.make_ndarray(value) for key, value in request.inputs.items()}
        assert np.all(loaded.signatures[request.model_spec.signature_name](**inputs)["valid"])


def test_the_operator_and_the_weights_are_stored_once(exported):
    model = exported("matrix")
    size = sum(file.stat().st_size for file in model.folder.rglob("*") if file.is_file())
    matrix = model.operator.arrays["matrix"].numpy().nbytes
    assert size < models.SHIPPED.stat().st_size + 1.5 * matrix


def test_versions_count_up_and_a_failed_check_publishes_nothing(
    run, tmp_path, monkeypatch, exported
):
    model = exported("matrix")
    ldamp_tf.save_measurements(tmp_path / "m.npz", model.y[0], model.operator)
    (tmp_path / "served" / "9").mkdir(parents=True)
    result = run("ldamp-export --measurements=m.npz --iterations=1 --output=served")
    assert (result.stdout, result.stderr) == ("served/10\n", "")
    honest = Compiled.__call__
    monkeypatch.setattr(Compiled, "__call__", lambda self, y, noise: honest(self, 1.01 * y, noise))
    with pytest.raises(RecoveryError, match="differs"):
        export.export_recovery(
            tmp_path / "served", random_operator("gaussian", (24, 24), 0.3), iterations=1
        )
    assert sorted(path.name for path in (tmp_path / "served").iterdir()) == ["10", "9"]


def test_a_long_request_goes_through_in_chunks(exported, stored, monkeypatch):
    model, sizes = exported("cdp"), []

    def watched(solver, rows):
        tf.numpy_function(lambda count: sizes.append(count) or True, [tf.shape(rows)[0]], tf.bool)
        return restore(solver, rows)

    monkeypatch.setattr(compiled, "CHUNK_PIXELS", 3 * model.operator.pixels)
    monkeypatch.setattr(signatures, "restore", watched)
    solving = functools.partial(
        compiled.solver_for, ldamp_tf.load_model(stored / "denoiser.keras"), iterations=3
    )
    (signature,) = signatures.built_in(solving, model.operator, "float32").signatures
    answer = tf.function(signature.function, signature.specs, autograph=False)(model.inputs["y"])
    np.testing.assert_allclose(answer["image"], model.expected, atol=1e-4)
    assert sizes == [3, 3, 3]
