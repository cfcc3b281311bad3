"""Learns a LASSO solver's steps and structure, and prints it. The same command resumes.

Examples:
  asista-train --workdir=run --lam=10
  asista-train --workdir=run --matrix=A.npy --measurements=Y.npy --lam=0.5 --minutes=1
  asista-train --workdir=run --images=photos/ --operator=cdp --rate=0.25
"""

import dataclasses
from pathlib import Path

from absl import flags

from ldamp_tf.cli import command, shared_flags
from trainers.cli import run_flags
from trainers.recipe import SparseRecipe

FLAGS = flags.FLAGS


def define_flags() -> None:
    run_flags.define_run()
    flags.DEFINE_float("lam", None, "λ. Default: 10, or 0.003 for images.")
    flags.DEFINE_string("matrix", None, "FILE[:NAME] of A. Default: the slides' 75×150 Gaussian.")
    flags.DEFINE_string("measurements", None, "FILE[:NAME] of Y, [k, m]. Default: simulated.")
    flags.DEFINE_string("truth", None, "FILE[:NAME] of their X, for --loss=mse.")
    flags.DEFINE_enum("loss", "objective", ["objective", "mse"], "The LASSO's own, or supervised.")
    flags.DEFINE_bool("nonnegative", False, "Keeps x at or above zero.")
    flags.DEFINE_enum(
        "solver", "searched", ["searched", "wide", "asista", "lista"], "asista is the slides'."
    )
    flags.DEFINE_integer(
        "depth", None, "Layers. Default: by the problem, or the slides' 100.", 1, 1000
    )
    flags.DEFINE_bool("harden", None, "Ends on a discrete structure. Default: for searched, wide.")
    flags.DEFINE_integer("batch_size", None, "Rows or patches in a step. Default: 96 or 8.", 1)
    flags.DEFINE_integer("seed", 0, "Seeds all that is random.", 0, 2**31 - 1)
    flags.DEFINE_string("images", None, "Trains for images like these, in a wavelet basis.")
    flags.DEFINE_enum("operator", "cdp", shared_flags.OPERATORS, "Images: the instrument.")
    flags.DEFINE_float("rate", 0.25, "Images: measurements per pixel.")
    flags.DEFINE_string("wavelet", "sym4", "Images: an orthogonal wavelet of PyWavelets.")


def main(arguments: list[str]) -> None:
    from asista_tf import inputs
    from ldamp_tf.core import atomic
    from ldamp_tf.files.arrays import files_of, read_array

    command.no_arguments(arguments)
    command.need("workdir")
    recipe = SparseRecipe(**command.values(*(f.name for f in dataclasses.fields(SparseRecipe))))
    named = filter(None, command.values("matrix", "measurements", "truth").values())
    atomic.check_distinct(
        [Path(FLAGS.workdir, name) for name in ("model.keras", "checkpoint.npz")],
        [file for spec in named for file in files_of(spec)],
    )
    matrix = inputs.read_matrix(FLAGS.matrix) if FLAGS.matrix else None
    measurements = None
    if FLAGS.measurements:
        command.need("matrix")
        assert matrix is not None
        measurements = inputs.read_targets(FLAGS.measurements, matrix)
    truth = read_array(FLAGS.truth) if FLAGS.truth else None

    command.start_tensorflow()
    from asista_tf.unfolded.search import Searchable
    from trainers import asista

    model = asista.train(recipe, FLAGS.workdir, matrix, measurements, truth)
    if isinstance(model.solver, Searchable):
        print(model.solver.describe())
    print(Path(FLAGS.workdir) / "model.keras")


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
