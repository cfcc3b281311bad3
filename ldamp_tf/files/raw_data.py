"""ISMRMRD raw data: a list of readouts, each with a header that says where it belongs."""

from collections.abc import Callable
from typing import Any

import h5py
import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError, reading
from ldamp_tf.files.scan import Scan

COUNTERS = ("repetition", "set", "phase", "contrast", "slice")
NOT_IMAGING = (
    "NOISE_MEASUREMENT",
    "NAVIGATION_DATA",
    "PHASECORR_DATA",
    "HPFEEDBACK_DATA",
    "DUMMYSCAN_DATA",
    "RTFEEDBACK_DATA",
    "SURFACECOILCORRECTIONSCAN_DATA",
)
HEADERS_AT_ONCE = 256


def read_scan(group: h5py.Group) -> Scan:
    import ismrmrd.xsd

    encoding = ismrmrd.xsd.CreateFromDocument(group["xml"][0]).encoding[0]
    readouts = _Readouts(group["data"], encoding)
    calibrates = readouts.flagged("PARALLEL_CALIBRATION")
    calibrates &= ~readouts.flagged("PARALLEL_CALIBRATION_AND_IMAGING")
    mode = encoding.parallelImaging and encoding.parallelImaging.calibrationMode
    is_separate = bool(mode and mode.value in ("separate", "external") and calibrates.any())
    usable = ~readouts.flagged(*NOT_IMAGING) & (readouts.heads["encoding_space_ref"] == 0)
    imaging = usable & ~(calibrates & is_separate)
    if not imaging.any() or encoding.trajectory.value == "epi":
        raise InputError(f"{group.file.filename} holds no imaging readouts, or only EPI's")
    noise = [readouts.read(i).data for i in np.flatnonzero(readouts.flagged("NOISE_MEASUREMENT"))]

    encoded, wanted = encoding.encodedSpace, encoding.reconSpace
    if min(getattr(own.matrixSize, a) for own in (encoded, wanted) for a in "zyx") < 1:
        raise InputError(f"{group.file.filename} has a matrixSize below 1 in its header")
    is_cartesian = encoding.trajectory.value == "cartesian"
    space = encoded if is_cartesian else wanted
    voxel = {a: getattr(space.fieldOfView_mm, a) / getattr(space.matrixSize, a) for a in "zyx"}
    crop = {a: round(getattr(wanted.fieldOfView_mm, a) / voxel[a]) for a in "zyx" if voxel[a]}
    known: dict[str, Any] = {
        "is_centred": True,
        "noise": np.concatenate(noise, 1) if noise else None,
        "crop": crop,
        "voxel": voxel | {"slice": voxel["z"]},
    }
    if not is_cartesian:
        trajectory = Scan(*readouts.stack(imaging, readouts.positions, ("sample", "direction")))
        samples = readouts.stack(imaging, readouts.samples, ("coil", "sample"))
        return Scan(*samples, trajectory=trajectory, **known)
    axes = ("coil", "z", "y", "x") if encoded.matrixSize.z > 1 else ("coil", "y", "x")
    if is_separate:
        known["calibration"] = Scan(*readouts.stack(usable & calibrates, readouts.grid, axes))
    return Scan(*readouts.stack(imaging, readouts.grid, axes), **known)


class _Stack:
    """An array whose leading axes are filled on demand."""

    def __init__(self, counts: list[int], fill: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        self._rank, self._fill = len(counts), fill
        self.shape = (*counts, *fill((0,) * len(counts)).shape)

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        return self._fill(index[: self._rank])[index[self._rank :]]

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        limits.check_array(self.shape, np.complex64, "the whole scan")
        parts = [*map(self._fill, np.ndindex(self.shape[: self._rank]))]
        return np.reshape(parts, self.shape)


class _Readouts:
    def __init__(self, data: h5py.Dataset, encoding: Any) -> None:
        self._data, self._encoding = data, encoding
        # HDF5 reads each readout's samples along with its header.
        starts = range(0, len(data), HEADERS_AT_ONCE)
        self.heads = np.concatenate([data[at : at + HEADERS_AT_ONCE]["head"] for at in starts])

    def flagged(self, *names: str) -> np.ndarray:
        import ismrmrd

        bits = sum(1 << (getattr(ismrmrd, f"ACQ_IS_{name}") - 1) for name in names)
        return self.heads["flags"] & np.uint64(bits) != 0

    def read(self, row: int | np.integer) -> Any:
        import ismrmrd.file

        with reading(self._data.file.filename, "scan"):
            return ismrmrd.file.Acquisitions(self._data)[int(row)]

    def stack(
        self, chosen: np.ndarray, fill: Callable[[np.ndarray], np.ndarray], axes: tuple[str, ...]
    ) -> tuple[_Stack, tuple[str, ...]]:
        """One image's readouts for each value of the counters that vary."""
        counters = self.heads["idx"]
        found = {name: np.unique(counters[name][chosen]) for name in COUNTERS}
        found = {name: values for name, values in found.items() if len(values) > 1}

        def fill_one(index: tuple[int, ...]) -> np.ndarray:
            own = [counters[name] == found[name][at] for name, at in zip(found, index, strict=True)]
            rows = np.flatnonzero(np.all([chosen, *own], 0))
            if not rows.size:
                raise InputError(f"{self._data.file.filename} has no readouts at {index}")
            return fill(rows)

        return _Stack([*map(len, found.values())], fill_one), (*found, *axes)

    def grid(self, rows: np.ndarray) -> np.ndarray:
        """Centred k-space. Repeated lines are averaged, and a partial echo leaves zeros."""
        size = self._encoding.encodedSpace.matrixSize
        shape = (int(self.heads["active_channels"][rows[0]]), size.z, size.y, size.x)
        limits.check_array(shape, np.complex64, self._data.file.filename)
        total, counts = np.zeros(shape, np.complex64), np.zeros(shape[1:], np.float32)
        is_reversed = self.flagged("REVERSE")
        for row in rows:
            readout = self.read(row)
            length = readout.number_of_samples
            columns = np.arange(length)[:: -1 if is_reversed[row] else 1]
            if length != size.x:
                columns = columns + size.x // 2 - readout.center_sample
            kept = slice(readout.discard_pre, length - readout.discard_post)
            place = self._line(readout, 2, size.z), self._line(readout, 1, size.y), columns[kept]
            if min(*place[:2], place[2].min()) < 0 or np.any(
                [*place[:2], place[2].max()] >= np.array(shape[1:])
            ):
                raise InputError(f"{self._data.file.filename}: readout {row} lies outside k-space")
            total[:, *place] += readout.data[:, kept]
            counts[place] += 1
        total /= np.maximum(counts, 1)
        return total if size.z > 1 else total[:, 0]

    def samples(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([self.read(row).data for row in rows], 1)

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """As (row, column) in cycles per field of view. Files hold those, or cycles per pixel."""
        positions = np.concatenate([self.read(row).traj[:, 1::-1] for row in rows])
        size = self._encoding.reconSpace.matrixSize
        return positions * ((size.y, size.x) if np.abs(positions).max() <= 1 else 1)

    def _line(self, readout: Any, step: int, size: int) -> int:
        line = getattr(readout.idx, f"kspace_encode_step_{step}")
        limit = getattr(self._encoding.encodingLimits, f"kspace_encoding_step_{step}")
        return line + size // 2 - limit.center if limit and limit.maximum >= 1 else line
