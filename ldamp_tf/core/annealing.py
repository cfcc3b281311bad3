"""The constants of annealed ADMM, which its denoiser's training shares."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Annealing:
    """Levels of σ are in units of the image's standard deviation."""

    probe_step: float = 1e-3
    first_sigma: float = 0.85
    last_sigma: float = 0.1
    # Many layers at a low σ drift to the likeliest image, so the last σ grows as depth to this.
    depth_exponent: float = 0.4
    averaging: float = 3.0
    relaxation: float = 1.9
    # Masks thin out towards fine detail, so the dual gathers that too slowly.
    sharpening: float = 0.5
    # How soon noise ends both; the denoiser would take boosted noise for structure.
    noise_damping: float = 10.0
    # σ² stays at least this many times the noise's variance.
    noise_floor: float = 1.3
    # Near that floor the denoiser keeps ever more noise, so an estimate of it is held.
    noise_memory: float = 0.65
    # A pixel within this many standard deviations below zero is taken for black.
    black_margin: float = 2.0
    # Of conjugate gradient. In float32, more would let rounding show.
    solver_steps: int = 4
    least_weight: float = 0.02
    # From the denoiser's variance to the result's error. Fitted on validation photographs.
    error_gain: float = 0.37
    rate_exponent: float = -0.8
    clean_exponent: float = 0.3
