"""Recovering a whole scan, a slice at a time."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from tqdm import tqdm

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.diagnostics.trust import examine
from ldamp_tf.diagnostics.verdict import Report, Verdict
from ldamp_tf.files.scan import SPATIAL_AXES, Geometry
from ldamp_tf.instruments.instrument import Instrument
from ldamp_tf.instruments.slices import Index, Slices, slices_of

MOST_TOGETHER = 16
EMPTY = Verdict(0.0, None, "it holds no samples, and is left black")


@dataclasses.dataclass(frozen=True)
class ScanReport(Report):
    """There is a verdict for each 2-D image, or for each volume."""

    geometry: Geometry = dataclasses.field(kw_only=True)


def examine_scan(
    kspace: Any, instrument: Instrument | None = None, *, progress: bool = False, **settings: Any
) -> ScanReport:
    """Recovers and judges every slice and frame of k-space, an array or a file.

    The image is [*slices and frames, H, W], or ends in a volume's three axes.
    `settings` are those of `examine`.
    """
    instrument = (instrument or Instrument()).loaded()
    if not instrument.is_kspace:
        raise InputError("`examine_scan` takes k-space; use `examine` for other instruments")
    return examine_slices(slices_of(instrument, instrument.read(kspace)), progress, **settings)


def examine_slices(slices: Slices, progress: bool, **settings: Any) -> ScanReport:
    sizes, axes, shape = slices.sizes, slices.image_axes, slices.image_shape
    kept = {axis: range(size)[slices.kept(axis, size)] for axis, size in sizes.items()}
    image, uncertainty = (limits.roomy_array(shape, kind) for kind in (np.complex64, np.float32))
    wanted = [i for i in slices.indices() if all(at in kept[axis] for axis, at in i.items())]

    # A volume's outer planes hold only noise, so its strongest plane speaks for it.
    stack = [axis for axis in slices.counts if axis not in SPATIAL_AXES]
    judged = dict.fromkeys(np.ndindex(*(sizes[axis] for axis in stack)), (-math.inf, EMPTY))
    is_complex, hidden = False, None if progress and len(wanted) > 1 else True
    results = _results(slices, wanted, settings | {"progress": progress and len(wanted) == 1})
    for index, own, spread, verdict in tqdm(
        results, total=len(wanted), unit="slice", leave=False, disable=hidden
    ):
        part = tuple(map(slices.kept, slices.plane, own.shape[:2], strict=True))
        place = tuple(kept[a].index(index[a]) if a in index else slice(None) for a in axes)
        image[place], uncertainty[place] = own[part], spread[part]
        is_complex |= np.iscomplexobj(own)
        key, strength = tuple(index[axis] for axis in stack), float(np.abs(own).sum())
        judged[key] = max(judged[key], (strength, verdict), key=lambda pair: pair[0])
    verdicts = [verdict for _, verdict in judged.values()]
    if all(verdict is EMPTY for verdict in verdicts):
        raise InputError("k-space is all zeros")
    geometry = Geometry(axes, slices.scan.voxel, slices.scan.bart_places)
    return ScanReport(image if is_complex else image.real, uncertainty, verdicts, geometry=geometry)


def _results(
    slices: Slices, indices: list[Index], settings: dict[str, Any]
) -> Iterator[tuple[Index, np.ndarray, np.ndarray, Verdict]]:
    # One thread reads and calibrates the next slices while the last is recovered.
    with ThreadPoolExecutor(1) as reader:
        problems = zip(indices, reader.map(slices.problem, indices, buffersize=2), strict=True)
        present = ((index, *problem) for index, problem in problems if problem)
        for operator, alike in itertools.groupby(present, lambda item: item[2]):
            for batch in itertools.batched(alike, MOST_TOGETHER, strict=False):
                report = examine(np.stack([y for _, y, _ in batch]), operator, **settings)
                places = (index for index, _, _ in batch)
                yield from zip(
                    places, report.image, report.uncertainty, report.verdicts, strict=True
                )
