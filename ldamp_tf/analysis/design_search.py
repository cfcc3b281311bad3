"""Learning a design's split between coarse and fine patterns, through the network."""

from collections.abc import Sequence

import numpy as np

from ldamp_tf.analysis import scores
from ldamp_tf.inference.recovery import recover
from ldamp_tf.operators import Designed, simulate

FALLOFFS = (0.75, 1.5, 2.25, 3.0, 4.5, 8.0, 24.0)


def scored_falloffs(
    scenes: Sequence[np.ndarray],
    rate: float,
    binary: bool = False,
    snr_db: float | None = None,
    seed: int = 0,
    falloffs: Sequence[float] = FALLOFFS,
) -> dict[float, float]:
    """The mean PSNR that each falloff gives on grey `scenes` of one size."""

    def mean_psnr(falloff: float) -> float:
        design = Designed.best(scenes[0].shape, rate, binary, falloff=falloff, seed=seed)
        y = [simulate(design, scene, snr_db, seed + index) for index, scene in enumerate(scenes)]
        pairs = zip(recover(y, design), scenes, strict=True)
        return float(np.mean([scores.score(*pair)[0] for pair in pairs]))

    return {falloff: mean_psnr(falloff) for falloff in falloffs}
