"""Each format is written by its own library, or by hand from its specification."""

import h5py
import ismrmrd
import nibabel
import numpy as np
import pytest
import scanner
import scipy.io
from scanner import coil_maps, fft, head, header, lines, noise, psnr, write_raw

from ldamp_tf import Instrument
from ldamp_tf.files import results
from ldamp_tf.files.scan import Geometry
from ldamp_tf.instruments.slices import slices_of
from ldamp_tf.operators import simulate

pytestmark = pytest.mark.filterwarnings("ignore::ldamp_tf.core.errors.InputNote")
TRUTHS = np.stack([head(), head(name="moon")])
IMAGES = coil_maps() * TRUTHS[:, None]
OVERSAMPLED = fft(np.pad(IMAGES, [(0, 0), (0, 0), (24, 24), (0, 0)])).astype(np.complex64)


def write_cfl(path, array):
    path.with_suffix(".hdr").write_text(f"# Dimensions\n{' '.join(map(str, array.shape))}\n")
    path.write_bytes(array.astype(np.complex64).tobytes("F"))


def read_cfl(path):
    shape = [*map(int, path.with_suffix(".hdr").read_text().splitlines()[1].split())]
    return np.fromfile(path, np.complex64).reshape(shape, order="F")


def assert_explains(path, index, truth, **flags):
    instrument = Instrument(**flags).loaded()
    slices = slices_of(instrument, instrument.read(path))
    y, operator = slices.problem(index)
    assert np.linalg.norm(simulate(operator, truth) - y) < 0.05 * np.linalg.norm(y)
    return slices


def test_fastmri_to_nifti_and_through_a_measurement_file(run, tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["kspace"], file["mask"] = OVERSAMPLED * lines()[0], lines()[0]
        file["ismrmrd_header"] = header((96, 40), (48, 36))
    run("ldamp-recover scan.h5 --save_measurements=m.npz")
    assert "2 frames" in run("ldamp-recover scan.h5 --output=x.png", 1).stderr
    run("ldamp-recover m.npz --output=x.nii.gz --strict")
    volume = nibabel.load(tmp_path / "x.nii.gz")
    assert volume.header.get_zooms() == (3, 2, 5)
    assert psnr(volume.get_fdata().T, TRUTHS[..., 2:-2]) > 42


def test_fastmri_with_one_coil(tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["kspace"], file["reconstruction_esc"] = fft(TRUTHS), TRUTHS[:, 4:-4, 4:-4]
    slices = assert_explains(tmp_path / "scan.h5", {"slice": 1}, TRUTHS[1, 4:-4, 4:-4])
    assert slices.image_shape == (2, 40, 32)


def test_raw_data_with_noise_oversampling_slices_and_repetitions(tmp_path):
    levels = np.array([1, 1, 4, 1, 1, 1])[:, None]
    readouts = [(levels * noise((6, 500)), None, ismrmrd.ACQ_IS_NOISE_MEASUREMENT, {})]
    readouts += [(noise((6, 96)), None, ismrmrd.ACQ_IS_NAVIGATION_DATA, {})]
    for again, place, line in np.ndindex(2, 2, 40):
        if lines(first=again)[0, line]:
            counters = {"repetition": again, "slice": place, "kspace_encode_step_1": line}
            readouts += [((1 + again) * OVERSAMPLED[place, ..., line], None, None, counters)]
    write_raw(tmp_path / "scan.h5", header((96, 40), (48, 40)), readouts)
    slices = assert_explains(tmp_path / "scan.h5", {"repetition": 1, "slice": 0}, 2 * TRUTHS[0].T)
    assert slices.image_shape == (2, 2, 40, 48)
    assert slices.scan.voxel | {"x": 2, "y": 3, "slice": 5} == slices.scan.voxel
    np.testing.assert_allclose(np.diag(slices.noise).real, levels[:, 0] ** 2, rtol=0.2)


def test_spokes_from_raw_data_and_from_bart(tmp_path):
    truth, trajectory = head((40, 40)), scanner.spokes(40, 30).astype(np.float32)
    samples = scanner.along(trajectory, coil_maps((40, 40)) * truth)
    readouts = [(samples[:, n], trajectory[n, :, ::-1] / 40, None, {}) for n in range(30)]
    write_raw(tmp_path / "scan.h5", header((80, 30), (40, 40), "radial"), readouts)
    assert_explains(tmp_path / "scan.h5", {}, truth)
    write_cfl(tmp_path / "k.cfl", samples.T[None])
    write_cfl(tmp_path / "t.cfl", np.pad(trajectory, [(0, 0), (0, 0), (0, 1)]).T)
    assert_explains(tmp_path / "k.cfl", {}, truth, trajectory=tmp_path / "t.cfl")


def test_barts_axes_say_what_they_are(tmp_path):
    stored = fft(IMAGES[..., 4:-4, :]).transpose(2, 3, 1, 0)
    write_cfl(tmp_path / "k.cfl", stored.reshape(1, 40, 40, 6, *[1] * 9, 2))
    write_cfl(tmp_path / "mask.cfl", lines()[:1])
    slices = assert_explains(
        tmp_path / "k.cfl", {"slice": 1}, TRUTHS[1, 4:-4], mask=tmp_path / "mask.cfl"
    )
    mask = slices.problem({"slice": 0})[1].stored_arrays()["mask"]
    np.testing.assert_array_equal(np.fft.fftshift(mask), lines((40, 40)).T)
    write_cfl(tmp_path / "one.cfl", fft(TRUTHS).transpose(1, 2, 0).reshape(48, 40, *[1] * 8, 2))
    assert_explains(tmp_path / "one.cfl", {"frame": 1}, TRUTHS[1])


def test_results_keep_their_axes_and_voxels(tmp_path):
    image, voxel = noise((2, 4, 3)).astype(np.complex64), {"y": 2.0, "x": 3.0, "slice": 5.0}
    geometry = Geometry(("slice", "y", "x"), voxel, {"y": 1, "x": 2})
    for suffix in ("cfl", "mat", "h5"):
        results.write_image(tmp_path / f"x.{suffix}", image, False, geometry=geometry)
    stored = read_cfl(tmp_path / "x.cfl")
    assert stored.shape == (1, 4, 3, *[1] * 10, 2)
    np.testing.assert_array_equal(stored.squeeze(), image.transpose(1, 2, 0))
    np.testing.assert_array_equal(scipy.io.loadmat(tmp_path / "x.mat")["image"], image)
    with h5py.File(tmp_path / "x.h5") as file:
        np.testing.assert_array_equal(file["image"], image)
        assert file["image"].attrs["voxel_mm"].tolist() == [5, 2, 3]
