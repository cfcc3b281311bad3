"""Designs the patterns of a single-pixel camera, for photographs or for scenes like your own.

Examples:
  ldamp-design --shape=96x96 --rate=0.1 --binary --output=design.npz --stack=patterns.tif
  ldamp-design scenes/ --shape=96x96 --rate=0.1 --snr_db=30 --output=design.npz
Then: ldamp-recover y.npy --design=design.npz --output=x.png
"""

from typing import TYPE_CHECKING

from absl import flags

from ldamp_tf.cli import command, shared_flags
from ldamp_tf.core.errors import InputError

if TYPE_CHECKING:
    import numpy as np

FLAGS = flags.FLAGS
MOST_SCENES = 12


def define_flags() -> None:
    flags.DEFINE_string("shape", None, "The image's size, as HxW.")
    flags.DEFINE_float("rate", None, "Patterns per pixel.")
    flags.DEFINE_bool("binary", False, "Each pixel is on or off. Default: grey levels.")
    flags.DEFINE_float("snr_db", None, "The signal-to-noise ratio that signed readings will have.")
    flags.DEFINE_string("output", None, "The .npz file for ldamp-recover --design.")
    flags.DEFINE_string("stack", None, "The patterns, [m, H, W]: .npy, .tif, or .zip of bitmaps.")
    flags.DEFINE_enum(
        "readings",
        None,
        ["signed", "binary", "differential"],
        "The stack holds signed patterns, 0/1, or each one's positive and then its negative part. "
        "Default: binary with --binary, and else signed.",
    )
    flags.DEFINE_integer("seed", 0, "Seeds the scrambling.", 0, 2**31 - 1)


def main(arguments: list[str]) -> None:
    from ldamp_tf.core import limits
    from ldamp_tf.files import collections, designs

    command.need("shape", "rate", "output")
    shape, readings = shared_flags.parse_shape(FLAGS.shape), _readings()
    if len(shape) != 2:
        raise InputError(
            f"--shape is {FLAGS.shape}; expected HxW, since colours share the patterns"
        )
    limits.check_image(shape, "--shape")
    limits.check_recoverable(shape[0] * shape[1])
    limits.check_rate(FLAGS.rate)
    files = collections.name_pictures(arguments) if arguments else {}
    shared_flags.check_outputs(
        {"output": [".npz"], "stack": designs.STACK_SUFFIXES}, files.values()
    )
    chosen = dict([*files.items()][:: len(files) // (MOST_SCENES + 1) + 1])
    scenes = [*collections.read_pictures(chosen, max(shape), False).values()]

    command.start_tensorflow()
    from ldamp_tf.instruments.designed_patterns import as_shown
    from ldamp_tf.operators import Designed

    falloff = _learnt([scene[: shape[0], : shape[1]] for scene in scenes]) if scenes else None
    design = Designed.best(shape, FLAGS.rate, FLAGS.binary, FLAGS.snr_db, falloff, FLAGS.seed)
    count = design.samples * (1 + (readings == "differential"))
    if FLAGS.stack:
        designs.write_stack(FLAGS.stack, as_shown(design, readings), count)
    designs.write_design(FLAGS.output, shape, design.stored_arrays())
    print(f"{FLAGS.output}: {count} patterns of {shape[0]}×{shape[1]}, for {readings} readings")


def _readings() -> str:
    readings = FLAGS.readings or ("binary" if FLAGS.binary else "signed")
    if readings == "binary" and not FLAGS.binary:
        raise InputError("--readings=binary needs --binary")
    if (FLAGS.stack or "").lower().endswith(".zip") and (readings == "signed" or not FLAGS.binary):
        raise InputError("bitmaps hold only 0 and 1; give --binary, or a --stack of .npy or .tif")
    return readings


def _learnt(scenes: list[np.ndarray]) -> float:
    from ldamp_tf.analysis.design_search import scored_falloffs

    found = scored_falloffs(scenes, **command.values("rate", "binary", "snr_db", "seed"))
    for falloff, psnr in found.items():
        print(f"falloff {falloff:g}: {psnr:.2f} dB on {len(scenes)} scene(s)")
    return max(found, key=found.__getitem__)


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
