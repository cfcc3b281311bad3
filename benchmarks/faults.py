"""Simulated cameras at 64×64, and what real detectors do to their readings [frames, m]."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.ndimage

import ldamp_tf
from ldamp_tf import operators as ops

SHAPE, COUNT = (64, 64), 1024


class Camera(NamedTuple):
    record: Callable  # Images → readings, as the detector gives them.
    interpret: Callable  # Readings → y and its operator.
    counts_light: bool


def through(operator):
    return lambda images: np.stack([ops.simulate(operator, image) for image in images])


def simulated(kind):
    operator = ops.random_operator(kind, SHAPE, 0.125 if kind == "cdp" else 0.25)
    shape = (-1, *operator.y_shape)
    return Camera(
        lambda images: through(operator)(images).reshape(len(images), -1),
        lambda y: (y.reshape(shape), operator),
        False,
    )


def hadamard(kind, order="coarse_to_fine"):
    instrument = ldamp_tf.Instrument(SHAPE, hadamard=order, patterns=COUNT)
    signed = through(instrument.operator())

    def record(images):
        y, total = signed(images).astype(float), images.sum((1, 2))[:, None]
        on, off = (total + y) / 2, (total - y) / 2
        pairs = np.stack([on, off], -1).reshape(len(y), -1)
        return {"signed": y, "binary": on, "differential": pairs}[kind]

    return Camera(record, instrument.interpret, kind != "signed")


def matrix(entries):
    operator = ops.Matrix(entries, SHAPE)
    record = lambda images: images.reshape(len(images), -1).astype(float) @ entries.T  # noqa: E731
    return Camera(record, lambda y: (y, operator), True)


def speckles(rng):
    field = rng.standard_normal((2, COUNT, *SHAPE))
    return np.square(scipy.ndimage.gaussian_filter(field, 1.5, axes=(2, 3))).sum(0)


@functools.cache
def camera(name):
    rng = np.random.default_rng(0)
    match name:
        case "Hadamard 0/1":
            return hadamard("binary")
        case "Hadamard ±1":
            return hadamard("signed")
        case "Hadamard pairs":
            return hadamard("differential")
        case "random 0/1":
            return matrix(rng.integers(2, size=(COUNT, 64 * 64)))
        case "speckle":
            return matrix(speckles(rng).reshape(COUNT, -1))
    return simulated(name)


def level(y):
    """The mean reading of 0/1 patterns, and its like for others."""
    return np.maximum(np.abs(y).mean(1, keepdims=True), np.abs(y).max(1, keepdims=True) / 2)


def times(y):
    return np.linspace(0, 1, y.shape[1])


def at_random(y, rng, count, change):
    places = np.stack([rng.choice(np.arange(2, y.shape[1]), count, False) for _ in y])
    y = y.copy()
    np.put_along_axis(y, places, change(np.take_along_axis(y, places, 1)), 1)
    return y


def spikes(y, rng, count=5, size=0.3):
    signs = rng.choice([-1, 1], (len(y), count)) * rng.uniform(0.7, 1.3, (len(y), count))
    return at_random(y, rng, count, lambda values: values + size * level(y) * signs)


def saturated(y, count):
    if np.iscomplexobj(y):
        return saturated(y.view(y.real.dtype), count).view(y.dtype)
    return np.minimum(y, np.sort(y)[:, -count, None])


def photons(y, rng, counts):
    gain = counts / y.mean(1, keepdims=True)
    return rng.poisson(np.maximum(y, 0) * gain) / gain


FAULTS = {
    "dark level 1%": lambda y, rng: y + 0.01 * level(y),
    "dark level 5%": lambda y, rng: y + 0.05 * level(y),
    "dark level 50%": lambda y, rng: y + 0.5 * level(y),
    "drift 2%": lambda y, rng: y + 0.02 * level(y) * times(y),
    "AC coupling": lambda y, rng: y - y.mean(1, keepdims=True),
    "negative-going": lambda y, rng: -y,
    "five spikes": spikes,
    "one dropout": lambda y, rng: at_random(y, rng, 1, np.zeros_like),
    "five missing": lambda y, rng: at_random(y, rng, 5, lambda values: values * np.nan),
    "brightest saturated": lambda y, rng: saturated(y, 2),
}
# No threshold of the verdict was chosen on these.
FURTHER_FAULTS = {
    "warming up": lambda y, rng: y + 0.1 * level(y) * np.exp(-4 * times(y)),
    "a slow wave": lambda y, rng: y + 0.03 * level(y) * np.sin(9 * times(y)),
    "falling from 3× the mean": lambda y, rng: 3 * level(y) - y,
    "five saturated": lambda y, rng: saturated(y, 5),
    "twenty spikes": lambda y, rng: spikes(y, rng, 20, 0.5),
    "dark level, drift and spikes": lambda y, rng: spikes(
        y + level(y) * (0.2 + 0.03 * times(y)), rng
    ),
}


def mistaken(shown, told):
    """The patterns were shown in one order, and are said to be in another."""
    return Camera(hadamard("signed", shown).record, hadamard("signed", told).interpret, False)


def recorded_as(shape, name, images):
    """The readings of a camera whose pixels have another `shape`."""
    if name == "Hadamard ±1":
        instrument = ldamp_tf.Instrument(shape, hadamard="coarse_to_fine", patterns=COUNT)
        return through(instrument.operator())(images)
    return camera(name).record(images)


def scattered(seed):
    """The all-on pattern, and a random quarter of the others."""
    return np.r_[0, 1 + np.random.default_rng(seed).permutation(64 * 64 - 1)[: COUNT - 1]]
