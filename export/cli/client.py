"""Sends a measurement file to TF Serving and writes the image; or rows of Y, for a sparse model.

Examples:
  ldamp-client m.npz --server=http://localhost:8501 --output=x.png
  ldamp-client Y.npy --server=grpc://localhost:8500 --output=X.npy
"""

import sys

import numpy as np
from absl import flags

from ldamp_tf.cli import command, shared_flags

FLAGS = flags.FLAGS


def define_flags() -> None:
    flags.DEFINE_string("server", None, "http://HOST:PORT for REST, or grpc://HOST:PORT.")
    flags.DEFINE_string("output", None, ".png, .jpg or .bmp; .npy or .tif keep unclipped floats.")
    flags.DEFINE_string("name", "ldamp", "The model's name on the server.")
    flags.DEFINE_integer("model_version", None, "Default: the latest.", 0)
    flags.DEFINE_float("deadline", 30.0, "Seconds to wait for each answer.", 0.001)


def main(arguments: list[str]) -> None:
    from export.client import Client, InvalidRows
    from ldamp_tf.files import arrays, measurements, results

    path = command.only_argument(arguments, "measurement file")
    command.need("server", "output")
    is_image = measurements.is_measurement_file(path)
    shared_flags.check_outputs({"output": results.SUFFIXES if is_image else [".npy"]}, [path])

    client, failure = Client(FLAGS.server, FLAGS.name, FLAGS.model_version, FLAGS.deadline), None
    given = measurements.read_fields(path) if is_image else arrays.read_array(path)
    try:
        result = client.recover(given) if is_image else client.solve(given)
    except InvalidRows as error:
        if np.isnan(error.result).all():
            raise
        result, failure = error.result, error
    if is_image:
        is_colour = given["shape"].ravel()[2:].tolist() == [3]
        if result.ndim > 2 + is_colour:
            results.check_holds_stack(FLAGS.output, len(result))
        results.write_image(FLAGS.output, result, is_colour)
    else:
        results.write_array(FLAGS.output, result)
    print(FLAGS.output)
    if failure:
        print(f"warning: {failure}; {FLAGS.output} has NaN for them", file=sys.stderr)
        sys.exit(command.INCOMPLETE)


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
