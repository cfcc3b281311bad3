import json
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from ldamp_tf import InputError, load_measurements, load_model
from ldamp_tf.files.arrays import read_array
from ldamp_tf.inference import models

REAL = np.array([[1.5, -2, 3], [0.25, 0, 1200]])
COMPLEX = REAL + 1j * REAL[::-1]


def matlab_73(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        values = array.T
        if np.iscomplexobj(array):
            values = np.rec.fromarrays([values.real, values.imag], names="real,imag")
        file["A"] = values
        file["A"].attrs["MATLAB_class"] = np.bytes_("double")
        file["label"] = np.uint16([[104], [105]])
        file["label"].attrs["MATLAB_class"] = np.bytes_("char")


def matlab_73_sparse(path, array):
    sparse = scipy.sparse.csc_array(array)
    with h5py.File(path, "w", userblock_size=512) as file:
        group = file.create_group("A")
        group.attrs["MATLAB_sparse"] = np.uint64(len(array))
        group.update(data=sparse.data, ir=np.uint64(sparse.indices), jc=np.uint64(sparse.indptr))


def hdf5(path, array):
    with h5py.File(path, "w") as file:
        file["scan/A"] = array


def bart(path, array):
    path.with_suffix(".hdr").write_text("# Dimensions\n2 3 1 1 1\n")
    array.astype(np.complex64).T.tofile(path)


WRITERS = [
    ("a.npy", np.save),
    ("a.npz", lambda path, array: np.savez_compressed(path, A=array, gain=2.0)),
    ("a.npz", lambda path, array: scipy.sparse.save_npz(path, scipy.sparse.csr_array(array))),
    ("a.mat", lambda path, array: scipy.io.savemat(path, {"A": array, "label": "hi"})),
    ("a.mat", lambda path, array: scipy.io.savemat(path, {"A": scipy.sparse.csc_array(array)})),
    ("a.mat", lambda path, array: scipy.io.savemat(path, {"scan": {"A": array, "label": "hi"}})),
    ("a.mat", matlab_73),
    ("a.mat", matlab_73_sparse),
    ("a.h5", hdf5),
    ("a.cfl", bart),
    ("a.txt", np.savetxt),
]


@pytest.mark.parametrize("array", [REAL, COMPLEX])
@pytest.mark.parametrize(("name", "write"), WRITERS)
def test_every_format_gives_the_same_array_or_names_its_damage(name, write, array, tmp_path):
    write(tmp_path / name, array)
    np.testing.assert_array_equal(read_array(tmp_path / name), array)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 3 // 5])
    with pytest.raises(InputError, match=name):
        read_array(tmp_path / name)


def test_one_of_several_arrays_is_picked_by_name_or_fit(tmp_path):
    np.savez(tmp_path / "a.npz", A=REAL, y=REAL[0])
    np.testing.assert_array_equal(read_array(f"{tmp_path}/a.npz:y"), REAL[0])
    np.testing.assert_array_equal(
        read_array(tmp_path / "a.npz", lambda shape: len(shape) == 2), REAL
    )
    with pytest.raises(InputError, match=r"A \(2, 3\), y \(3,\); pick one"):
        read_array(tmp_path / "a.npz")


def test_pickles_and_lying_headers_are_refused(tmp_path):
    np.save(tmp_path / "pickle.npy", np.array([{}, {}]))
    with (tmp_path / "huge.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.write(tmp_path / "huge.npy", "A.npy")
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("A", (10**7, 10**7), "f4", chunks=(8, 8))
    with pytest.raises(InputError, match="pickled"):
        read_array(tmp_path / "pickle.npy")
    for suffix in ("npy", "npz", "h5"):
        with pytest.raises(InputError, match="GiB"):
            read_array(tmp_path / f"huge.{suffix}")


def test_a_measurement_file_written_by_hand(tmp_path, rng):
    fields = {"format": 1, "operator": "cdp", "shape": (3, 4), "y": np.ones(2, complex)}
    fields |= {"phases": np.exp(1j * rng.random((3, 4))), "samples": [0, 5]}
    np.savez(tmp_path / "m.npz", **fields)
    assert load_measurements(tmp_path / "m.npz")[1].image_shape == (3, 4, 1)
    faults = {"format 3": {"format": 3}, "shape is": {"shape": (4, 3)}, "y has shape": {"y": [1j]}}
    for words, change in faults.items():
        np.savez(tmp_path / "m.npz", **fields | change)
        with pytest.raises(InputError, match=words):
            load_measurements(tmp_path / "m.npz")


def test_a_model_file_cannot_name_foreign_code(tmp_path):
    config = {"module": "this", "class_name": "Zen", "registered_name": "Zen", "config": {}}
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(config))
    with pytest.raises(InputError, match="Zen, which is unknown"):
        load_model(tmp_path / "m.keras")
    assert models.SHIPPED.stat().st_size < 20e6


def test_a_matlab_object_does_not_hide_the_arrays_beside_it(data):
    path = data / "single-pixel" / "Jaszczak_Haar_4_128x128.mat"
    np.testing.assert_array_equal(read_array(f"{path}:W"), scipy.io.loadmat(path)["W"])


def test_hdf5_links_and_empty_arrays(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["scan/A"], file["empty"] = REAL, np.uint64([0, 0])
        file["empty"].attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_empty=1)
        file["latest"], file["scan/B"] = h5py.SoftLink("/scan"), h5py.SoftLink("A")
        file["nowhere"] = h5py.SoftLink("/gone")
    for name in ("", ":latest/A", ":scan/B", ":latest/B"):
        np.testing.assert_array_equal(read_array(f"{tmp_path}/a.h5{name}"), REAL)
    with pytest.raises(InputError, match=r"shape \(0, 0\)"):
        read_array(f"{tmp_path}/a.h5:empty")
