"""A simulated scanner. Its k-space is centred, and so is its image's origin."""

import ismrmrd
import numpy as np
import skimage
from ismrmrd import xsd

PLANE = (-2, -1)


def fft(images, axes=PLANE):
    shifted = np.fft.ifftshift(images, axes)
    return np.fft.fftshift(np.fft.fftn(shifted, axes=axes, norm="ortho"), axes)


def head(shape=(48, 40), name="camera"):
    rows, columns = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    picture = skimage.transform.resize(getattr(skimage.data, name)(), shape)
    return (0.2 + 0.8 * picture) * (np.hypot(rows, columns) < 0.75)


def coil_maps(shape=(48, 40), coils=6, turn=0.0):
    """Of unit length in each pixel, with an even phase across them all."""
    rows, columns = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    places = np.exp(1j * (2 * np.pi * np.arange(coils) / coils + turn))[:, None, None]
    offsets = rows + 1j * columns - places
    maps = np.exp(-(np.abs(offsets) ** 2) / 2 + 1j * (offsets / places).imag + 0.5j * rows)
    return maps / np.linalg.norm(maps, axis=0)


def lines(shape=(48, 40), step=2, centre=12, first=0):
    columns = np.arange(shape[1]) - shape[1] // 2
    taken = (columns % step == first) | ((-centre <= 2 * columns) & (2 * columns < centre))
    return np.broadcast_to(taken, shape)


def spokes(side, count):
    points = np.exp(1j * np.pi * np.arange(count) / count)[:, None] * np.arange(-side, side) / 2
    return np.stack([points.real, points.imag], -1)


def along(trajectory, images):
    """By the direct sum."""
    rows, columns = (
        np.exp(-2j * np.pi * trajectory[..., axis, None] * (np.arange(side) - side // 2) / side)
        for axis, side in enumerate(images.shape[-2:])
    )
    samples = np.einsum("...h,chw,...w->c...", rows, images, columns, optimize=True)
    return samples / np.sqrt(images[0].size)


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)


def psnr(image, truth):
    assert image.shape == truth.shape
    return -10 * np.log10(np.mean((np.abs(image) - truth)[truth > 0] ** 2))


def header(encoded, shown, trajectory="cartesian"):
    """Voxels are 2 mm along the readout x, 3 along y, and 5 thick."""

    def space(x, y):
        return xsd.encodingSpaceType(
            matrixSize=xsd.matrixSizeType(x=x, y=y, z=1),
            fieldOfView_mm=xsd.fieldOfViewMm(x=2 * x, y=3 * y, z=5),
        )

    steps = xsd.limitType(minimum=0, maximum=encoded[1] - 1, center=encoded[1] // 2)
    encoding = xsd.encodingType(
        encodedSpace=space(*encoded),
        reconSpace=space(*shown),
        encodingLimits=xsd.encodingLimitsType(kspace_encoding_step_1=steps),
        trajectory=xsd.trajectoryType(trajectory),
    )
    conditions = xsd.experimentalConditionsType(H1resonanceFrequency_Hz=128_000_000)
    return xsd.ToXML(xsd.ismrmrdHeader(experimentalConditions=conditions, encoding=[encoding]))


def write_raw(path, xml, readouts):
    with ismrmrd.Dataset(path) as file:
        file.write_xml_header(xml)
        for values, positions, flag, counters in readouts:
            readout = ismrmrd.Acquisition.from_array(values.astype(np.complex64), positions)
            for name, value in counters.items():
                setattr(readout.idx, name, value)
            if flag:
                readout.set_flag(flag)
            file.append_acquisition(readout)
