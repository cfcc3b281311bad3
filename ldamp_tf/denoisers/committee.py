"""A network beside simple priors, each heeded as far as it lowers the estimated error."""

import itertools
from typing import Any

import keras
import numpy as np
from keras import ops

from ldamp_tf.core.nesting import Nesting
from ldamp_tf.denoisers import simple
from ldamp_tf.denoisers.base import Denoiser, Posterior, Tensor

MEMBERS, VOTES = 4, 12
BALLOTS = itertools.combinations_with_replacement(np.eye(MEMBERS, dtype=np.float32), VOTES)
MIXTURES = np.mean([*BALLOTS], 1)  # Every way to share the votes, [ways, members].
PROBE_STEP = 0.2  # In σ: large enough for bfloat16.
PERIOD = 251  # A table gives the same probe everywhere, where XLA would draw another.
SIGNS = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (1, PERIOD, PERIOD, 1))
AXES = (1, 2, 3)


@keras.saving.register_keras_serializable("ldamp_tf")
class Committee(Nesting, Denoiser):
    """x = Σ wₖ Dₖ(r), with the convex weights that minimise ‖x − r‖² / σ² + 2 div x.

    That is Stein's unbiased estimate of the risk, which holds in white noise. The members are the
    network, the network held above black, a few grey levels, and total variation.
    """

    parts = ("network",)
    predicts_variance = True
    is_scale_free = True

    def __init__(self, network: Denoiser, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network, self.follows_sharp_maps = network, network.follows_sharp_maps

    def denoise(self, noisy: Tensor, sigma: Tensor, training: bool) -> Posterior:
        probe = ops.convert_to_tensor(SIGNS)
        for axis in (1, 2):
            probe = ops.take(
                probe, ops.arange(ops.shape(noisy)[axis], dtype="int32") % PERIOD, axis
            )
        both = ops.concatenate([noisy, noisy + PROBE_STEP * sigma * probe])
        sigmas = ops.concatenate([sigma, sigma])
        learnt, doubt = self.network.denoise(both, sigmas, training)
        answers = [learnt, ops.relu(learnt), simple.total_variation(both, sigmas)]
        images, probed = ops.split(ops.concatenate(answers, -1), 2)
        slopes = ops.mean(probe * (probed - images) / (PROBE_STEP * sigma), (1, 2), keepdims=True)
        # The network's map says where the error lies, and the probe how much of it there is.
        doubt = ops.split(doubt, 2)[0] / ops.square(sigma) + 1e-6
        slopes = ops.relu(slopes) * doubt / ops.mean(doubt, AXES, keepdims=True)
        levels = simple.few_levels(noisy, sigma)
        images = ops.concatenate([images, levels.image], -1)
        slopes = ops.concatenate([slopes, levels.variance / ops.square(sigma)], -1)
        weights = best_weights((images - noisy) / sigma, slopes)[:, None, None]
        move, slope = (
            ops.sum(weights * part, -1, keepdims=True) for part in (images - noisy, slopes)
        )
        return Posterior(noisy + move, slope * ops.square(sigma))


def best_weights(moves: Tensor, slopes: Tensor) -> Tensor:
    """[B, members], from each member's (D(r) − r) / σ and ∂D/∂r, as [B,H,W, members]."""
    gram = ops.einsum("bhwi,bhwj->bij", moves, moves)
    risks = ops.einsum("bij,ki,kj->bk", gram, MIXTURES, MIXTURES)
    risks += 2 * ops.sum(slopes, (1, 2)) @ MIXTURES.T
    return ops.take(MIXTURES, ops.argmin(risks, 1), 0)
