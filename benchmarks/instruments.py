"""Users' own instruments: blocks, MRI, real scans, odd matrices, and colour."""

import functools

import common
import h5py
import numpy as np
import scipy.io
from common import data, header, images, row, runs

import ldamp_tf
from ldamp_tf import Instrument, operators, recover
from ldamp_tf.analysis import evaluation, figures
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.files import collections
from ldamp_tf.files.arrays import read_array
from ldamp_tf.operators import random_operator, simulate

MODELS = (None, "large")


def mean_psnr(pictures, make_operator, model):
    own = {shape: make_operator(shape) for shape in {picture.shape for picture in pictures}}
    run = functools.partial(recover, model=model)
    return np.mean([psnr(run(simulate(own[x.shape], x), own[x.shape]), x) for x in pictures])


def set11():
    """Set11 with the field's fixed 33×33 matrices"""
    header("rate", "default", "large")
    for rate in (10, 25):
        blocks = functools.partial(
            operators.Blocks, read_array(data(f"set11/phi_0_{rate}_1089.mat"))
        )
        row(rate / 100, *(mean_psnr(images("set11/images").values(), blocks, m) for m in MODELS))


def brain():
    """Ten brain slices with pseudo-radial masks"""
    header("rate", "default", "large")
    slices = images("mri-brain/images").values()
    for rate in (10, 20, 30):
        operator = operators.Fourier(read_array(data(f"mri-brain/mask_{rate}.mat")), real=True)
        row(rate / 100, *(mean_psnr(slices, lambda _, own=operator: own, m) for m in MODELS))


def multicoil():
    """A real eight-coil scan: relative error on the tenth of its outer samples that is withheld"""
    import sigpy.mri

    kspace = read_array(data("mri-multicoil/cartesian_ksp.npy"))
    mask, outer = np.abs(kspace).sum(0) > 0, np.ones(kspace.shape[1:], bool)
    outer[tuple(slice(side // 2 - 12, side // 2 + 12) for side in mask.shape)] = False
    withheld = mask & outer & (np.random.default_rng(0).random(mask.shape) < 0.1)
    kept = kspace * ~withheld

    def miss(image, maps):
        predicted = sigpy.fft(maps * image, axes=(1, 2))[:, withheld]
        return np.linalg.norm(predicted - kspace[:, withheld]) / np.linalg.norm(kspace[:, withheld])

    y, operator = Instrument(centered=True, origin="centre").interpret(kept)
    ours = recover(y, operator)
    maps = sigpy.mri.app.EspiritCalib(kept, show_pbar=False).run()
    header("method", "error")
    row("ours", f"{miss(ours, operator.stored_arrays()['maps']):.4f}")
    peer = {}
    for lam in np.abs(ours).max() * np.geomspace(1e-3, 3e-2, 4):
        image = sigpy.mri.app.L1WaveletRecon(kept, maps, lam, show_pbar=False).run()
        peer[miss(image, maps)] = image
    row("SigPy L1-wavelet, best of four λ on these very samples", f"{min(peer):.4f}")
    panels = [
        ("ldamp-tf", ours),
        ("SigPy L1-wavelet", peer[min(peer)]),
        ("zero filling", evaluation.back_project(y, operator)),
    ]
    rows = [
        [(name, np.abs(x)[part] / np.abs(ours).max() * 1.5) for name, x in panels]
        for part in (np.s_[::-1], np.s_[170:80:-1, 45:135])
    ]
    figures.save(figures.gallery(rows), runs("multicoil.png"))


def block_camera():
    """Two scenes from a real block camera, with default settings"""
    rows, columns = (read_array(data(f"block-camera/{axis}_blk_ind.mat")).ravel() for axis in "yx")
    camera = Instrument(
        matrix=data("block-camera/phi_0_10_1089.mat"),
        block=33,
        order="F",
        shape=(792, 1188),
        positions=np.stack([24 - rows, columns - 1], 1),
    )
    header("scene", "verdict")
    panels = []
    for scene in ("cameraman", "house"):
        report = ldamp_tf.examine(*camera.interpret(data(f"block-camera/{scene}_cs_meas_0_10.mat")))
        row(scene, report.verdicts[0])
        picture = np.rot90(report.image)[198:462, 297:561]
        panels.append((scene, picture / picture.max()))
    figures.save(figures.gallery([panels]), runs("block-camera.png"))


def as_saved():
    """The paper's images at 64×48 and rate 0.25, through `ldamp-recover`"""
    truth = np.stack([image[:, :48] for image in images("paper7", 64).values()])
    rng, folder = np.random.default_rng(0), runs("as-saved")
    folder.mkdir(exist_ok=True)
    gaussian, binary = rng.standard_normal((768, 3072)), rng.integers(2, size=(768, 3072))

    def matlab_73(path, array):
        with h5py.File(path, "w", userblock_size=512) as file:
            file["A"] = array.T
            file["A"].attrs["MATLAB_class"] = np.bytes_("double")

    def hdf5(path, array):
        with h5py.File(path, "w") as file:
            file["A"] = array

    def bart(path, array):
        path.with_suffix(".hdr").write_text(f"# Dimensions\n{len(array)} {array.shape[1]} 1 1\n")
        array.astype(np.complex64).T.tofile(path)

    def case(name, matrix=gaussian, scale=1, order="C", suffix="npy", write=np.save):
        y = scale * np.stack([image.ravel(order) for image in truth]) @ matrix.T
        write(folder / f"y.{suffix}", y)
        write(folder / f"A.{suffix}", matrix)
        flags = {"matrix": folder / f"A.{suffix}", "shape": "64x48", "order": order}
        common.command("ldamp-recover", folder / f"y.{suffix}", output=folder / "x.npy", **flags)
        row(name, np.mean(list(map(psnr, np.load(folder / "x.npy") / scale, truth, strict=True))))

    header("case", "dB")
    case("clean Gaussian, .npy")
    case("matrix of 0 and 1", binary)
    case("scale 10⁴", scale=1e4)
    case("scale 10⁻⁴", scale=1e-4)
    case("column-major", order="F")
    case(".npz", suffix="npz", write=np.savez)
    case(".mat v5", suffix="mat", write=lambda path, array: scipy.io.savemat(path, {"A": array}))
    case(".mat v7.3", suffix="mat", write=matlab_73)
    case(".h5", suffix="h5", write=hdf5)
    case(".csv", suffix="csv", write=lambda path, array: np.savetxt(path, array, "%.7g", ";"))
    case(".cfl", suffix="cfl", write=bart)


def colour():
    """scikit-image's three colour photographs at 128² and rate 0.10"""
    photographs = collections.read_pictures(collections.name_pictures(), 128, colour=True)
    photographs = [image for image in photographs.values() if image.ndim == 3]
    header("operator", "three grey recoveries", "joint")
    cases = {
        f"{kind}, its own for each channel": random_operator(kind, (128, 128, 3), 0.1)
        for kind in ("cdp", "gaussian", "block")
    }
    cases["cdp, the same for all"] = operators.Colour(random_operator("cdp", (128, 128), 0.1))
    for name, operator in cases.items():
        greys = [operator.grey] * 3 if isinstance(operator, operators.Colour) else operator.channels
        pairs = [(simulate(operator, image), image) for image in photographs]
        separate = [
            psnr(np.stack(list(map(recover, y, greys, strict=True)), -1), x) for y, x in pairs
        ]
        row(name, np.mean(separate), np.mean([psnr(recover(y, operator), x) for y, x in pairs]))


if __name__ == "__main__":
    common.main(set11, brain, multicoil, block_camera, as_saved, colour)
