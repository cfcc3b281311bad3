"""Trains a denoiser or an unrolled network. The same command, run again, resumes.

Examples:
  ldamp-train --scheme=denoiser --data=photos/ --workdir=run --minutes=10
  ldamp-train --scheme=end_to_end --data=scans/ --init=shipped --mask=mask.mat --workdir=mri
  ldamp-train --scheme=layerwise --method=ldamp --denoiser=dncnn --preset=paper \\
      --data=tfds:div2k --workdir=paper
"""

import dataclasses

from absl import flags

from ldamp_tf.cli import command, shared_flags
from trainers.cli import run_flags
from trainers.recipe import MIXED, Recipe

FLAGS = flags.FLAGS


def define_flags() -> None:
    run_flags.define_run()
    flags.DEFINE_enum("scheme", "denoiser", ["denoiser", "layerwise", "end_to_end"], "What trains.")
    flags.DEFINE_string("data", None, "A folder of images, or tfds:NAME.")
    flags.DEFINE_string("validation", None, "The same, to validate on. Default: 5% of --data.")
    flags.DEFINE_bool("download", False, "Lets TFDS fetch a data set that is not prepared.")
    flags.DEFINE_float("synthetic", 0.0, "The share of patches from synthetic images.", 0, 1)
    flags.DEFINE_string("init", None, "A model to start from, or 'shipped'. Default: random.")
    flags.DEFINE_enum("denoiser", None, ["gated", "unet", "dncnn"], "Default: gated.")
    flags.DEFINE_integer("depth", 20, "The DnCNN's layers.", 2)
    flags.DEFINE_integer("width", 64, "The DnCNN's channels.", 1)
    flags.DEFINE_integer("batch_size", 16, "Patches in a step, over all replicas.", 1)
    flags.DEFINE_integer("patch", None, "A patch's side. Default: 48 to 66.", 8, 1024)
    flags.DEFINE_enum("preset", "fast", ["fast", "paper"], "Muon with decay, or Adam on plateaus.")
    flags.DEFINE_enum("precision", "auto", shared_flags.PRECISIONS, "bfloat16 is mixed precision.")
    flags.DEFINE_list("sigma", "2,200", "Denoiser: the range of noise, white being 255.")
    flags.DEFINE_bool("bins", False, "Denoiser: one network for each of the paper's ten ranges.")
    flags.DEFINE_enum("loss", "supervised", ["supervised", "sure"], "sure needs no clean images.")
    flags.DEFINE_float("data_sigma", None, "For sure: the images' noise. Default: estimated.", 0)
    flags.DEFINE_integer("iterations", None, "Unrolled: the layers. Default: the method's.", 1)
    flags.DEFINE_bool("tied", None, "End to end: one denoiser for all layers. Default: as --init.")
    flags.DEFINE_float("rate", 0.25, "Unrolled: measurements per pixel.")
    shared_flags.define_method()
    shared_flags.define_simulation("gaussian", MIXED)
    shared_flags.define_measurements()
    shared_flags.define_instrument()


def main(arguments: list[str]) -> None:
    from trainers.data import sources

    command.no_arguments(arguments)
    command.need("data", "workdir")
    values = command.values(*(field.name for field in dataclasses.fields(Recipe)))
    recipe = Recipe(**{**values, "sigma": tuple(shared_flags.numbers("sigma"))})
    if not recipe.data.startswith(sources.TFDS_PREFIX):
        sources.open_source(recipe.data)

    command.start_tensorflow()
    from trainers import ldamp
    from trainers.engine import replicas

    with replicas.restarting_workers():
        operator = shared_flags.given_operator()
        print(ldamp.train(recipe, FLAGS.workdir, operator, FLAGS.precision, FLAGS.download))


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
