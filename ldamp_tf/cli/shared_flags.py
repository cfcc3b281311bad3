"""Flags that several binaries share. Importing this loads no TensorFlow."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from ldamp_tf.cli import command
from ldamp_tf.core import atomic
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError

if TYPE_CHECKING:
    from ldamp_tf.instruments import Instrument
    from ldamp_tf.operators import Operator

FLAGS = flags.FLAGS
SHIPPED_MODELS = Path(__file__).parents[1] / "weights"
OPERATORS = ("cdp", "gaussian", "fourier", "block", "hadamard", "designed")
METHODS = (
    "auto",
    "ldamp",
    "ldit",
    "amp",
    "vamp",
    "blockvamp",
    "admm",
    "graded",
    "deconvolution",
    "gvamp",
    "sense",
)
NOISES = ("auto", "gaussian", "poisson")
BACKGROUNDS = ("auto", "none", "offset", "drift")
PRECISIONS = ("auto", "float32", "bfloat16")
NAME = "{name}"


def define_model(precision: str = "auto") -> None:
    flags.DEFINE_string(
        "model",
        None,
        "'large' for the best pictures, a .keras file from ldamp-train, or a folder of the "
        "authors' MatConvNet files. Default: the shipped weights.",
    )
    flags.DEFINE_integer("iterations", None, "Layers to run. Default: the method's own.", 1)
    flags.DEFINE_enum("precision", precision, PRECISIONS, "The denoiser's number format.")


def define_method() -> None:
    flags.DEFINE_enum("method", "auto", METHODS, "ldamp and ldit are the paper's.")


def define_simulation(operator: str = "cdp", *more: str) -> None:
    flags.DEFINE_enum("operator", operator, [*OPERATORS, *more], "The simulated instrument.")
    flags.DEFINE_float("snr_db", None, "Adds noise at this signal-to-noise ratio.")
    flags.DEFINE_integer("seed", 0, "Seeds all that is random.", 0, 2**31 - 1)


def define_instrument() -> None:
    flags.DEFINE_string("matrix", None, "FILE[:NAME] of the matrix, [m, n] or [n, m].")
    flags.DEFINE_string("shape", None, "The image's size: HxW, or HxWx3 for colour.")
    flags.DEFINE_enum("order", "C", ["C", "F"], "Pixels run by rows (C) or, as in MATLAB, columns.")
    flags.DEFINE_list("transpose", [], "y, matrix or both, where either way round would fit.")
    flags.DEFINE_bool("intensity", False, "y is |A x|², for --phases or a complex --matrix.")
    flags.DEFINE_string("phases", None, "FILE[:NAME] of the masks, [masks, H, W].")
    flags.DEFINE_integer("block", None, "The matrix measures square blocks of this side.", 1)
    flags.DEFINE_string("positions", None, "FILE[:NAME] of each block's row and column.")
    flags.DEFINE_string(
        "hadamard",
        None,
        "The order of Hadamard patterns: natural, sequency, coarse_to_fine, cake_cutting, or "
        "FILE[:NAME] of row numbers.",
    )
    flags.DEFINE_integer("patterns", None, "How many patterns were shown: the count that y has.", 1)
    flags.DEFINE_string("permutation", None, "FILE[:NAME] of the pixels' scrambling.")
    flags.DEFINE_string("psf", None, "FILE[:NAME] of a point's picture, centred at N // 2.")
    flags.DEFINE_string("design", None, "The file that ldamp-design wrote.")
    flags.DEFINE_enum(
        "coefficients",
        None,
        ["walsh", "hadamard", "fourier", "haar"],
        "y is a table of these, with 0 or NaN where none was measured.",
    )
    flags.DEFINE_bool("joint", False, "Recovers y's bands or frames together.")
    flags.DEFINE_enum(
        "readings",
        None,
        ["signed", "binary", "differential"],
        "Patterns of ±1, of 0/1, or in pairs.",
    )
    flags.DEFINE_enum("noise", "auto", NOISES, "gaussian keeps every reading; poisson: counts.")
    flags.DEFINE_enum("background", "auto", BACKGROUNDS, "What the detector adds to the readings.")
    flags.DEFINE_string("mask", None, "FILE[:NAME] of the k-space mask. Default: where y is not 0.")
    flags.DEFINE_string("maps", None, "FILE[:NAME] of the coil maps. Default: estimated.")
    flags.DEFINE_bool("centered", None, "k-space has its zero frequency in the centre.")
    flags.DEFINE_enum("origin", None, ["corner", "centre"], "Where the image has its origin.")
    flags.DEFINE_bool("real", None, "The image is real. Default: if k-space is Hermitian.")
    flags.DEFINE_bool("frames", False, "The planes of k-space are frames, not coils.")
    flags.DEFINE_list("axes", [], "What each axis of k-space is, such as slice,coil,y,x.")
    flags.DEFINE_string("noise_scan", None, "FILE[:NAME] of the coils' noise. Default: estimated.")
    flags.DEFINE_string(
        "trajectory", None, "FILE[:NAME] of [spokes, samples, 2], in cycles per field of view."
    )


def define_measurements() -> None:
    flags.DEFINE_string("measurements", None, "A measurement file, whose operator is used.")


def given_operator() -> Operator | None:
    """The operator of --measurements or of the instrument flags. It needs TensorFlow."""
    from ldamp_tf.files.measurements import load_measurements

    described = instrument()
    if described and FLAGS.measurements:
        raise InputError("--measurements holds its own operator; drop the instrument's flags")
    if FLAGS.measurements:
        return load_measurements(FLAGS.measurements)[1]
    return described.operator() if described else None


def instrument() -> Instrument | None:
    """What the instrument flags describe, or None if none but the detector's was given."""
    from ldamp_tf.instruments import Instrument

    names = [field.name for field in dataclasses.fields(Instrument)]
    given = command.values(*(name for name in names if FLAGS[name].present))
    if "shape" in given:
        given["shape"] = parse_shape(given["shape"])
    return Instrument(**given) if given.keys() - {"noise", "background"} else None


def check_outputs(
    suffixes: Mapping[str, Sequence[str]],
    inputs: Iterable[PathLike],
    names: Iterable[str] = (NAME,),
) -> None:
    """Each of these flags must name a file that can be written, and that no other flag names.

    There is one such file for each of the `names`.
    """
    from ldamp_tf.files import arrays

    outputs = {flag: path for flag, path in command.values(*suffixes).items() if path}
    written, sources = list[Path](), [file for spec in inputs for file in arrays.files_of(spec)]
    named = named_files([*suffixes, "watch"])
    for name in names:
        sources += [Path(str(path).replace(NAME, name)) for path in named]
        for flag, pattern in outputs.items():
            atomic.check_writable(path := pattern.replace(NAME, name), suffixes[flag])
            written += arrays.files_of(path)
    atomic.check_distinct(written, [*sources, SHIPPED_MODELS])


def named_files(ignored: Sequence[str]) -> list[Path]:
    """Whatever the other flags could name."""
    from ldamp_tf.files import arrays

    texts = (FLAGS[n].value for n in FLAGS if FLAGS[n].flag_type() == "string" and n not in ignored)
    return [file for text in texts if text for file in arrays.files_of(str(text))]


def name_of(spec: PathLike) -> str:
    """What `NAME` stands for."""
    from ldamp_tf.files import arrays

    return arrays.files_of(spec)[0].stem


def parse_shape(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.lower().replace("×", "x").replace(",", "x").split("x")))
    except ValueError:
        raise InputError(f"--shape is {text!r}; expected HxW, such as 64x48") from None


def numbers(name: str) -> list[float]:
    try:
        return [float(value) for value in FLAGS[name].value or ()]
    except ValueError:
        raise InputError(f"--{name} is {FLAGS[name].value}; expected numbers and commas") from None
