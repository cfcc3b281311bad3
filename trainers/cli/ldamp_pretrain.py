"""Trains a model of the shipped kind from random weights, on openly licensed data alone.

Example, with KERAS_BACKEND=jax for a GPU:
  ldamp-pretrain default --photos=open-photos/train --microscopy=microscopy \\
      --head=ch2.nii.gz --workdir=run
"""

import math
from pathlib import Path

from absl import flags

from ldamp_tf.cli import command
from ldamp_tf.core.errors import InputError

FLAGS = flags.FLAGS
DRAWN = 600


def define_flags() -> None:
    flags.DEFINE_string("photos", None, "A folder of photographs.")
    flags.DEFINE_string("microscopy", None, "A folder of micrographs.")
    flags.DEFINE_string("head", None, "A NIfTI volume of a head.")
    flags.DEFINE_string("workdir", None, "Holds the checkpoints and the model.")
    flags.DEFINE_float("share", 1.0, "Scales the steps and the drawn images.", 1e-6, 10)
    flags.DEFINE_enum("precision", "bfloat16", ["float32", "bfloat16"], "Of the convolutions.")


def main(arguments: list[str]) -> None:
    from trainers.pretraining.pool import Pool

    name = command.only_argument(arguments, "model, default or large")
    if name not in ("default", "large"):
        raise InputError(f"the model is {name!r}; expected default or large")
    command.need("photos", "microscopy", "head", "workdir")
    folder = Path(FLAGS.workdir)
    folder.mkdir(parents=True, exist_ok=True)
    drawn = math.ceil(DRAWN * FLAGS.share)
    pool = Pool(Path(FLAGS.photos), Path(FLAGS.microscopy), Path(FLAGS.head), drawn)

    from trainers.pretraining.run import train

    print(train(name, pool, folder, FLAGS.precision, FLAGS.share))


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
