"""Scans, masks and scores for the MRI benchmarks. k-space is centred, and [coils,H,W]."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.ndimage

CALIBRATION = 24
LAMBDAS = (0.0005, 0.002, 0.005, 0.015, 0.04)
SMALL_LAMBDAS = (0.0001, 0.0005, 0.002, 0.008)


def fft(images):
    shifted = np.fft.ifftshift(images, (-2, -1))
    return np.fft.fftshift(np.fft.fft2(shifted, norm="ortho"), (-2, -1))


def rss(kspace):
    images = np.fft.ifft2(np.fft.ifftshift(kspace, (-2, -1)), norm="ortho")
    return np.fft.fftshift(np.linalg.norm(images, axis=0))


def psnr(image, reference):
    """Of the magnitude, scaled by least squares, inside the head."""
    head = scipy.ndimage.binary_fill_holes(reference > 0.1 * reference.max())
    found, wanted = np.abs(np.squeeze(image))[head].astype(float), reference[head]
    error = found * (found @ wanted) / (found @ found) - wanted
    return 10 * np.log10(wanted.max() ** 2 / np.mean(error**2))


def coil_maps(shape, coils=8):
    """A ring of loops: each one's field falls with distance, and turns around it."""
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    places = 1.15 * np.exp(2j * np.pi * (np.arange(coils) + 0.3) / coils)
    offsets = rows + 1j * columns - places[:, None, None]
    maps = (offsets + 0.4 * -places[:, None, None]) / (np.abs(offsets) ** 2 + 0.5) ** 1.5
    return maps / np.linalg.norm(maps, axis=0) ** 0.7


def coil_images(brain, coils=8):
    """With a smooth phase, and another in the scalp, as fat has."""
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, side) for side in brain.shape), indexing="ij")
    depth = scipy.ndimage.distance_transform_edt(scipy.ndimage.binary_fill_holes(brain > 0.1))
    fat = scipy.ndimage.gaussian_filter(1.0 * (depth < 7), 1.5)
    phase = 1.5 * rows**2 + rows * columns - columns + 0.6 * fat
    return coil_maps(brain.shape, coils) * brain * np.exp(1j * phase)


def noise(shape, seed=0, correlation=0.3):
    """Of unit variance in each coil, and correlated between neighbours."""
    draws = np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]
    mixed = draws + correlation * 1j * np.roll(draws, 1, 0)
    return mixed / np.sqrt(2 + 2 * correlation**2)


def simulated(brain, sigma, shape=(192, 160)):
    """Only the centre of a finer scan is kept, so that no model fits it exactly."""
    kspace = fft(coil_images(brain[16:-16, 32:-32]))[:, *_centre((224, 192), shape)]
    return (kspace + sigma * rss(kspace).max() * noise(kspace.shape)).astype(np.complex64)


def masks(shape):
    rows, columns = np.indices(shape) - np.array(shape)[:, None, None] // 2
    lines = (columns >= -CALIBRATION // 2) & (columns < CALIBRATION // 2)
    square = lines & (rows >= -CALIBRATION // 2) & (rows < CALIBRATION // 2)
    return {
        "full": np.ones(shape, bool),
        **{f"1 line in {step}": lines | (columns % step == 0) for step in (2, 3, 4, 6)},
        "2×2": square | ((rows % 2 == 0) & (columns % 2 == 0)),
        **{f"Poisson disc {rate}×": square | _poisson(shape, rate) for rate in (4, 8)},
        "5/8 partial, 1 in 3": (lines | (columns % 3 == 0)) & (columns >= -shape[1] // 8),
    }


def spokes(side, count):
    """[spokes, samples, 2], twice as densely along each as the image needs."""
    radii = (np.arange(2 * side) - side + 0.5) / 2
    return _pairs(np.exp(1j * np.pi * np.arange(count) / count)[:, None] * radii)


def spiral(side, arms, rate):
    """Arms that spread outwards, to lie `rate` times too far apart on average."""
    progress = np.linspace(0, 1, 2 * side**2 // (arms * rate)) ** 0.75
    turns = side / (2 * arms * rate) * progress + np.arange(arms)[:, None] / arms
    return _pairs(side / 2 * progress**1.5 * np.exp(2j * np.pi * turns))


def along(trajectory, images):
    """The samples of coil images, [coils, spokes, samples], by FINUFFT."""
    import finufft

    angles = 2 * np.pi * trajectory.reshape(-1, 2) / images.shape[1:]
    samples = finufft.nufft2d2(*angles.T.copy(), np.ascontiguousarray(images, complex), eps=1e-8)
    return samples.reshape(-1, *trajectory.shape[:2]) / np.sqrt(images[0].size)


def _pairs(points):
    return np.stack([points.real, points.imag], -1)


def _poisson(shape, rate):
    """BART's, of the spacing that gives about this rate."""
    spacing = (rate / 1.25) ** 0.5
    line = f"poisson -Y {shape[0]} -Z {shape[1]} -y {spacing} -z {spacing} -s 1 out"
    return np.squeeze(bart(line)) != 0


def _centre(shape, part):
    return [slice(n // 2 - m // 2, n // 2 - m // 2 + m) for n, m in zip(shape, part, strict=True)]


def bart(line, **arrays):
    """Runs one command on these arrays, and returns the one that it names `out`."""
    from ldamp_tf.files import bart

    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            bart.write(Path(folder, f"{name}.cfl"), array)
        subprocess.run(["bart", *line.split()], cwd=folder, check=True, capture_output=True)
        return np.array(bart.mapped(Path(folder, "out.cfl")))


def bart_images(kspace, sets=1, lambdas=LAMBDAS):
    """Each λ and its image, which is the root sum of squares of the sets."""
    stored = np.moveaxis(kspace, 0, -1)[None]
    maps = bart(f"ecalib -m{sets} k out", k=stored)
    for lam in lambdas:
        image = bart(f"pics -S -l1 -r{lam} -i100 k maps out", k=stored, maps=maps)
        yield lam, np.linalg.norm(image.reshape(*kspace.shape[1:], -1), axis=-1)


def bart_images_along(samples, trajectory, side, maps=None):
    """Each λ and its image. Without `maps`, they come from the gridded centre."""
    path = np.pad(trajectory, [(0, 0), (0, 0), (0, 1)]).T
    stored = samples.T[None]
    if maps is None:
        images = bart(f"nufft -i -d {side}:{side}:1 t k out", t=path, k=stored)
        maps = bart("ecalib -m1 k out", k=bart("fft -u 3 x out", x=images))
    else:
        maps = np.moveaxis(maps / np.linalg.norm(maps, axis=0), 0, -1)[:, :, None]
    for lam in SMALL_LAMBDAS:
        line = f"pics -S -e -l1 -r{lam} -i200 -t t k maps out"
        yield lam, bart(line, t=path, k=stored, maps=maps)
