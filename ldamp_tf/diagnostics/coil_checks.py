"""How much of their samples the image of several coils leaves unexplained."""

from typing import Any

import numpy as np
import tensorflow as tf

from ldamp_tf.denoisers import Denoiser
from ldamp_tf.iterations import SENSE
from ldamp_tf.iterations.network import Network
from ldamp_tf.linalg.batches import energy

REDUNDANT = 1.5  # Equations for each unknown, above which no image can fit garbage.
WITHHELD_SHARE = 0.06
CHECK_LAYERS = 4
MOST_UNEXPLAINED = 0.7
EVIDENCE = "it does not explain the samples, as if they were noise or the maps were wrong"


def unexplained_shares(
    operator: Any, denoiser: Denoiser, rows: np.ndarray, images: np.ndarray
) -> list[float]:
    """Near 0 for a sound result, and near 1 for noise. Spare equations save a second recovery."""
    peaks = np.where(rows.any(1), np.abs(rows).max(1), 1)[:, None]
    y = tf.constant(rows / peaks)
    if operator.equations >= REDUNDANT * operator.pixels:
        missed = energy(y - operator.measure(images / peaks[..., None, None]))
        blind = energy(y) * (1 - operator.pixels / operator.equations)
    else:
        y *= tf.sqrt(operator.energy / energy(y + 1e-15))[:, None]
        kept = operator.withholdable() > WITHHELD_SHARE
        fewer = operator.at_samples(kept[: 2 * operator.y_shape[-1] : 2])
        network = Network([SENSE(denoiser)], CHECK_LAYERS)
        image = network(tf.boolean_mask(y, kept, axis=1), operator=fewer)
        missed, blind = (
            energy(tf.where(kept, 0, part)) for part in (y - operator.measure(image), y)
        )
    return (missed / (blind + 1e-30)).numpy().tolist()
