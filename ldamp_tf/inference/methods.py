"""The methods by name, and which of them suits which operator."""

from collections.abc import Callable
from typing import NamedTuple

from ldamp_tf.core.errors import InputError
from ldamp_tf.denoisers import Denoiser
from ldamp_tf.iterations import (
    ADMM,
    AMP,
    GVAMP,
    LDAMP,
    LDIT,
    SENSE,
    VAMP,
    BlockVAMP,
    Deconvolution,
    GradedADMM,
    Iteration,
)
from ldamp_tf.iterations.films import in_components
from ldamp_tf.iterations.network import Network
from ldamp_tf.operators import Operator

METHODS: dict[str, type[Iteration]] = {
    "ldamp": LDAMP,
    "ldit": LDIT,
    "amp": AMP,
    "vamp": VAMP,
    "blockvamp": BlockVAMP,
    "admm": ADMM,
    "graded": GradedADMM,
    "deconvolution": Deconvolution,
    "gvamp": GVAMP,
    "sense": SENSE,
}
MOST_ITERATIONS = 1000


class Rule(NamedTuple):
    operators: str
    method: str
    applies: Callable[[Operator], bool]


RULES = (
    Rule("intensities, whose phase is lost", "gvamp", GVAMP.suits),
    Rule("convolution with a point spread function", "deconvolution", Deconvolution.suits),
    Rule("the patterns of `ldamp-design`", "graded", lambda op: op.is_graded),
    Rule(
        "block cameras with blocks above 8×8, and 8 or more readings of each",
        "blockvamp",
        lambda op: any(camera.side > 8 and camera.y_shape[1] >= 8 for camera in op.cameras),
    ),
    Rule("k-space from several coils, or along a trajectory", "sense", lambda op: op.has_coils),
    Rule("Cartesian k-space from one coil", "admm", lambda op: op.is_kspace),
    Rule(
        "wide matrices of independent entries with zero mean",
        "amp",
        lambda op: op.has_independent_entries,
    ),
    Rule(
        "whatever spreads each pixel evenly: coded diffraction, scrambled Hadamard, "
        "0/1 or ill-conditioned random matrices",
        "vamp",
        lambda op: op.spreads_evenly,
    ),
    Rule(
        "all else, such as plain Hadamard, small blocks, blurs and missing pixels",
        "admm",
        lambda _: True,
    ),
)


def suited_method(operator: Operator) -> str:
    """The method of the first rule that applies."""
    return next(rule.method for rule in RULES if rule.applies(operator))


def network_for(
    model: Denoiser | Network, operator: Operator, method: str = "auto", depth: int | None = None
) -> Network:
    suited = suited_method(operator) if method == "auto" else method
    network = build_network(model, suited, method, depth)
    if not network.iterations[0].suits(operator):
        raise InputError(f"`method={method}` does not suit this instrument; leave it at auto")
    return in_components(network) if operator.is_film else network


def build_network(
    model: Denoiser | Network, suited: str, method: str = "auto", depth: int | None = None
) -> Network:
    """Puts a denoiser, or the denoisers of a trained network, into a method.

    `auto` means the method `suited`, but a trained network keeps its own where that converges.
    """
    if depth is not None and not 1 <= depth <= MOST_ITERATIONS:
        raise InputError(f"`iterations` is {depth}; expected 1 to {MOST_ITERATIONS}")
    if method != "auto" and method not in METHODS:
        raise InputError(f"`method` is {method!r}; expected auto, {', '.join(METHODS)}")
    name = suited if method == "auto" else method
    if isinstance(model, Denoiser):
        if method == "auto" and name == "blockvamp" and not model.predicts_variance:
            name = "admm"
        iteration = METHODS[name](METHODS[name].member_of(model))
        if depth is None and model.views > 1:
            depth = iteration.patient_depth
        return Network([iteration], depth)
    own = type(model.iterations[0])
    fits = own not in METHODS.values() or (own in (LDAMP, LDIT) and name == "amp")
    if own is METHODS[name] or (method == "auto" and fits):
        return Network(model.iterations, depth or model.depth)
    return Network([METHODS[name](layer.denoiser) for layer in model.iterations], depth)
