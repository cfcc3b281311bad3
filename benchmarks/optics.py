"""Phase retrieval, designed patterns, convolution and cubes, with the pictures of their guides."""

import itertools
import time
from pathlib import Path

import common
import deconvolvers
import numpy as np
import scipy.io
import skimage
import tifffile
from scipy import ndimage

import ldamp_tf
from ldamp_tf import operators
from ldamp_tf.analysis import figures, scores
from ldamp_tf.analysis.evaluation import back_project

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
RATES = (0.04, 0.1, 0.25)
PHOTONS = (100, 1000, 10000)
TV_WEIGHTS = (1e-7, 1e-6, 1e-5)


def psnr(estimate, truth):
    return scores.score(estimate, truth)[0]


def cpu_seconds(y, operator):
    """Of a recovery whose graph is already traced."""
    start = time.process_time()
    ldamp_tf.recover(y, operator)
    return time.process_time() - start


def draw(name, *rows):
    figures.save(figures.gallery(rows), PICTURES / f"{name}.png")


def camera(side):
    return skimage.transform.resize(skimage.data.camera(), (side, side))


def diffracted(image, masks, alpha):
    """prDeep's protocol, whose α is for pixels from 0 to 255."""
    rng = np.random.default_rng(0)
    phases = np.exp(2j * np.pi * rng.random((masks, *image.shape[-2:])))
    fields = np.abs(np.fft.fft2(phases * image[..., None, :, :], norm="ortho"))
    y = np.maximum(fields**2 + alpha / 255 * fields * rng.standard_normal(fields.shape), 0)
    return ldamp_tf.Instrument(intensity=True, phases=phases).interpret(y)


def phase_retrieval():
    """PSNR on prDeep's twelve images, with the noise untold."""
    truths = np.stack([*common.images("phase-retrieval").values()])
    common.header("masks", "α", "mean", "worst", "seconds an image")
    for masks, alpha in (4, 9), (4, 27), (4, 81), (1, 9):
        y, operator = diffracted(truths, masks, alpha)
        found = [*map(psnr, ldamp_tf.recover(y, operator), truths, strict=True)]
        common.row(masks, alpha, np.mean(found), min(found), cpu_seconds(y[0], operator))
    scene = camera(128)
    problems = {name: diffracted(scene, k, 27) for name, k in (("one mask", 1), ("four masks", 4))}
    found = {name: ldamp_tf.recover(*problem) for name, problem in problems.items()}
    shown = [(f"{name}: {psnr(x, scene):.1f} dB", x) for name, x in found.items()]
    draw("phase-retrieval", [("scene", scene), ("y", problems["one mask"][0][0]), *shown])


def set11_psnr(operator_for, snr_db=None, model=None):
    found = []
    pictures = sorted(common.images("set11/images").values(), key=np.shape)
    for shape, group in itertools.groupby(pictures, np.shape):
        operator = operator_for(shape)
        for seed, truth in enumerate(group):
            y = operators.simulate(operator, truth, snr_db, seed)
            found.append(psnr(ldamp_tf.recover(y, operator, model=model), truth))
    return np.mean(found)


def design_row(name, rates=RATES, binary=False, snr_db=None, model=None):
    def design(rate):
        return lambda shape: operators.Designed.best(shape, rate, binary, snr_db)

    common.row(name, *(set11_psnr(design(rate), snr_db, model) for rate in rates))


def designs():
    """Mean PSNR on Set11, whole images."""
    common.header("patterns", *RATES)
    design_row("designed, grey")
    scene = camera(128)
    design, plain = (
        operators.Designed.best((128, 128), 0.1, True),
        operators.random_operator("hadamard", (128, 128), 0.1),
    )
    patterns = np.concatenate([*design.patterns()])
    shown = [(f"pattern {index}", (patterns[index] + 1) / 2) for index in (300, 1500)]
    for name, operator in ("Hadamard", plain), ("designed", design):
        found = ldamp_tf.recover(operators.simulate(operator, scene), operator)
        shown.append((f"{name}: {psnr(found, scene):.1f} dB", found))
    draw("design", shown)


def design_costs():
    """The same at rate 0.10, for binary patterns, and in noise that the recovery is not told."""
    common.header("patterns", 0.1)
    design_row("binary", [0.1], binary=True)
    design_row("grey, 30 dB", [0.1], snr_db=30)


def large_designs():
    """The same with the large model."""
    common.header("patterns", *RATES)
    design_row("designed, grey, large", model="large")


def blurs():
    """Mean PSNR on the LDAMP paper's images at 128². Each peer has its best setting for each."""
    truths, rng = np.stack([*common.images("paper7", 128).values()]), np.random.default_rng(0)
    radii, times = np.hypot(*np.mgrid[-7:8, -7:8]), np.linspace(-1, 1, 200)
    shake = np.histogram2d(6 * times, 4 * np.sin(3 * times), 15, [[-7.5, 7.5]] * 2)[0]
    kernels = {"Gaussian, σ = 1.6": np.exp(-((radii / 1.6) ** 2) / 2), "disc of 7": radii < 3.5}
    kernels["shake"] = shake
    trials = [*itertools.product(["wrapped"], kernels, PHOTONS)]
    trials += itertools.product(["cropped"], kernels, [1000])
    common.header("edges", "blur", "photons", "Richardson–Lucy", "Wiener", "ours", "lead")
    for edges, name, peak in trials:
        psf, margin = kernels[name] / kernels[name].sum(), 8 * (edges == "cropped")
        seen = np.s_[:, margin : 128 - margin, margin : 128 - margin]
        y = rng.poisson(peak * ndimage.convolve(truths, psf[None], mode="wrap"))[seen] / peak
        peers = [
            np.mean(
                [best(peer, *pair, psf, 2 * margin) for pair in zip(y, truths[seen], strict=True)]
            )
            for peer in (deconvolvers.richardson_lucy, deconvolvers.wiener)
        ]
        found = ldamp_tf.recover(*ldamp_tf.Instrument(psf=psf).interpret(y))
        ours = np.mean([*map(psnr, found, truths[seen], strict=True)])
        common.row(edges, name, peak, *peers, ours, ours - max(peers))


def best(peer, y, truth, psf, padding):
    """The peer's best PSNR. It takes the blur to wrap, so a crop's edges are repeated first."""
    inside = tuple(slice(padding, padding + side) for side in y.shape)
    return max(psnr(x[inside], truth) for x in peer(np.pad(y, padding, "edge"), psf))


def lensless():
    """The error on withheld pixels of the DiffuserCam photograph, in counts."""
    psf, photo = (tifffile.imread(common.data(f"lensless/{name}.tif")) for name in ("psf", "hand"))
    rng, lensless_camera = np.random.default_rng(0), ldamp_tf.Instrument(psf=psf)
    squares = np.kron(rng.random((30, 40)) < 0.05, np.ones((10, 10))) > 0
    singles = (rng.random(photo.shape) < 0.05) & ~squares
    is_kept = ~(squares | singles)

    def errors(predicted):
        missed = photo - predicted - np.mean((photo - predicted)[is_kept])  # A dark level is free.
        return [np.sqrt(np.mean(missed[withheld] ** 2)) for withheld in (singles, squares)]

    common.header("method", "single pixels", "squares of 10×10")
    y, operator = lensless_camera.interpret(np.where(is_kept, photo, np.nan))
    common.row("ours", *errors(operators.simulate(operator, ldamp_tf.recover(y, operator))))
    kernel = operator.stored_arrays()["psf"][..., 0]
    for weight in TV_WEIGHTS:
        predicted = deconvolvers.total_variation(photo / photo.max(), is_kept, kernel, weight)
        common.row(f"TV, weight {weight:g}", *errors(photo.max() * predicted))
    report = ldamp_tf.examine(*lensless_camera.interpret(photo))
    print(f"\n{report.verdicts[0]}; {cpu_seconds(y, operator):.1f} seconds")
    shown = {"PSF": np.sqrt(psf), "photograph": photo, "recovered": report.image}
    draw("convolution", [(name, image / image.max()) for name, image in shown.items()])


def alone_and_joint(truth, frames, snr_db):
    """`frames` is the operator of each band or frame. All have noise of one level."""
    is_shared = frames[0] is frames[1]
    joint = operators.Bands(frames[0], len(frames)) if is_shared else operators.Film(frames)
    y = operators.simulate(joint, truth, snr_db)
    return np.stack([*map(ldamp_tf.recover, y, frames, strict=True)]), ldamp_tf.recover(y, joint)


def cubes():
    """Mean PSNR of the bands or frames, at 64² and rate 0.25."""
    scene = scipy.io.loadmat(common.data("unmixing/samson_1.mat"))["V"].reshape(156, 95, 95)
    cube = scene[3::10, 15:79, 15:79]
    film, mover = (
        np.stack([camera(64)] * 8),
        skimage.transform.resize(skimage.data.coins()[160:230, 10:80], (16, 16)),
    )
    for index, frame in enumerate(film):
        frame[44:60, 4 + 5 * index : 20 + 5 * index] = mover
    half = np.stack(
        [
            np.hstack([camera(64)[:, :32], camera(128)[24:88, 40 + 2 * k : 72 + 2 * k]])
            for k in range(8)
        ]
    )
    rng, plain = np.random.default_rng(0), operators.random_operator("hadamard", (64, 64), 0.25)
    own = [
        operators.Hadamard([0, *1 + rng.permutation(4095)[:1023]], (64, 64), rng.permutation(4096))
        for _ in cube
    ]
    scenes = {"Samson, 16 bands": cube / cube.max(), "a coin moves": film, "half pans": half}
    common.header("scene", "patterns", "SNR, dB", "alone", "joint", "gain")
    for name, truth in scenes.items():
        trials = [("shared", [plain] * len(truth), snr_db) for snr_db in (None, 20, 10)]
        for kind, frames, snr_db in [*trials, ("own", own[: len(truth)], None)]:
            found = alone_and_joint(truth, frames, snr_db)
            alone, joint = (np.mean([*map(psnr, x, truth, strict=True)]) for x in found)
            common.row(name, kind, snr_db or "no noise", alone, joint, joint - alone)
            if truth is film and kind == "own":
                shown = zip(("alone", "joint"), found, strict=True)
                titled = [(f"{way}: {psnr(x[3], film[3]):.1f} dB", x[3]) for way, x in shown]
                draw("cubes", [("frame 0", film[0]), ("frame 3", film[3]), *titled])


def tables():
    """A real scan's Haar coefficients."""
    file = common.data("single-pixel/Jaszczak_Haar_4_128x128.mat")
    y, operator = ldamp_tf.Instrument(coefficients="haar").interpret(f"{file}:W")
    report, plain = ldamp_tf.examine(y, operator), back_project(y, operator)
    print(report.verdicts[0])
    sizes = np.log1p(np.abs(scipy.io.loadmat(file)["W"]))
    shown = {"log |table|": sizes, "inverse transform": plain, "recovered": report.image}
    draw("coefficients", [(name, image / image.max()) for name, image in shown.items()])


if __name__ == "__main__":
    common.main(
        phase_retrieval, designs, design_costs, large_designs, blurs, lensless, cubes, tables
    )
