"""Imperfect detectors, the verdict and the uncertainty map."""

from collections import defaultdict

import common
import faults
import numpy as np
from common import data, header, images, row
from faults import FAULTS, FURTHER_FAULTS, SHAPE, camera
from scipy import ndimage

from ldamp_tf import Instrument, examine, recover
from ldamp_tf import operators as ops
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.likelihoods import Gaussian
from ldamp_tf.likelihoods.detector import with_settings

CAMERAS = ("Hadamard 0/1", "Hadamard ±1", "random 0/1", "cdp", "block", "fourier")
BAD, GOOD = 15, 25  # dB.


def photographs(folder="bsd/val", count=10, size=64):
    return np.stack([*images(folder, size).values()][:count])


def beads(rng, count):
    """Bright spots on black."""
    points = rng.random((count, *SHAPE)) < rng.uniform(0.002, 0.01, (count, 1, 1))
    spots = ndimage.gaussian_filter(points * rng.uniform(0.5, 1, points.shape), 1, axes=(1, 2))
    return spots / spots.max((1, 2), keepdims=True)


def scores(found, truth):
    return np.array(list(map(psnr, found, truth, strict=True)))


def mean_psnr(own, y, truth, **options):
    return scores(recover(*own.interpret(y), **options), truth).mean()


def cures():
    """Ten photographs at 64² and rate 0.25: dB when clean, and the change that each fault makes"""
    truth = photographs()
    cameras = [camera(name) for name in CAMERAS]
    cases = [(own, own.record(truth)) for own in cameras]
    clean = [mean_psnr(*case, truth) for case in cases]
    plain = [mean_psnr(*case, truth, likelihood=Gaussian()) for case in cases]
    header("readings", *CAMERAS)
    row("clean", *clean)
    row("clean, with no search for faults", *np.subtract(plain, clean))
    for name, fault in (FAULTS | FURTHER_FAULTS).items():
        rng = np.random.default_rng(0)
        found = [mean_psnr(own, fault(y, rng), truth) for own, y in cases]
        row(name, *np.subtract(found, clean))


def photons():
    """Photon noise: dB when its level is told, and the change when it is not"""
    rng = np.random.default_rng(0)
    header("patterns", "scenes", "counts a reading", "told", "untold", "`noise=poisson`")
    for name in ("Hadamard 0/1", "Hadamard pairs", "random 0/1"):
        own = camera(name)
        for scenes, truth in {"photographs": photographs(), "beads": beads(rng, 10)}.items():
            for counts in (10, 1000, 100_000):
                clean = np.maximum(own.record(truth), 0)
                gains = counts / clean.mean(1, keepdims=True)
                y, operator = own.interpret(rng.poisson(clean * gains))
                counting = with_settings(operator, operator.detector, "poisson", "auto")
                runs = (recover(y, operator, noise_sigma=counts**0.5), recover(y, operator))
                told, *others = (
                    scores(x / gains[..., None], truth).mean()
                    for x in (*runs, recover(y, counting))
                )
                row(name, scenes, counts, told, *np.subtract(others, told))


def trials(truth, table, rng):
    """Yields a case's name, its y and operator, and the true images."""
    for name in CAMERAS:
        own = camera(name)
        y = own.record(truth)
        yield "clean", *own.interpret(y), truth
        spoilt = [fault(y[[k % len(y)]], rng)[0] for k, fault in enumerate(table.values())]
        yield (
            "a faulty detector",
            *own.interpret(np.stack(spoilt)),
            np.resize(truth, (len(spoilt), *SHAPE)),
        )
        signed, operator = own.interpret(y)
        flat = signed.reshape(len(y), -1)
        rest = flat[:, 1:]
        shifted = np.c_[flat[:, :1], np.roll(rest, 1, 1)]
        yield "readings out of step", shifted.reshape(signed.shape), operator, truth
        yield "shuffled readings", rng.permuted(flat, axis=1).reshape(signed.shape), operator, truth
        levels = np.geomspace(0.03, 3, len(y))[:, None] * rest.std(1, keepdims=True)
        noise = rng.standard_normal(rest[:, :1].shape + signed.shape[1:]).reshape(len(y), -1)
        yield (
            "noise, from slight to ruinous",
            signed + (levels * noise).reshape(signed.shape),
            operator,
            truth,
        )
    for name in ("Hadamard 0/1", "Hadamard pairs", "random 0/1"):
        counts = np.geomspace(10, 1e6, len(truth))[:, None]
        y = faults.photons(camera(name).record(truth), rng, counts)
        yield "photon noise", *camera(name).interpret(y), truth
    mistakes = {
        "a wrong order": faults.mistaken("coarse_to_fine", "sequency"),
        "a wrong order ": faults.mistaken("sequency", "coarse_to_fine"),
        "a quarter of the natural order": faults.hadamard("signed", "natural"),
        "a random quarter": faults.hadamard("signed", faults.scattered(rng.integers(99))),
    }
    for name, own in mistakes.items():
        yield name.strip(), *own.interpret(own.record(truth)), truth
    for name in ("random 0/1", "Hadamard ±1"):
        wide = truth.reshape(-1, 32, 2, 64).mean(2).repeat(2, 2)
        y = faults.recorded_as((32, 128), name, wide)
        yield "a wrong shape", *camera(name).interpret(y), truth


def recordings(rng):
    """Quarters of eight real scans, scored against the whole."""
    y = np.load(data("single-pixel/car.npy"))
    whole = ops.Hadamard(np.arange(1024), (32, 32))
    truth = whole.back_project(y.astype(np.float32)).numpy()[..., 0] / 1024
    white = truth.max((1, 2))
    quarters = {"coarse": ops.hadamard.coarse_to_fine((32, 32)), "natural": np.arange(1024)}
    for name, order in (quarters | {"random": np.r_[0, 1 + rng.permutation(1023)]}).items():
        instrument = Instrument((32, 32), hadamard=order[:256])
        own = y[:, order[:256]] / white[:, None]
        yield (
            f"real scans, the {name} quarter",
            *instrument.interpret(own),
            truth / white[:, None, None],
        )


def trial_sets():
    rng = np.random.default_rng(0)
    first = np.concatenate([photographs(count=11), beads(rng, 3)])[rng.permutation(14)]
    cells = [x / x.max() for x in photographs("microscopy", 28)[::7]]
    second = np.concatenate([photographs("open-photos/val"), cells])[rng.permutation(14)]
    return {
        "thresholds chosen here": [*trials(first, FAULTS, rng), *recordings(rng)],
        "other images and faults": trials(second, FURTHER_FAULTS, rng),
    }


def verdicts():
    """Bad results that pass, and good ones that are doubted"""
    for title, own in trial_sets().items():
        found = defaultdict(list)
        for name, y, operator, truth in own:
            report = examine(y, operator)
            doubts = [bool(verdict.doubt) for verdict in report.verdicts]
            found[name] += zip(scores(report.image, truth), doubts, strict=True)
        found["all"] = [pair for pairs in found.values() for pair in pairs]
        header(title, "runs", f"under {BAD} dB", "trustworthy", f"over {GOOD} dB", "doubtful")
        for name, pairs in found.items():
            decibels, doubts = np.transpose(pairs)
            bad, good = doubts[decibels < BAD], doubts[decibels > GOOD]
            row(name, len(pairs), len(bad), int(sum(1 - bad)), len(good), int(sum(good)))


def coverage():
    """Pixels within two deviations of the truth, on six photographs at 128²"""
    truth, settings = (
        photographs("open-photos/val", 6, 128),
        [(0.1, None), (0.25, None), (0.25, 25)],
    )
    header("operator", "rate 0.10", "0.25", "0.25 with 25 dB of noise", "PSNR forecast − truth")
    for kind in ("gaussian", "cdp", "block", "fourier", "hadamard"):
        shares, offsets = [], []
        for rate, snr_db in settings:
            operator = ops.random_operator(kind, (128, 128), rate)
            report = examine([ops.simulate(operator, x, snr_db) for x in truth], operator)
            shares += [f"{np.mean(np.abs(report.image - truth) < 2 * report.uncertainty):.0%}"]
            pairs = zip(report.verdicts, scores(report.image, truth), strict=True)
            offsets += [v.estimated_psnr - real for v, real in pairs if v.estimated_psnr]
        row(kind, *shares, f"{np.mean(offsets):+.1f} ± {np.std(offsets):.1f}" if offsets else "–")


if __name__ == "__main__":
    common.main(cures, photons, verdicts, coverage)
