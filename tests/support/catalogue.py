"""A small operator of each registered kind, and some other forms, for tests that loop over all."""

import contextlib
import functools
from unittest import mock

import numpy as np
import pytest
import skimage
import tensorflow as tf

from ldamp_tf import operators as ops
from ldamp_tf.diagnostics import geometry
from ldamp_tf.inference.compiled import Compiled
from ldamp_tf.operators import registry

KINDS = sorted(
    kind for kind, cls in registry.KINDS.items() if cls.__module__.startswith("ldamp_tf")
)
BUILT_IN_ONLY = ["convolution", "haar"]  # Their graphs depend on their size.


def operator_of(name, shape):
    """A kind that cannot be simulated needs a case here."""
    rng, pixels = np.random.default_rng(0), shape[0] * shape[1]
    match name:
        case "binary":
            return ops.Matrix(rng.integers(2, size=(300, pixels)), shape)
        case "dense":
            return ops.Matrix(rng.standard_normal((2 * pixels, pixels)), shape)
        case "complex":
            return ops.Matrix(rng.standard_normal((150, 2 * pixels)).view(complex), shape)
        case "block":
            return ops.Blocks(rng.standard_normal((40, 144)), shape)
        case "multicoil":
            maps = rng.standard_normal((2, shape[0], 2 * shape[1])).view(complex)
            return ops.MultiCoil(rng.random(shape) < 0.3, maps)
        case "noncartesian":
            maps = rng.standard_normal((2, shape[0], 2 * shape[1])).view(complex)
            return ops.NonCartesian(rng.normal(0, 0.2, (pixels // 3, 2)) * shape, shape, maps)
        case "fields":
            return ops.MaskedFields(np.exp(2j * np.pi * rng.random((1, *shape))))
        case "intensity":
            return ops.Intensities(ops.MaskedFields(np.exp(2j * np.pi * rng.random((3, *shape)))))
        case "convolution":
            return ops.Convolution(np.outer([1, 3, 4, 2, 1], [1, 2, 1]) / 44, shape)
        case "haar":
            return ops.Haar(np.add.outer(*map(np.arange, shape)) < sum(shape) / 2)
        case "bands":
            return ops.Bands(ops.random_operator("cdp", shape, 0.3), 4)
        case "film":
            return ops.Film([ops.random_operator("cdp", shape, 0.3, seed) for seed in range(2)])
        case "own":
            matrix = tf.Variable(rng.standard_normal((300, pixels), np.float32))
            return ops.Custom(tf.linalg.LinearOperatorFullMatrix(matrix), shape)
        case "shared_colour":
            return ops.Colour(ops.random_operator("cdp", shape, 0.3))
        case "colour":
            return ops.random_operator("cdp", (*shape, 3), 0.3)
    return ops.random_operator(registry.KINDS[name].simulated_as, shape, 0.3)


def exhaustive(names, usual):
    """Parameters of which only the `usual` ones run unless `pytest -m exhaustive` asks."""
    rest = (pytest.param(name, marks=pytest.mark.exhaustive) for name in names if name not in usual)
    return [*usual, *rest]


def assert_same_reports(found, expected, frames):
    top = np.max(expected.uncertainty)
    for frame in frames:
        own, theirs = found.verdicts[frame], expected.verdicts[frame]
        np.testing.assert_allclose(
            found.uncertainty[frame], expected.uncertainty[frame], 0, top / 500
        )
        assert vars(own) == {
            **vars(theirs),
            "unexplained": pytest.approx(theirs.unexplained, 1e-2, 1e-4),
            "estimated_psnr": pytest.approx(theirs.estimated_psnr, abs=0.05),
        }


@contextlib.contextmanager
def untraced():
    """The library runs op by op, which for small images is faster than tracing.

    It also makes no guesses at a wrong order or shape, as a server makes none.
    """
    with (
        mock.patch.object(Compiled, "_run", lambda own, _, step, *rest: step(own.solver, *rest)),
        mock.patch.object(geometry, "doubts", lambda _, y, __: [None] * len(y)),
    ):
        yield


@functools.cache
def _photograph():
    return skimage.data.astronaut()[::8, ::8] / 255


def scenes(operator, count):
    """Crops of a photograph, in the operator's layout."""
    layout, photo = operator.layout, _photograph()
    crops = [photo[3 * k :, 3 * k :][: layout.height, : layout.width] for k in range(count)]
    return layout.to_images(np.take(crops, np.arange(layout.channels) % 3, -1))
