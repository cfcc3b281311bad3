"""Exports a recovery or a sparse solver as the next SavedModel version in a folder.

Examples:
  ldamp-export --measurements=m.npz --output=served
  ldamp-export --matrix=phi.mat --block=33 --shape=256x256 --any_size --output=served
  ldamp-export --model=asista_run/model.keras --output=served
"""

from pathlib import Path

from absl import flags

from ldamp_tf.cli import command, shared_flags
from ldamp_tf.core.errors import InputError

FLAGS = flags.FLAGS


def define_flags() -> None:
    flags.DEFINE_string("output", None, "The folder of versions: 1, then 2, and so on.")
    flags.DEFINE_string("name", "ldamp", "The model's name on the server.")
    flags.DEFINE_bool("any_size", False, "Requests bring their own operator, of this one's kind.")
    flags.DEFINE_bool("batching", False, "The server merges requests that arrive together.")
    flags.DEFINE_bool("verdict", True, "Answers carry their uncertainty and verdict.")
    flags.DEFINE_float("tolerance", 1e-4, "For a sparse model: each row's relative duality gap.")
    shared_flags.define_method()
    shared_flags.define_model(precision="float32")
    shared_flags.define_measurements()
    shared_flags.define_instrument()


def main(arguments: list[str]) -> None:
    command.no_arguments(arguments)
    command.need("output")
    if Path(FLAGS.output).is_file():
        raise InputError(f"{FLAGS.output} is a file; --output names a folder of versions")
    command.need_extra("serving", "tensorflow_serving")
    command.start_tensorflow()
    from asista_tf.unfolded.model import SparseModel
    from export.saved_model import export_recovery, export_sparse
    from ldamp_tf.files.measurements import read_fields
    from ldamp_tf.inference.models import read_model
    from ldamp_tf.operators.complex_images import settled
    from ldamp_tf.operators.measured import as_rows

    operator, model = shared_flags.given_operator(), read_model(FLAGS.model)
    if isinstance(model, SparseModel):
        if operator:
            raise InputError(f"{FLAGS.model} holds its own matrix; drop the operator's flags")
        print(export_sparse(FLAGS.output, model, FLAGS.tolerance, FLAGS.name, FLAGS.batching))
    elif operator is None:
        raise InputError("name the operator with --measurements, --matrix, --mask or --hadamard")
    else:
        if FLAGS.measurements and operator.may_be_complex:
            operator = settled(operator, as_rows(read_fields(FLAGS.measurements)["y"], operator)[0])
        options = command.values("any_size", "precision", "name", "batching", "verdict")
        print(
            export_recovery(
                FLAGS.output, operator, FLAGS.method, model, FLAGS.iterations, **options
            )
        )


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
