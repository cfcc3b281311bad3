"""Scans are [6 coils, 48, 40] at every second line wherever they can be, to share one graph."""

import numpy as np
import pytest
import scanner
from scanner import coil_maps, fft, head, lines, noise, psnr

from ldamp_tf import InputError, Instrument, examine_scan, recover
from ldamp_tf.instruments.slices import slices_of
from ldamp_tf.operators import simulate

pytestmark = pytest.mark.filterwarnings("ignore::ldamp_tf.core.errors.InputNote")
TRUTH, MASK = head(), lines()
CLEAN = fft(coil_maps() * TRUTH)
SCAN = CLEAN + 0.003 * noise(CLEAN.shape)


def image(kspace, **flags):
    return examine_scan(kspace, Instrument(origin="centre", **flags)).image


def misfit(slices, index, truth):
    """How far the operator is from explaining its y by the true magnitude, at the maps' phase."""
    y, operator = slices.problem(index)
    return np.linalg.norm(simulate(operator, truth) - y) / np.linalg.norm(y)


def test_slices_together_equal_slices_alone():
    truths = [TRUTH, 50 * head(name="moon")]
    other = fft(coil_maps(turn=0.5) * truths[1]) * lines(first=1)
    scan = np.stack([SCAN * MASK, 0 * other, other])
    report = examine_scan(scan.T, Instrument(axes="x,y,coil,slice", origin="centre"))
    assert report.image.shape == (3, 40, 48)
    assert [bool(verdict.doubt) for verdict in report.verdicts] == [False, True, False]
    together = image(scan, axes="slice,coil,y,x")
    assert not together[1].any()
    for found, kspace, truth in zip(together[::2], scan[::2], truths, strict=True):
        np.testing.assert_array_equal(found, image(kspace))
        assert psnr(found / truth.max(), truth / truth.max()) > 42
    with pytest.raises(InputError, match=r"own mask or maps.*examine_scan"):
        Instrument().interpret(scan[::2])


def test_a_full_scan_gives_the_root_sum_of_squares():
    images = coil_maps() * TRUTH + 0.02 * noise(CLEAN.shape)
    np.testing.assert_allclose(abs(image(fft(images))), np.linalg.norm(images, axis=0), atol=1e-4)


def test_noise_is_doubted():
    assert examine_scan(noise(CLEAN.shape) * MASK, Instrument(centered=True)).verdicts[0].doubt


@pytest.mark.parametrize("has_scan", [False, True])
def test_a_noisy_coil_costs_little_against_whitening_by_hand(has_scan):
    levels = np.array([1, 1, 10, 1, 1, 1])[:, None, None]
    kspace = (CLEAN + 0.01 * levels * noise(CLEAN.shape)) * MASK
    scan = (levels * noise((6, 20, 30), 1)).T if has_scan else None
    # The true maps undo its shading, which flatters it in so small a scan.
    by_hand = image(kspace / levels) / np.linalg.norm(coil_maps() / levels, axis=0)
    assert psnr(image(kspace, noise_scan=scan), TRUTH) > psnr(by_hand, TRUTH) - 2 > 34


def test_correlated_noise_is_whitened():
    blend = np.eye(6) + 0.9j * np.roll(np.eye(6), 1, 0)
    kspace = CLEAN + 0.2 * np.tensordot(blend, noise(CLEAN.shape), 1)
    for scan in (None, blend @ blend.conj().T):
        operator = Instrument(noise_scan=scan).interpret(kspace)[1]
        white = np.linalg.solve(operator.stored_arrays()["unmixing"], blend)
        assert np.linalg.cond(white) < (1.01 if scan is not None else np.linalg.cond(blend) / 2)


def test_many_coils_are_compressed():
    slices = slices_of(Instrument(origin="centre"), fft(coil_maps(coils=32) * TRUTH) * MASK)
    assert slices.problem({})[1].y_shape[0] == 12
    assert misfit(slices, {}, TRUTH) < 0.05


def test_an_object_larger_than_the_field_of_view():
    wide = coil_maps((48, 72), 8) * head((48, 72))
    folded = np.zeros((8, 48, 40), complex)
    np.add.at(folded, (..., (np.arange(72) - 16) % 40), wide)
    y, operator = Instrument(origin="centre").interpret(fft(folded) * lines(centre=20))
    assert psnr(recover(y, operator), np.linalg.norm(folded, axis=0)) > 38


def test_an_object_that_touches_the_edge_gets_a_second_set_of_maps():
    wide = coil_maps((96, 100), 8) * head((96, 100))
    for margin, sets in ((2, 1), (13, 2)):
        kspace = fft(wide[..., margin:-margin])
        assert len(Instrument(origin="centre").interpret(kspace)[1].maps) == sets


@pytest.mark.parametrize("mask", [lines(centre=4), lines() & (np.arange(48) > 14)[:, None]])
def test_few_central_lines_and_a_partial_echo(mask):
    assert psnr(image(SCAN * mask), TRUTH) > 34


def test_frames_pool_a_centre_that_each_lacks():
    scan = np.stack([CLEAN * lines(centre=0, first=first) for first in (0, 1)])
    assert misfit(slices_of(Instrument(axes="frame,coil,y,x"), scan), {"frame": 1}, TRUTH) < 0.05


def test_masks_and_maps_as_other_programs_save_them():
    two_sets = np.stack([coil_maps(), 0 * coil_maps()]).transpose(2, 3, 1, 0)
    for mask in (MASK[0], MASK[:1], MASK * np.ones((6, 1, 1))):
        slices = slices_of(Instrument(mask=mask, maps=two_sets, origin="centre"), CLEAN)
        assert slices.problem({})[1].y_shape == (6, MASK.sum())
        assert misfit(slices, {}, TRUTH) < 1e-5


def test_a_volume_is_split_along_its_readout():
    truth = TRUTH[..., None] * [0.5, 0.7, 1, 0.9, 0.6]
    scan = fft(coil_maps()[..., None] * truth, (1, 2, 3)) * MASK[..., None]
    scan[:, 1, 0] = 0  # So that lines along z are not whole.
    report = examine_scan(scan, Instrument(axes="coil,z,y,x"))
    assert psnr(report.image, truth) > 42
    assert len(report.verdicts) == 1


@pytest.mark.parametrize("count", [12, 20])
def test_spokes_with_maps_from_their_centre(count):
    truth, trajectory = head((40, 40)), scanner.spokes(40, count)
    samples = scanner.along(trajectory, coil_maps((40, 40)) * truth)
    slices = slices_of(Instrument(trajectory=trajectory), samples)
    assert misfit(slices, {}, truth) < 0.05
    if count == 20:
        report = examine_scan(samples, Instrument(trajectory=trajectory, shape=(40, 40)))
        assert psnr(report.image, truth) > 30
        assert abs(report.image[truth == 0]).mean() < 0.01
        assert not report.verdicts[0].doubt


@pytest.mark.parametrize(
    ("kspace", "flags", "words"),
    [
        (noise((40, 48, 40)), {}, "name its axes"),
        (SCAN, {"axes": "coils,y,x"}, "once each"),
        (SCAN, {"axes": "slice,coil,y,x"}, "names 4"),
        (SCAN, {"axes": "coil,slice,y"}, "must name y and x"),
        (SCAN, {"mask": np.ones(7)}, "does not fit"),
        (SCAN, {"noise_scan": noise((5, 99))}, "each of 6 coils"),
        (SCAN * lines(centre=0), {"centered": True}, "three central lines"),
        (0 * SCAN, {"axes": "coil,y,x"}, "all zeros"),
        (SCAN * (abs(noise((6, 48, 40))) > 1), {"axes": "z,y,x"}, "no axis"),
        (noise((2, 5, 80)), {"trajectory": scanner.spokes(40, 5) / 40}, "cycles per field"),
        (noise((2, 5, 80)), {"trajectory": scanner.spokes(40, 6)}, r"\[coils, spokes, samples\]"),
    ],
)
def test_mistakes_are_named(kspace, flags, words):
    with pytest.raises(InputError, match=words):
        examine_scan(kspace, Instrument(**flags))


def test_a_volume_does_not_pass_for_coils():
    blob = np.exp(-(np.linspace(-3, 3, 16) ** 2))[:, None, None]
    with pytest.raises(InputError, match="name its axes"):
        examine_scan(fft(blob * TRUTH, (0, 1, 2)))
