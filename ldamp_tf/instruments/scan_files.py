"""The measurement file of a scan that no one operator describes: its k-space, and every flag."""

import contextlib
import dataclasses
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from ldamp_tf.core.atomic import PathLike, replacing
from ldamp_tf.core.errors import reading
from ldamp_tf.files import measurements
from ldamp_tf.files.scan import Scan
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.instrument import Instrument

if TYPE_CHECKING:
    from ldamp_tf.instruments.slices import Slices

KIND = "scan"
ARRAYS = ("values", "mask", "noise")
PARTS = ("trajectory", "calibration")


def save(path: PathLike, slices: Slices) -> None:
    """As y and its operator where those say it all, so that trainers and exports take the file."""
    from ldamp_tf.instruments import kspace

    scan = slices.scan
    if not (scan.crop or scan.voxel or "z" in scan.axes):
        with contextlib.suppress(kspace.SeveralOperators):
            y, operator = kspace.one_problem(slices)
            if not operator.layout.stack and len(slices.counts) < 2:
                measurements.save_measurements(path, y, operator)
                return
    _save_whole(path, slices.instrument, scan)


def _save_whole(path: PathLike, instrument: Description, scan: Scan) -> None:
    arrays: dict[str, Any] = {"format": measurements.FORMAT, "operator": KIND}

    def plain(owner: Any, prefix: str) -> dict[str, Any]:
        settings = {}
        for name in (field.name for field in dataclasses.fields(owner)):
            value = getattr(owner, name)
            if isinstance(value, Scan):
                settings[name] = plain(value, f"{prefix}{name}.")
            elif hasattr(value, "shape"):
                arrays[prefix + name] = value
            else:
                settings[name] = value
        return settings

    settings = {"flags": plain(instrument, "flags."), "scan": plain(scan, "")}
    arrays |= {"y": arrays.pop("values"), "shape": scan.values.shape}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, settings=json.dumps(settings), **arrays)


def holds_scan(fields: dict[str, np.ndarray]) -> bool:
    return str(fields["operator"]) == KIND


def load(fields: dict[str, np.ndarray], path: PathLike) -> tuple[Instrument, Scan]:
    fields = fields | {"values": fields["y"]}

    def scan(settings: dict[str, Any], prefix: str) -> Scan:
        parts = {name: scan(settings[name], f"{name}.") for name in PARTS if settings[name]}
        arrays = {name: fields.get(prefix + name) for name in ARRAYS}
        own: dict[str, Any] = settings | parts | arrays | {"axes": tuple(settings["axes"])}
        return Scan(**own)

    with reading(path, "measurement file"):
        settings = json.loads(str(fields["settings"]))
        flags: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in settings["flags"].items()
        }
        flags |= {k.removeprefix("flags."): v for k, v in fields.items() if k.startswith("flags.")}
        return Instrument(**flags), scan(settings["scan"], "")
