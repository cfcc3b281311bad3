import functools
import json
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
import tensorflow as tf
import yaml
from catalogue import BUILT_IN_ONLY, KINDS, assert_same_reports, exhaustive, operator_of
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    wrappers_pb2,
)
from tensorflow.python.framework import kernels
from tensorflow_serving.apis import prediction_log_pb2
from tensorflow_serving.config import model_server_config_pb2

import export
import ldamp_tf
from export import signatures, wire
from export.loading import UNOPTIMISED, Loaded, meta_graph
from ldamp_tf import RecoveryError
from ldamp_tf.diagnostics.verdict import Evidence, report_on
from ldamp_tf.inference import compiled
from ldamp_tf.inference.pipeline import restore
from ldamp_tf.likelihoods import Gaussian

FORMS = ["binary", "own", "colour", "shared_colour", "complex-any", "colour-any", "cdp-ldit"]
FORMS += ["cdp-any-shipped-committee", "block-shipped-committee"]
FORMS += ["bands", "bands-any", "film", "film-any", "fourier-any-plain", "multicoil-any-plain"]
ANY_SIZE = [kind for kind in KINDS if kind not in BUILT_IN_ONLY]
SPARSE = ["sparse", "sparse-nonnegative", "sparse-complex"]
BUILT_IN = [*BUILT_IN_ONLY, "designed", "fields", "noncartesian", "own", "shared_colour"]
# Every kind, likelihood, prior and form once; for any size where that is quick to trace.
USUAL = [
    *(f"{kind}-any-plain-bare" for kind in KINDS if kind not in [*BUILT_IN, "cdp", "hadamard"]),
    *(f"{kind}-plain-bare" for kind in BUILT_IN),
    *("cdp", "cdp-any-plain", "fourier-plain", "matrix-shipped-plain-committee"),
    *("dense-ldamp-plain-bare", "hadamard-any-plain-bare-vamp", *SPARSE),
]
NAMES = exhaustive([*KINDS, *(f"{kind}-any" for kind in ANY_SIZE), *FORMS], USUAL)
OPTIMISED = ["sparse", "cdp-any-plain", "block", "fourier-any"]  # As by a server, which is slow.
INVALID_ARGUMENT = 3
kernels_of = functools.cache(kernels.get_registered_kernels_for_op)


@pytest.fixture(scope="module")
def native(exported, tmp_path_factory):
    """A model's answer to some rows in TensorFlow's C++ loader."""
    folder = tmp_path_factory.mktemp("native")
    library = Path(tf.__file__).with_name("libtensorflow_cc.so.2")
    command = [sys.executable, Path(__file__).with_name("native_loader.py"), library]
    files = {name: str(folder / f"{name}.npz") for name in ("inputs", "outputs")}

    def ask(name, rows):
        model = exported(name)
        signature = meta_graph(model.folder).signature_def["serving_default"]
        np.savez(files["inputs"], **model.inputs | {"y": rows})
        is_optimised = name in OPTIMISED
        job = {
            "model": str(model.folder),
            "config": "" if is_optimised else UNOPTIMISED.SerializeToString().hex(),
            "feeds": {key: tensor.name for key, tensor in signature.inputs.items()},
            "fetches": {key: tensor.name for key, tensor in signature.outputs.items()},
        }
        (folder / "job.json").write_text(json.dumps(job | files))
        print(folder / "job.json", file=loader.stdin, flush=True)
        assert loader.stdout.readline(), "the loader has died"
        return dict(np.load(files["outputs"]))

    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as loader:
        yield ask


@pytest.mark.parametrize("name", NAMES)
def test_the_native_loader_gives_the_librarys_answer(name, exported, native):
    expected, key = exported(name).expected, "x" if name.startswith("sparse") else "image"
    y, close = exported(name).inputs["y"], {"atol": 2e-4 * np.ptp(expected), "rtol": 0}
    np.testing.assert_allclose(native(name, y[3:4])[key], expected[3:4], **close)

    spoiled, good = y.copy(), ~np.isin(np.arange(8), [2, 4])
    spoiled[2], spoiled[4, 0] = np.nan, np.inf
    answer = native(name, spoiled)
    np.testing.assert_array_equal(answer["valid"], good)
    np.testing.assert_allclose(answer[key][good], expected[good], **close)
    assert np.isnan(answer[key][~good]).all()

    if "doubt" in answer:
        model, evidence = exported(name), Evidence(*(answer[key] for key in wire.EVIDENCE))
        layout, shown = model.operator.layout, model.operator.shown
        report = report_on(answer["image"], evidence, [None] * 8, layout, shown, True)
        assert_same_reports(report, model.report, np.flatnonzero(good))
        assert np.isnan(report.uncertainty[~good]).all()
    assert ("doubt" in answer) == (key == "image" and "bare" not in name)

    refusal = native(name, y[:, : y.shape[1] // 2])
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
            for kernel in kernels_of(node.op).kernel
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


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["cdp", "matrix", "block", "fourier"])
def test_built_in_image_models_compile_under_xla(name, exported):
    model = exported(name)
    loaded = tf.saved_model.load(str(model.folder))
    answer = tf.function(loaded.serve, jit_compile=True)(model.inputs["y"][:1])
    np.testing.assert_allclose(answer["image"], model.expected[:1], atol=1e-3)


@pytest.mark.parametrize("kind", [*BUILT_IN_ONLY, "own"])
def test_what_cannot_take_any_size_says_so(kind, stored, tmp_path):
    operator, model = operator_of(kind, (16, 16)), stored / "denoiser.keras"
    with pytest.raises(ldamp_tf.InputError, match="export it built in"):
        export.export_recovery(tmp_path / "served", operator, model=model, any_size=True)
    assert not any(tmp_path.iterdir())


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
    version = exported("own-plain-bare").folder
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
    assert not (exported("cdp-any-plain").folder / "assets.extra" / "batching.config").exists()

    loaded = Loaded(version)
    records = list(tf.data.TFRecordDataset(str(extra / "tf_serving_warmup_requests")))
    assert len(records) == 2
    for record in records:
        request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {key: tf.make_ndarray(value) for key, value in request.inputs.items()}
        assert np.all(loaded(inputs, request.model_spec.signature_name)["valid"])


def test_the_operator_is_stored_once(exported):
    model = exported("dense-ldamp-plain-bare")
    size = sum(file.stat().st_size for file in model.folder.rglob("*") if file.is_file())
    matrix = model.operator.arrays["matrix"].numpy().nbytes
    assert size < 1.5 * matrix


def test_versions_count_up_and_a_failed_check_publishes_nothing(run, tmp_path, monkeypatch, stored):
    operator = operator_of("dense", (8, 8)).replace(detector=Gaussian())
    ldamp_tf.save_measurements(tmp_path / "m.npz", np.ones(128), operator)
    (tmp_path / "served" / "9").mkdir(parents=True)
    model = stored / "denoiser.keras"
    flags = f"--method=ldit --model='{model}' --iterations=1 --output=served"
    result = run(f"ldamp-export --measurements=m.npz {flags}")
    assert (result.stdout, result.stderr) == ("served/10\n", "")
    honest = Loaded.__call__
    monkeypatch.setattr(
        Loaded, "__call__", lambda self, inputs, name: honest(self, {"y": 1.01 * inputs["y"]}, name)
    )
    with pytest.raises(RecoveryError, match="differs"):
        export.export_recovery(tmp_path / "served", operator, "ldit", model, 1)
    assert sorted(path.name for path in (tmp_path / "served").iterdir()) == ["10", "9"]


def test_a_long_request_goes_through_in_chunks(exported, stored, monkeypatch):
    model, sizes = exported("cdp-any-plain"), []

    def watched(solver, rows):
        sizes.append(len(rows))
        return restore(solver, rows)

    monkeypatch.setattr(compiled, "CHUNK_PIXELS", 3 * model.operator.pixels)
    monkeypatch.setattr(signatures, "restore", watched)
    denoiser = ldamp_tf.load_model(stored / "denoiser.keras")
    solving = functools.partial(compiled.solver_for, denoiser, iterations=2, likelihood=Gaussian())
    (signature,) = signatures.built_in(
        solving, model.operator, signatures.Answering(verdict=False)
    ).signatures
    answer = signature.function(tf.constant(model.inputs["y"]))
    np.testing.assert_allclose(answer["image"], model.expected, atol=1e-4)
    assert sizes == [3, 3, 3]
