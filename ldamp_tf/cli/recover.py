"""Recovers an image from a measurement file, or from plain arrays, and judges the result.

Examples:
  ldamp-recover m.npz --output=x.png
  ldamp-recover y.npy --matrix=A.mat --shape=64x48 --order=F --output=x.npy
  ldamp-recover y.npy --matrix=phi.mat --block=33 --shape=256x256 --output=x.png
  ldamp-recover kspace.npy --mask=mask.mat --centered --output=x.png
  ldamp-recover scan.h5 --output=x.nii.gz
  ldamp-recover kspace.npy --axes=slice,coil,y,x --output=x.npy
  ldamp-recover --watch=scans --hadamard=natural --shape=32x32 --output='pictures/{name}.png'
"""

import contextlib
import sys
from collections.abc import Iterable
from pathlib import Path

from absl import flags

from ldamp_tf.cli import command, shared_flags
from ldamp_tf.core.errors import InputError, RecoveryError

FLAGS = flags.FLAGS


def define_flags() -> None:
    flags.DEFINE_string(
        "output",
        None,
        ".png, .jpg or .bmp; or floats: .npy, .tif, .nii.gz, .cfl, .mat, .h5. "
        "{name} stands for the input's name.",
    )
    flags.DEFINE_string("reference", None, "The true image, to print PSNR and SSIM against.")
    flags.DEFINE_string("uncertainty", None, "Writes each pixel's standard deviation here.")
    flags.DEFINE_string("figure", None, "Draws the picture, its uncertainty and the residuals.")
    flags.DEFINE_string("watch", None, "Recovers each file that appears in this folder.")
    flags.DEFINE_string("save_measurements", None, "Packs the arrays into this .npz file.")
    flags.DEFINE_float("noise_sigma", None, "The noise in one measurement. Default: estimated.", 0)
    flags.DEFINE_float("white", None, "The value that a picture shows as white.", 1e-30)
    flags.DEFINE_bool("strict", False, "Fails, and writes nothing, if the verdict is doubtful.")
    shared_flags.define_method()
    shared_flags.define_model()
    shared_flags.define_instrument()


def main(arguments: list[str]) -> None:
    from ldamp_tf.cli.recovering import OUTPUTS, Recoverer

    if not FLAGS.save_measurements:
        command.need("output")
    if bool(arguments) == bool(FLAGS.watch):
        raise InputError("expected files of measurements, or else --watch (see --help)")
    outputs = {name: path for name, path in command.values(*OUTPUTS).items() if path}
    is_single = len(arguments) == 1
    for name, path in outputs.items():
        if not is_single and shared_flags.NAME not in path:
            example = f"--{name}='{shared_flags.NAME}{Path(path).suffix}'"
            raise InputError(f"--{name} names one file for many inputs; write it as {example}")
    shared_flags.check_outputs(OUTPUTS, arguments, map(shared_flags.name_of, arguments or ["x"]))
    recoverer = Recoverer()
    if is_single:
        recoverer.recover(arguments[0])
        return
    failures = 0
    for path in arguments or _watched(Path(FLAGS.watch), outputs.values()):
        try:
            recoverer.recover(path)
        except (InputError, RecoveryError) as error:
            print(f"error in {path}: {command.as_flags(str(error))}", file=sys.stderr)
            failures += 1
    if failures:
        raise InputError(f"{failures} of {len(arguments)} files failed")


def _watched(folder: Path, outputs: Iterable[str]) -> Iterable[str]:
    """It passes over the instrument's own files, and those whose results are up to date."""
    from ldamp_tf.cli.watching import finished_files

    if not folder.is_dir():
        raise InputError(f"--watch is {folder}, which is no folder")
    if any(Path(path).parent.samefile(folder) for path in outputs):
        raise InputError(f"results in {folder} would be taken for readings; write them elsewhere")
    others = {path.resolve() for path in shared_flags.named_files(["watch"])}
    owners: dict[str, Path] = {}
    command.start_tensorflow()
    for path in finished_files(folder):
        if path.resolve() in others:
            continue
        if (owner := owners.setdefault(name := shared_flags.name_of(path), path)) != path:
            print(f"error in {path}: its results would replace those of {owner}", file=sys.stderr)
            continue
        with contextlib.suppress(FileNotFoundError):
            results = [Path(output.replace(shared_flags.NAME, name)) for output in outputs]
            if min(result.stat().st_mtime for result in results) > path.stat().st_mtime:
                continue
        yield str(path)


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
