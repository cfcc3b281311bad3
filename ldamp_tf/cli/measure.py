"""Simulates an instrument's measurements of an image, and writes a measurement file.

Example:
  ldamp-measure photo.png --operator=cdp --rate=0.25 --output=m.npz
"""

from absl import flags

from ldamp_tf.cli import command, shared_flags

FLAGS = flags.FLAGS


def define_flags() -> None:
    flags.DEFINE_string("output", None, "The .npz file to write.")
    flags.DEFINE_float("rate", 0.25, "Measurements per pixel; a complex one counts once.")
    flags.DEFINE_integer("size", None, "Measures the central square, resized to this side.", 1)
    flags.DEFINE_bool("grey", False, "Measures a colour image as grey.")
    shared_flags.define_simulation()


def main(arguments: list[str]) -> None:
    from ldamp_tf.core import limits
    from ldamp_tf.files import measurements, pictures

    path = command.only_argument(arguments, "image")
    command.need("output")
    shared_flags.check_outputs({"output": [".npz"]}, [path])
    limits.check_rate(FLAGS.rate)
    image = pictures.read_picture(path)
    image = pictures.to_grey(image) if FLAGS.grey else image
    image = pictures.square(image, FLAGS.size) if FLAGS.size else image
    limits.check_array(image.shape, "c16", path, "give a smaller --size")
    if FLAGS.operator == "gaussian":
        limits.check_gaussian(image.shape, FLAGS.rate)

    command.start_tensorflow()
    from ldamp_tf.operators import random_operator, simulate

    operator = random_operator(FLAGS.operator, image.shape, FLAGS.rate, FLAGS.seed)
    y = simulate(operator, image, FLAGS.snr_db, FLAGS.seed)
    measurements.save_measurements(FLAGS.output, y, operator)
    size, rate = "×".join(map(str, image.shape)), y.size / image.size
    print(f"{FLAGS.output}: {y.size} measurements of a {size} image, a rate of {rate:.3g}")


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
