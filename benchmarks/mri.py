"""MRI against BART, whose `bart` must be on the path. BART's scores are kept in --runs."""

import json
import os
import resource
import subprocess
import time
import warnings

import common
import mri_scans as scans
import numpy as np
import skimage
from common import data, header, row, runs
from mri_scans import psnr, rss

import ldamp_tf
from ldamp_tf import Instrument
from ldamp_tf.analysis import figures
from ldamp_tf.files import bart
from ldamp_tf.files.arrays import read_array

SLICES = 16
TIMED_SAMPLING = "1 line in 4"
BART_ITERATIONS = (20, 30, 50, 100)


def real_scan(name):
    return np.moveaxis(np.squeeze(bart.mapped(data(f"mri-multicoil/{name}.cfl"))), -1, 0).copy()


def phantom_scan():
    images = read_array(data("mri-multicoil/phantom.mat:data"))
    return scans.fft(np.moveaxis(images, -1, 0)).astype(np.complex64)


def brain():
    return next(iter(common.images("mri-brain/images").values()))


def ours(kspace, **flags):
    return ldamp_tf.examine_scan(kspace, Instrument(**({"origin": "centre"} | flags))).image


def best_of_bart(name, reference, images):
    """BART's best score over λ, and that λ."""
    path = runs(f"bart {name}.json".replace("/", " of "))
    if not path.exists():
        path.write_text(json.dumps([(float(psnr(x, reference)), lam) for lam, x in images]))
    return max(json.loads(path.read_text()))


def compare(name, kspace, samplings=None, **settings):
    reference, leads = rss(kspace), []
    header(name, "ldamp-tf", "BART", "its λ", "lead")
    for sampling, mask in scans.masks(reference.shape).items():
        if samplings is None or sampling in samplings:
            own = psnr(ours(kspace * mask), reference)
            peer, lam = best_of_bart(
                f"{name}, {sampling}", reference, scans.bart_images(kspace * mask, **settings)
            )
            row(sampling, own, peer, str(lam), own - peer)
            leads += [] if mask.all() else [own - peer]
    row("mean, undersampled", "", "", "", np.mean(leads))


def head():
    """A real eight-coil head, undersampled here"""
    compare("head", real_scan("full"))


def cleaner():
    """The phantom, on which settings were chosen, and a simulated head with little noise"""
    samplings = ("1 line in 2", "1 line in 4", "2×2", "Poisson disc 8×")
    compare("phantom", phantom_scan(), samplings)
    # This head touches the edge, so BART does better with two sets of maps.
    kspace = scans.simulated(brain(), 0.001)
    compare("low noise", kspace, samplings[:2], sets=2, lambdas=scans.SMALL_LAMBDAS)


def folded():
    """A head larger than the field of view, against BART with two sets of maps"""
    kspace = real_scan("smallfov")
    panels = [("ldamp-tf", ours(kspace))]
    for sets in (2, 1):
        panels += [
            (f"BART, ecalib -m{sets}", x) for _, x in scans.bart_images(kspace, sets, [0.005])
        ]
    shown = [(name, np.abs(x) / np.quantile(np.abs(x), 0.99)) for name, x in panels]
    figures.save(figures.gallery([shown]), runs("folded.png"))


def noisy_coil():
    """The head with one coil ten times noisier"""
    kspace = real_scan("full")
    reference, levels = rss(kspace), np.ones((len(kspace), 1, 1))
    levels[2] = 10
    sigma = np.median(kspace[:, :12, :12].std((1, 2)))
    noisy = kspace + sigma * np.sqrt(levels**2 - 1) * scans.noise(kspace.shape, correlation=0)
    noise_scan = sigma * levels * scans.noise((len(kspace), 20, 100), 1, correlation=0)
    header("sampling", "unasked", "with a noise scan", "whitened by hand", "without that noise")
    for sampling in ("1 line in 2", "1 line in 4"):
        mask = scans.masks(reference.shape)[sampling]
        clean = Instrument(origin="centre").interpret(kspace * mask)[1].stored_arrays()
        maps = np.tensordot(clean["unmixing"], clean["maps"], 1)
        results = [
            ours(noisy * mask),
            ours(noisy * mask, noise_scan=noise_scan),
            ours(noisy * mask / levels, maps=maps / levels),
            ours(kspace * mask),
        ]
        row(sampling, *(psnr(image, reference) for image in results))


def trajectories():
    """Eight simulated coils at 128², with maps from the samples themselves"""
    side, images = 128, scans.coil_images(brain())
    # The samples come from a finer image, which no model at this size fits exactly.
    kspace = scans.fft(images)[:, 64:-64, 64:-64]
    reference, disc = rss(kspace), np.hypot(*np.indices((side, side)) - side // 2) <= side / 2
    print(f"All of the disc that they cover gives {psnr(rss(kspace * disc), reference):.2f} dB.")
    paths = {f"{count} spokes": scans.spokes(side, count) for count in (24, 48)}
    paths |= {f"spiral, {rate}× too sparse": scans.spiral(side, 8, rate) for rate in (2, 4)}
    header("trajectory", "ldamp-tf", "BART", "BART with the true maps")
    for name, path in paths.items():
        samples = scans.along(path, images)
        samples += 0.005 * reference.max() * scans.noise(samples.shape)
        scores = [psnr(ours(samples, trajectory=path, shape=(side, side)), reference)]
        for kind, maps in {"own": None, "true": scans.coil_maps((side, side))}.items():
            peers = scans.bart_images_along(samples, path, side, maps)
            scores.append(best_of_bart(f"{name}, {kind} maps", reference, peers)[0])
        row(name, *scores)


def processor_seconds(*lines):
    """Of these commands, each on one thread."""
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")
    environment = os.environ | dict.fromkeys(names, "1")
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for line in lines:
        subprocess.run(line.split(), cwd=runs(""), env=environment, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def volume():
    """Sixteen copies of the head, from file to file; BART's time is sixteen times one slice's"""
    kspace = real_scan("full")
    reference, sampled = rss(kspace), kspace * scans.masks(kspace.shape[1:])[TIMED_SAMPLING]
    stored = np.moveaxis(sampled, 0, -1)[None]
    bart.write(runs("slice.cfl"), stored)
    bart.write(runs("slices.cfl"), stored.reshape(*stored.shape, *[1] * 10).repeat(SLICES, -1))
    header("command", "PSNR", "processor seconds")
    for flags in ("", "--iterations=3"):
        line = f"{common.binary('ldamp-recover')} slices.cfl --output=x.npy {flags}"
        seconds = processor_seconds(line)
        row(f"ldamp-recover {flags}", psnr(np.load(runs("x.npy"))[-1], reference), seconds)
    lam = best_of_bart(f"head, {TIMED_SAMPLING}", reference, scans.bart_images(sampled))[1]
    calibration = processor_seconds("bart ecalib -m1 slice maps")
    for count in BART_ITERATIONS:
        seconds = calibration + processor_seconds(
            f"bart pics -S -l1 -r{lam} -i{count} slice maps x"
        )
        score = psnr(bart.mapped(runs("x.cfl")), reference)
        row(f"ecalib, pics -i{count}", score, SLICES * seconds)


def large():
    """Eight coils at 512², warm"""
    # With a margin, the head needs one set of maps.
    images = scans.coil_images(np.pad(skimage.transform.resize(brain(), (448, 448)), 32))
    kspace = scans.fft(images) + 0.005 * scans.noise(images.shape)
    columns = np.arange(512) - 256
    kspace = (kspace * ((columns % 4 == 0) | (np.abs(columns + 0.5) < 12))).astype(np.complex64)
    problem = Instrument(origin="centre").interpret(kspace)
    ldamp_tf.recover(*problem)
    start = time.process_time()
    ldamp_tf.recover(*problem)
    print(f"{time.process_time() - start:.1f} processor seconds")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ldamp_tf.core.errors.InputNote)
    common.main(head, cleaner, folded, noisy_coil, volume, large, trajectories)
