"""Sends a measurement file to TF Serving and writes the image; or rows of Y, for a sparse model.

Examples:
  ldamp-client m.npz --server=http://localhost:8501 --output=x.png
  ldamp-client Y.npy --server=grpc://localhost:8500 --output=X.npy
"""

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
    from ldamp_tf.files import arrays, measurements, results

    path = command.only_argument(arguments, "measurement file")
    command.need("server", "output")
    command.need_extra("serving", "tensorflow_serving")
    is_image = measurements.is_measurement_file(path)
    shared_flags.check_outputs({"output": results.SUFFIXES if is_image else [".npy"]}, [path])

    command.start_tensorflow()
    from export.client import Client

    client = Client(FLAGS.server, FLAGS.name, FLAGS.model_version, FLAGS.deadline)
    if is_image:
        y, operator = measurements.load_measurements(path)
        if y.shape != operator.y_shape:
            results.check_holds_stack(FLAGS.output, len(y))
        results.write_image(FLAGS.output, client.recover(y, operator), operator.image_shape[2] == 3)
    else:
        results.write_array(FLAGS.output, client.solve(arrays.read_array(path)))
    print(FLAGS.output)


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
