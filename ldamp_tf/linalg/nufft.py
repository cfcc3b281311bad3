"""The Fourier transform at any frequencies, by Kaiser-Bessel interpolation from a finer grid.

y[j] = Σ x[n] exp(−2πi k[j] · (n − N // 2) / N) over both axes, to about 1e-5, for k [m, 2] in
cycles per field of view (Jackson et al. 1991, with the shape of Beatty et al. 2005).
"""

import math
from collections.abc import Iterator, Sequence

import tensorflow as tf

from ldamp_tf.core.layout import Size
from ldamp_tf.linalg.batches import as_float

FINER = 2
TAPS = 6
BETA = math.pi * math.sqrt((TAPS * (1 - 0.5 / FINER)) ** 2 - 0.8)


def forward(planes: tf.Tensor, positions: tf.Tensor, shape: Sequence[Size]) -> tf.Tensor:
    """Complex [B,H,W] → [B,m]."""
    margins = [[0, 0], *([0, (FINER - 1) * side] for side in shape)]
    padded = tf.pad(planes * _deapodisation(shape), margins)
    spectra = tf.signal.fft2d(tf.roll(padded, [-(side // 2) for side in shape], [1, 2]))
    # With the batch last, one look-up serves all of it.
    grid = tf.transpose(tf.reshape(spectra, [-1, FINER**2 * shape[0] * shape[1]]))
    rows = [
        tf.reduce_sum(tf.gather(grid, places) * weights, 1)
        for places, weights in _taps(positions, shape)
    ]
    return tf.transpose(tf.add_n(rows))


def adjoint(samples: tf.Tensor, positions: tf.Tensor, shape: Sequence[Size]) -> tf.Tensor:
    """Complex [B,m] → [B,H,W]."""
    height, width = (FINER * side for side in shape)
    columns = tf.transpose(samples)[:, None]
    grid = sum(
        tf.math.unsorted_segment_sum(columns * weights, places, height * width)
        for places, weights in _taps(positions, shape)
    )
    padded = tf.signal.ifft2d(tf.reshape(tf.transpose(grid), [-1, height, width]))
    planes = tf.roll(padded, [side // 2 for side in shape], [1, 2])[:, : shape[0], : shape[1]]
    return planes * (_deapodisation(shape) * tf.complex(as_float(height * width), 0.0))


def toeplitz_spectrum(positions: tf.Tensor, shape: Sequence[Size]) -> tf.Tensor:
    """Real [2H,2W]: `adjoint` after `forward` multiplies the padded image's spectrum by this."""
    ones = tf.ones_like(positions[None, :, 0], tf.complex64)
    spread = adjoint(ones, 2 * positions, [2 * side for side in shape])[0]
    return tf.math.real(tf.signal.fft2d(tf.roll(spread, [*shape], [0, 1])))


def _taps(positions: tf.Tensor, shape: Sequence[Size]) -> Iterator[tuple[tf.Tensor, tf.Tensor]]:
    """Flat places on the grid [m,TAPS] and their weights, a row at a time to save memory."""
    fine = FINER * positions[..., None]
    near = tf.math.floor(fine) + tf.range(1 - TAPS / 2, 1 + TAPS / 2)
    reach = BETA * tf.sqrt(tf.nn.relu(1 - tf.square(2 * (near - fine) / TAPS)))
    weights = tf.math.bessel_i0e(reach) * tf.exp(reach - BETA)
    places = tf.cast(near, tf.int32) % (FINER * tf.stack(shape))[:, None]
    for row in range(TAPS):
        yield (
            places[:, 0, row, None] * (FINER * shape[1]) + places[:, 1],
            tf.complex(weights[:, 0, row, None] * weights[:, 1], 0.0)[..., None],
        )


def _deapodisation(shape: Sequence[Size]) -> tf.Tensor:
    """One over the kernel's own transform, [H,W]."""
    sides = []
    for side in shape:
        cycles = as_float(tf.range(side) - side // 2) / as_float(FINER * side)
        root = tf.sqrt(BETA**2 - tf.square(math.pi * TAPS * cycles))
        sides.append(2 * root * tf.exp(BETA - root) / TAPS)
    return tf.complex(sides[0][:, None] * sides[1], 0.0)
