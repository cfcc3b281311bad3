"""The client, against a stand-in that follows TF Serving's rules and runs the exports."""

import functools
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from catalogue import assert_same_reports, operator_of, scenes, untraced
from model_server import Refusal, Server

import export
import ldamp_tf
from export import Client, InvalidRows, ServerError, forms, wire
from export.description import Description, normalised
from export.loading import Loaded
from ldamp_tf import InputError
from ldamp_tf import operators as ops
from ldamp_tf.likelihoods import Gaussian

BATCHING = {"enable_batching": "", "batching_parameters_file": "/config/batching.config"}
SHAPE = (24, 40)


@pytest.fixture(scope="module")
def load():
    return functools.cache(Loaded)


@pytest.fixture(params=["rest", "grpc"])
def serve(request, exported, load):
    """Starts a server for an export, and gives a client of it that also holds the `server`."""
    servers = []

    def start(version, options={}, **flags):  # noqa: B006
        version = exported(version).folder if isinstance(version, str) else version
        servers.append(Server(version, load, **flags).__enter__())
        client = Client(servers[-1].addresses[request.param], **options)
        client.server = servers[-1]
        return client

    yield start
    for server in servers:
        server.__exit__()


def in_library(operator, method, stored):
    y = ops.simulate(operator, scenes(operator, 1)[0])
    with untraced():
        options = {"precision": "float32", "likelihood": Gaussian()}
        return y, ldamp_tf.recover(y, operator, method, stored / "denoiser.keras", 2, **options)


@pytest.mark.parametrize(
    "name", ["cdp", "cdp-any-plain", "shared_colour-plain-bare", "own-plain-bare"]
)
def test_images(serve, exported, name):
    model = exported(name)
    found = serve(name).recover(model.y, model.operator)
    np.testing.assert_allclose(model.operator.layout.to_planes(found), model.expected, atol=1e-4)


def test_a_served_result_is_examined_as_in_the_library(serve, exported):
    model = exported("cdp")
    report = serve("cdp").examine(model.y, model.operator)
    assert_same_reports(report, model.report, range(8))
    assert 9 in report.verdicts[1].set_aside and 20 in report.verdicts[5].set_aside
    single = serve("cdp").examine(model.y[0], model.operator)
    assert single.image.shape == single.uncertainty.shape == SHAPE


def test_an_export_without_a_verdict_gives_the_picture_alone(serve, exported, run, tmp_path):
    model, client = exported("dense-ldamp-plain-bare"), serve("dense-ldamp-plain-bare")
    ldamp_tf.save_measurements(tmp_path / "m.npz", model.y[0], model.operator)
    line = f"ldamp-client m.npz --output=x.npy --server={client.server.addresses['rest']}"
    assert "gives no verdict" in run(f"{line} --strict", status=1).stderr
    assert run(line).stdout == "x.npy\n"
    np.testing.assert_allclose(np.load(tmp_path / "x.npy"), model.expected[0, ..., 0], atol=1e-3)


@pytest.mark.exhaustive
def test_two_sets_of_coil_maps_show_as_one_image(serve, stored, tmp_path, rng):
    maps = rng.standard_normal((2, 3, 16, 32)).view(complex)
    operator, model = ops.MultiCoil(rng.random((16, 16)) < 0.5, maps), stored / "denoiser.keras"
    y, expected = in_library(operator, "auto", stored)
    report = serve(export.export_recovery(tmp_path, operator, "auto", model, 2)).examine(
        y, operator
    )
    np.testing.assert_allclose(report.image, expected, atol=1e-3, strict=True)
    assert report.uncertainty.shape == (16, 16)


def test_vectors(serve, exported):
    model = exported("sparse")
    np.testing.assert_allclose(serve("sparse").solve(model.y), model.expected, atol=1e-3)


@pytest.mark.parametrize("kind", ["hadamard", "fourier"])
def test_any_size_follows_a_scrambling_and_a_complex_image(kind, serve, stored, rng):
    plain = operator_of(kind, (16, 32))
    if kind == "fourier":
        operator = ops.Fourier(plain.mask)
    else:
        operator = ops.Hadamard(plain.arrays["patterns"], (16, 32), rng.permutation(512))
    method, suffix = ("auto", "") if kind == "fourier" else ("vamp", "-vamp")
    y, expected = in_library(operator, method, stored)
    np.testing.assert_allclose(
        serve(f"{kind}-any-plain-bare{suffix}").recover(y, operator),
        expected,
        atol=1e-3,
        strict=True,
    )


def test_a_file_by_hand_may_have_other_types_and_leave_out_what_is_optional(serve, exported):
    model = exported("block-any-plain-bare")
    fields = {
        "operator": b"block",
        "shape": [35.0, 18, 1],
        "matrix": np.float64(model.operator.arrays["matrix"]),
        "y": model.y,
        "mine": 1,
    }
    found = serve("block-any-plain-bare").recover(fields)
    np.testing.assert_allclose(found, model.expected[..., 0], atol=1e-4)


def test_measurements_of_another_operator_are_refused(serve):
    for name, operator, words in [
        ("cdp", ops.random_operator("cdp", SHAPE, 0.3, seed=1), "phases, samples"),
        ("cdp", operator_of("cdp", SHAPE).replace(detector=Gaussian()), "likelihood"),
        ("cdp-any-plain", operator_of("shared_colour", SHAPE), "channels"),
        ("cdp-any-plain", operator_of("fourier", SHAPE), "kind"),
    ]:
        with pytest.raises(InputError, match=f"another operator, which differs in its {words};"):
            serve(name).recover(ops.simulate(operator, scenes(operator, 1)[0]), operator)


def test_a_built_in_operator_refuses_an_array_that_it_lacks(rng):
    plain = operator_of("hadamard", SHAPE)
    described = Description([variant.form(wire.DEFAULT, False) for variant in forms.same_as(plain)])
    fields = forms.fields_for(plain, described) | {"y": np.zeros(plain.samples)}
    described.form_for(normalised(fields), "ldamp")
    with pytest.raises(InputError, match="differs in its permutation;"):
        described.form_for(normalised(fields | {"permutation": rng.permutation(2048)}), "ldamp")


def test_failures_come_in_the_servers_words(serve, exported):
    y = exported("sparse").y
    with pytest.raises(ServerError, match=r"Servable not found for request: Latest\(gone\)"):
        serve("sparse", {"name": "gone"}).solve(y)
    with pytest.raises(ServerError, match=r"returns .*, not x"):
        serve("cdp").solve(y)


def test_a_bad_row_spoils_only_itself(serve, exported):
    model = exported("sparse")
    with pytest.raises(InvalidRows, match=r"\[1\] are not valid") as caught:
        serve("sparse").solve([model.y[0], model.y[1] * np.nan])
    np.testing.assert_allclose(caught.value.result[0], model.expected[0], atol=1e-3)


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_silent_server_misses_the_deadline(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}", deadline=0.1)
        with pytest.raises(ServerError, match=r"(?i)deadline"):
            client.solve([1.0])


def test_the_servers_own_time_limit_does_not_come_first(exported, load):
    model = exported("sparse")
    with Server(model.folder, load) as server:
        server.seconds, client = 45, Client(server.addresses["rest"], deadline=60)
        client.solve(model.y)
        del server.flags["rest_api_timeout_in_ms"]
        with pytest.raises(ServerError, match="--rest_api_timeout_in_ms"):
            client.solve(model.y)


def test_a_server_that_batches_gets_only_what_it_takes(serve, exported):
    model, client = exported("cdp"), serve("cdp", **BATCHING)
    y, expected = np.tile(model.y, (5, 1)), np.tile(model.expected[..., 0], (5, 1, 1))
    np.testing.assert_allclose(client.recover(y, model.operator), expected, atol=1e-4)
    assert client.server.rows == [32, 8]

    client.server.most_batch, rows = 3, model.inputs["y"]
    client.server.strangers = [rows[:1], np.nan * rows[:1], rows[:1, 1:]]
    np.testing.assert_allclose(client.recover(y[:8], model.operator), expected[:8], atol=1e-4)
    assert not client.server.strangers


def test_a_wrong_shape_never_reaches_the_server(serve, exported):
    client = serve("sparse", **BATCHING)
    with pytest.raises(InputError, match=r"of 29 values, but .* of 30"):
        client.solve(exported("sparse").y[:, 1:])
    assert not client.server.rows


@pytest.fixture(scope="module")
def two_versions(exported, tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    for number, name in enumerate(["sparse", "cdp-any-plain"], 1):
        shutil.copytree(exported(name).folder, folder / str(number))
    return folder


def test_every_version_is_served_whatever_its_form(serve, exported, two_versions, load):
    vectors, images = exported("sparse"), exported("cdp-any-plain")
    client = serve(two_versions / "1")
    client.recover(images.y, images.operator)
    client.version = 1
    np.testing.assert_allclose(client.solve(vectors.y), vectors.expected, atol=1e-3)
    with pytest.raises(Refusal, match="0th-dimension"):
        Server(two_versions / "1", load, **BATCHING)


def test_batching_and_any_size_never_share_a_folder(exported, stored, tmp_path):
    operator, model = operator_of("cdp", SHAPE), stored / "denoiser.keras"
    shutil.copytree(exported("cdp-any-plain").folder, tmp_path / "any" / "1")
    with pytest.raises(InputError, match="takes any size"):
        export.export_recovery(tmp_path / "any", operator, model=model, batching=True)
    version = export.export_recovery(tmp_path, operator, "ldit", model, 1, batching=True)
    assert Server(version).most_batch == wire.MOST_IMAGES
    with pytest.raises(InputError, match="served with batching"):
        export.export_recovery(tmp_path, operator, model=model, any_size=True)


def test_an_export_without_a_description_is_still_checked(serve, exported, monkeypatch, rng):
    described = Server.signatures

    def as_before(self, number):
        found = described(self, number)
        del found.signature_def[wire.DESCRIBE]
        return found

    monkeypatch.setattr(Server, "signatures", as_before)
    for name in ("shared_colour-plain-bare", "hadamard-any-plain-bare-vamp"):
        test_images(serve, exported, name)
    patterns = operator_of("hadamard", SHAPE).arrays["patterns"]
    for name, operator in {
        "cdp": ops.random_operator("cdp", SHAPE, 0.3, seed=1),
        "hadamard-any-plain-bare-vamp": ops.Hadamard(patterns, SHAPE, rng.permutation(2048)),
    }.items():
        with pytest.raises(InputError, match="another operator"):
            serve(name).recover(ops.simulate(operator, scenes(operator, 1)[0]), operator)


def test_the_command_loads_no_tensorflow_and_keeps_the_good_frames(exported, load, tmp_path):
    model = exported("cdp")
    ldamp_tf.save_measurements(tmp_path / "m.npz", model.y[:4:2], model.operator)
    fields = dict(np.load(tmp_path / "m.npz"))
    fields["y"][1] = np.inf
    np.savez(tmp_path / "m.npz", **fields)
    with Server(model.folder, load) as server:
        line = (
            "-X importtime -m export.cli.client m.npz --output=x.npy --uncertainty=u.npy --server="
        )
        line += server.addresses["grpc"]
        result = subprocess.run(
            [sys.executable, *line.split()], cwd=tmp_path, capture_output=True, text=True
        )
    assert result.returncode == 3 and "[1] are not valid" in result.stderr
    assert "tensorflow" not in result.stderr
    assert result.stdout.startswith(f"x.npy, frame 0: {model.report.verdicts[0]}\n")
    np.testing.assert_allclose(np.load(tmp_path / "u.npy")[0], model.report.uncertainty[0], 1e-2)
    np.testing.assert_allclose(np.load(tmp_path / "x.npy")[0], model.expected[0, ..., 0], atol=1e-4)


def test_importing_the_client_loads_no_tensorflow_and_leaves_the_library_whole():
    code = """if True:
        import sys, export
        assert "tensorflow" not in sys.modules
        import ldamp_tf
        assert "keras" in sys.modules and issubclass(export.ServerError, ldamp_tf.RecoveryError)
    """
    subprocess.run([sys.executable, "-c", code], check=True)
