"""Minimises ½‖y − Ax‖² + λ‖x‖₁ for each row y of an array, and certifies each answer.

Example:
  asista-solve Y.npy --matrix=A.npy --lam=1.0 --output=X.npy
"""

import sys
import warnings
from pathlib import Path

from absl import flags

from ldamp_tf.cli import command

FLAGS = flags.FLAGS


def define_flags() -> None:
    flags.DEFINE_string(
        "matrix", None, "FILE[:NAME] of A, [m, n]. A SciPy sparse .npz stays sparse."
    )
    flags.DEFINE_float("lam", None, "λ, above 0; or 0 with --nonnegative.")
    flags.DEFINE_string("output", None, "The .npy file for X, [k, n].")
    flags.DEFINE_string("model", None, "A model.keras of asista-train for this matrix and λ.")
    flags.DEFINE_float(
        "tolerance", 1e-4, "Bounds each row's duality gap, relative to its objective."
    )
    flags.DEFINE_bool("nonnegative", False, "Keeps x at or above zero.")


def main(arguments: list[str]) -> None:
    import numpy as np

    from asista_tf import inputs
    from asista_tf.solving import NotConverged, solve
    from ldamp_tf.core import atomic
    from ldamp_tf.files import arrays, results

    path = command.only_argument(arguments, "file of right-hand sides")
    command.need("matrix", "lam", "output")
    atomic.check_writable(FLAGS.output, [".npy"])
    sources = [*arrays.files_of(path), *arrays.files_of(FLAGS.matrix)]
    if FLAGS.model:
        sources += filter(Path.is_file, (Path(FLAGS.model), Path(FLAGS.model, "model.keras")))
    atomic.check_distinct([FLAGS.output], sources)
    matrix = inputs.read_matrix(FLAGS.matrix)
    targets = inputs.read_targets(path, matrix)
    if FLAGS.model:
        inputs.checked_rows(targets, matrix.shape)
        command.start_tensorflow()

    with warnings.catch_warnings(record=True) as complaints:
        x = solve(
            targets,
            matrix,
            FLAGS.lam,
            FLAGS.tolerance,
            FLAGS.model,
            FLAGS.nonnegative,
            progress=True,
        )
    results.write_array(FLAGS.output, x)
    rows = len(np.atleast_2d(x))
    print(
        f"{FLAGS.output}: {rows} rows, with {np.count_nonzero(x) / rows:.1f} non-zeros on average"
    )
    for complaint in complaints:
        if complaint.category is NotConverged:
            print(f"warning: {command.as_flags(str(complaint.message))}", file=sys.stderr)
            sys.exit(command.INCOMPLETE)


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
