"""Scores methods on simulated measurements of your images, or of scikit-image's photographs.

Examples:
  ldamp-evaluate --operator=cdp --rates=0.1,0.25 --figure=r.png
  ldamp-evaluate photos/ --operator=gaussian --method=auto,ldamp --json=r.json
  ldamp-evaluate boat.png --operator=gaussian --rates=0.1 --state_evolution=se.png
  ldamp-evaluate photos/ --operator=cdp --target_psnr=30
"""

import itertools
import json
from typing import TYPE_CHECKING

from absl import flags

from ldamp_tf.cli import command, shared_flags
from ldamp_tf.core.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from ldamp_tf.analysis.evaluation import Trial

FLAGS = flags.FLAGS
FIGURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg")
MOST_FIGURE_ROWS = 12
Images = dict[str, "np.ndarray"]


def define_flags() -> None:
    flags.DEFINE_list("rates", "0.1,0.25", "Measurements per pixel; a complex one counts once.")
    flags.DEFINE_list("method", "auto", f"Any of {', '.join(shared_flags.METHODS)}.")
    flags.DEFINE_integer("size", 128, "Scores the central square at this side; 0 keeps all.", 0)
    flags.DEFINE_bool("colour", False, "Keeps colour images in colour.")
    flags.DEFINE_string("json", None, "Writes one record for each image, rate and method.")
    flags.DEFINE_string("figure", None, "Draws truth, back-projection and results.")
    flags.DEFINE_string(
        "state_evolution", None, "Draws the first image's predicted and real error."
    )
    flags.DEFINE_float("target_psnr", None, "Only predicts the rate that reaches this mean PSNR.")
    shared_flags.define_simulation()
    shared_flags.define_model()


def main(arguments: list[str]) -> None:
    from ldamp_tf.core import limits
    from ldamp_tf.files import collections

    rates = shared_flags.numbers("rates")
    if not rates or not FLAGS.method or not set(FLAGS.method) <= set(shared_flags.METHODS):
        raise InputError(f"give --rates, and --method from {', '.join(shared_flags.METHODS)}")
    files = collections.name_pictures(arguments)
    suffixes = {"json": (), "figure": FIGURE_SUFFIXES, "state_evolution": FIGURE_SUFFIXES}
    shared_flags.check_outputs(suffixes, files.values())
    limits.check_recoverable(FLAGS.size**2)
    images = collections.read_pictures(files, FLAGS.size, FLAGS.colour)
    for rate, image in itertools.product(rates, images.values()):
        limits.check_rate(rate)
        limits.check_recoverable(image.size)
        if FLAGS.operator == "gaussian" and FLAGS.target_psnr is None:
            limits.check_gaussian(image.shape, rate)

    command.start_tensorflow()
    if FLAGS.target_psnr is not None:
        _predict_rate(images)
        return
    if FLAGS.state_evolution:
        _draw_evolution(images, rates)
    _score(images, rates)


def _score(images: Images, rates: list[float]) -> None:
    from tqdm import tqdm

    from ldamp_tf.analysis import evaluation
    from ldamp_tf.core import atomic

    settings = command.values("model", "iterations", "precision", "snr_db", "seed")
    running = evaluation.evaluate(images, FLAGS.operator, rates, FLAGS.method, **settings)
    total = len(images) * len(rates) * len(FLAGS.method)
    trials = list(tqdm(running, total=total, unit="image", disable=None, leave=False))
    print(evaluation.table(trials))
    if FLAGS.json:
        with atomic.replacing(FLAGS.json) as scratch:
            scratch.write_text(json.dumps([trial.record() for trial in trials], indent=2))
    if FLAGS.figure:
        _draw_results(images, trials)


def _draw_results(images: Images, trials: list[Trial]) -> None:
    from ldamp_tf.analysis import figures

    rows = []
    for name in list(images)[:MOST_FIGURE_ROWS]:
        own = [trial for trial in trials if trial.image == name]
        rows.append(
            [
                (name, images[name]),
                (f"back-projection at {own[0].rate:.3g}", own[0].back_projection),
            ]
            + [(f"{t.method} at {t.rate:.3g}: {t.psnr:.1f} dB", t.estimate) for t in own]
        )
    figures.save(figures.gallery(rows), FLAGS.figure)


def _draw_evolution(images: Images, rates: list[float]) -> None:
    from ldamp_tf import operators, state_evolution
    from ldamp_tf.analysis import figures
    from ldamp_tf.files.pictures import to_grey
    from ldamp_tf.inference import models

    name, image = next((name, to_grey(image)) for name, image in images.items())
    model, runs = models.load_model(FLAGS.model), {}
    for rate, method in itertools.product(rates, FLAGS.method):
        network = state_evolution.network_for(model, FLAGS.operator, method, FLAGS.iterations)
        predicted = state_evolution.predict(network, image, rate, FLAGS.operator, FLAGS.snr_db)
        operator = operators.random_operator(FLAGS.operator, image.shape, rate, FLAGS.seed)
        y = operators.simulate(operator, image, FLAGS.snr_db, FLAGS.seed)
        runs[f"{method} at {rate:g}"] = (
            predicted,
            state_evolution.measure(network, operator, y, image),
        )
    figures.save(figures.evolution(runs, f"{name}, {FLAGS.operator}"), FLAGS.state_evolution)


def _predict_rate(images: Images) -> None:
    from ldamp_tf import state_evolution
    from ldamp_tf.files.pictures import to_grey
    from ldamp_tf.inference import models

    model, greys = models.load_model(FLAGS.model), [to_grey(image) for image in images.values()]
    for method in FLAGS.method:
        network = state_evolution.network_for(model, FLAGS.operator, method, FLAGS.iterations)
        rate = state_evolution.rate_needed(
            network, greys, FLAGS.target_psnr, FLAGS.operator, FLAGS.snr_db
        )
        answer = "is out of reach" if rate is None else f"needs a rate of about {rate:.3f}"
        print(f"{FLAGS.operator}, {method}: {FLAGS.target_psnr:g} dB {answer}")


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
