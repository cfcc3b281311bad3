"""Sends a measurement file to TF Serving and writes the image; or rows of Y, for a sparse model.

Examples:
  ldamp-client m.npz --server=http://localhost:8501 --output=x.png
  ldamp-client Y.npy --server=grpc://localhost:8500 --output=X.npy
"""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from absl import flags

from ldamp_tf.cli import command, shared_flags
from ldamp_tf.core.errors import InputError

if TYPE_CHECKING:
    from export.client import Client

FLAGS = flags.FLAGS

type Steps = tuple[Callable[[], Any], Callable[[Any], None]]  # To ask, and to write the answer.


def define_flags() -> None:
    flags.DEFINE_string("server", None, "http://HOST:PORT for REST, or grpc://HOST:PORT.")
    flags.DEFINE_string("output", None, ".png, .jpg or .bmp; .npy or .tif keep unclipped floats.")
    flags.DEFINE_string("uncertainty", None, "Writes each pixel's standard deviation here.")
    flags.DEFINE_bool("strict", False, "Fails, and writes nothing, if the verdict is doubtful.")
    flags.DEFINE_string("name", "ldamp", "The model's name on the server.")
    flags.DEFINE_integer("model_version", None, "Default: the latest.", 0)
    flags.DEFINE_float("deadline", 30.0, "Seconds to wait for each answer.", 0.001)


def main(arguments: list[str]) -> None:
    from export.client import Client, InvalidRows
    from ldamp_tf.files import measurements, results

    path = command.only_argument(arguments, "measurement file")
    command.need("server", "output")
    is_image = measurements.is_measurement_file(path)
    if not is_image and (FLAGS.uncertainty or FLAGS.strict):
        raise InputError(f"--uncertainty and --strict are for images, and {path} holds plain rows")
    suffixes = results.SUFFIXES if is_image else [".npy"]
    shared_flags.check_outputs({"output": suffixes, "uncertainty": suffixes}, [path])

    client = Client(FLAGS.server, FLAGS.name, FLAGS.model_version, FLAGS.deadline)
    ask, write = (_for_images if is_image else _for_vectors)(client, path)
    try:
        write(ask())
    except InvalidRows as error:
        if np.isnan(getattr(error.result, "image", error.result)).all():
            raise
        write(error.result)
        print(f"warning: {error}; {FLAGS.output} has NaN for them", file=sys.stderr)
        sys.exit(command.INCOMPLETE)


def _for_vectors(client: Client, path: str) -> Steps:
    from ldamp_tf.files import arrays, results

    def write(x: np.ndarray) -> None:
        results.write_array(FLAGS.output, x)
        print(FLAGS.output)

    return lambda: client.solve(arrays.read_array(path)), write


def _for_images(client: Client, path: str) -> Steps:
    from export.client import NoVerdict
    from ldamp_tf.cli import delivery
    from ldamp_tf.files import measurements, results

    fields = measurements.read_fields(path)
    is_colour = fields["shape"].ravel()[2:].tolist() == [3]

    def ask() -> Any:
        try:
            return client.examine(fields)
        except NoVerdict:
            if FLAGS.uncertainty or FLAGS.strict:
                raise
        return client.recover(fields)

    def write(result: Any) -> None:
        image = getattr(result, "image", result)
        if image.ndim > 2 + is_colour:
            for output in filter(None, [FLAGS.output, FLAGS.uncertainty]):
                results.check_holds_stack(output, len(image))
        if image is result:
            results.write_image(FLAGS.output, image, is_colour)
            print(FLAGS.output)
        else:
            delivery.write(result, FLAGS.output, FLAGS.uncertainty, is_colour)
            delivery.print_verdicts(result, FLAGS.output)

    return ask, write


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
