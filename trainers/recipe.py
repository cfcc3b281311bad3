"""Everything that decides what the trainers learn. Importing this loads no TensorFlow."""

import dataclasses

from ldamp_tf.core.errors import InputError

MIXED = "mixed"  # As an operator: see `trainers.image.mixture`.


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The fields are the flags of `ldamp-train`. None leaves the choice to the scheme."""

    data: str
    scheme: str = "denoiser"
    validation: str | None = None
    synthetic: float = 0.0
    denoiser: str | None = None
    depth: int = 20
    width: int = 64
    init: str | None = None
    minutes: float | None = None
    steps: int | None = None
    batch_size: int = 16
    patch: int | None = None
    preset: str = "fast"
    learning_rate: float | None = None
    seed: int = 0
    # For the denoiser scheme; noise levels have white at 255.
    sigma: tuple[float, ...] = (2.0, 200.0)
    bins: bool = False
    loss: str = "supervised"
    data_sigma: float | None = None
    # For the unrolled schemes.
    method: str = "auto"
    iterations: int | None = None
    tied: bool | None = None
    operator: str = "gaussian"
    rate: float = 0.25
    snr_db: float | None = None

    def __post_init__(self) -> None:
        if len(self.sigma) not in (1, 2) or not 0 < self.sigma[0] <= self.sigma[-1] < 1e4:
            raise InputError(f"--sigma is {self.sigma}; expected one level above 0, or low,high")
        if self.scheme != "denoiser" and (self.bins or self.loss == "sure"):
            raise InputError("--bins and --loss=sure need --scheme=denoiser")
        if self.loss == "sure" and (self.bins or self.synthetic):
            raise InputError("--loss=sure goes with neither --bins nor --synthetic")
        if self.tied and self.scheme != "end_to_end":
            raise InputError("--tied needs --scheme=end_to_end")


@dataclasses.dataclass(frozen=True)
class SparseRecipe:
    """The same for `asista-train`."""

    lam: float | None = None
    solver: str = "searched"
    depth: int | None = None
    harden: bool | None = None
    nonnegative: bool = False
    loss: str = "objective"
    minutes: float | None = None
    steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    # For images in a wavelet basis.
    images: str | None = None
    operator: str = "cdp"
    rate: float = 0.25
    wavelet: str = "sym4"
