"""What the benchmarks share: the data folder, choosing parts, timing and printing."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from absl import app, flags, logging

import ldamp_tf
from ldamp_tf.files import collections

FLAGS = flags.FLAGS
flags.DEFINE_string("data", "../shared/data", "The folder of data sets that BUILD.md describes.")
flags.DEFINE_string("runs", "runs", "Where trained models and figures go. Runs there are reused.")
flags.DEFINE_list("only", None, "The parts to run. Default: all.")
flags.DEFINE_bool("cpu_time", False, "Processor time for wall time: for one thread on a busy host.")


def data(name):
    return Path(FLAGS.data) / name


def runs(name):
    Path(FLAGS.runs).mkdir(exist_ok=True)
    return Path(FLAGS.runs) / name


def images(folder, size=0, colour=False):
    return collections.read_pictures(collections.name_pictures([data(folder)]), size, colour)


def scene(side):
    """Photographs that the weights never saw, as many side by side as it takes."""
    files, count = sorted(data("bsd/val").iterdir()), -(-side // 299)
    tiles = collections.read_pictures(collections.name_pictures(files[: count**2]), min(side, 299))
    tiles = [*tiles.values()]
    return np.block([tiles[at : at + count] for at in range(0, count**2, count)])[:side, :side]


def mean_psnr(pictures, kind, rate, method="auto", model=None, **options):
    trials = ldamp_tf.evaluate(pictures, kind, [rate], [method], model, **options)
    return np.mean([trial.psnr for trial in trials])


def paper(y, operator):
    return ldamp_tf.recover(y, operator, "ldamp", data("authors-dncnn"))


def clock():
    return time.process_time() if FLAGS.cpu_time else time.perf_counter()


def seconds(*jobs, repeats=5):
    """The median warm time of each job. They take turns, so all meet the same machine."""
    times = [[] for _ in jobs]
    for _ in range(repeats + 1):
        for job, own in zip(jobs, times, strict=True):
            own.append(once(job))
    return [statistics.median(own[1:]) for own in times]


def once(job):
    start = clock()
    job()
    return clock() - start


def binary(name):
    return str(Path(sys.executable).with_name(name))


def command(name, *arguments, **options):
    line = [binary(name), *map(str, arguments), *(f"--{k}={v}" for k, v in options.items())]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


def train(binary_name, run_name, **options):
    command(binary_name, workdir=runs(run_name), **options)
    return runs(run_name) / "model.keras"


def peak_gib(code):
    """The peak resident memory of a fresh Python process that runs `code`."""
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    output = subprocess.check_output([sys.executable, "-c", f"{code}\n{report}"], text=True)
    return int(output.split()[-1]) / 2**20


def row(*cells):
    texts = (
        f"{cell:.2f}" if isinstance(cell, float | np.floating) else str(cell) for cell in cells
    )
    print("| " + " | ".join(texts) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def main(*parts):
    def run(_):
        logging.set_verbosity(logging.WARNING)
        for part in parts:
            if not FLAGS.only or part.__name__ in FLAGS.only:
                print(f"\n## {part.__name__}: {part.__doc__}", flush=True)
                part()

    app.run(run)
