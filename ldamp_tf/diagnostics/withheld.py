"""The share [B] of withheld readings that a second, shorter recovery fails to predict.

It is near 0 for a sound result, and near 1 or above for a blind guess.
"""

from typing import Any

import tensorflow as tf

from ldamp_tf.denoisers import Denoiser
from ldamp_tf.iterations import ADMM, SENSE
from ldamp_tf.iterations.network import Network
from ldamp_tf.linalg.batches import as_float, energy
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import flat_fit
from ldamp_tf.operators.selection import leaving_out

SHARE, MOST_SHARE = 0.06, 0.15
LEAST_COUNT = 64  # Fewer would leave the result to chance.
LAYERS = 4
REDUNDANT = 1.5  # Equations for each unknown, above which no image can fit garbage.


def unexplained(y: tf.Tensor, operator: Operator, denoiser: Denoiser) -> tf.Tensor:
    """Relative to what an even grey leaves. `operator` may be a selection already."""
    heeded = operator.arrays.get("kept", 1 + 0 * y)
    share = tf.clip_by_value(LEAST_COUNT / as_float(operator.samples), SHARE, MOST_SHARE)
    is_withheld = heeded * as_float(operator.withholdable() < share)
    partial = leaving_out(operator, is_withheld)
    image = Network([ADMM(denoiser)], LAYERS)(partial.select(y), operator=partial)
    missed, blind = (
        energy(is_withheld * partial.detrend(y - partial.parts[0].measure(guess)))
        for guess in (image, flat_fit(y, operator))
    )
    return missed / (blind + 1e-8 * energy(y) + 1e-30)


def unexplained_by_coils(
    y: tf.Tensor, operator: Any, denoiser: Denoiser, image: tf.Tensor
) -> tf.Tensor:
    """Spare equations save the second recovery: what `image` leaves of them is as telling."""
    spare = 1 - as_float(operator.pixels / operator.equations)

    def of_spare() -> tf.Tensor:
        return energy(y - operator.measure(image)) / (spare * energy(y) + 1e-30)

    def of_withheld() -> tf.Tensor:
        kept = operator.withholdable() > SHARE
        fewer = operator.at_samples(kept[: 2 * operator.y_shape[-1] : 2])
        guess = Network([SENSE(denoiser)], LAYERS)(tf.boolean_mask(y, kept, axis=1), operator=fewer)
        missed, blind = (
            energy(tf.where(kept, 0.0, part)) for part in (y - operator.measure(guess), y)
        )
        return missed / (blind + 1e-30)

    is_redundant = operator.equations / operator.pixels >= REDUNDANT
    if isinstance(is_redundant, bool):
        return of_spare() if is_redundant else of_withheld()
    return tf.cond(is_redundant, of_spare, of_withheld)
