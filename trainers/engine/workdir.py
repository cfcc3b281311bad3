"""The folder of one training run: its settings, its checkpoint and its model."""

import contextlib
import dataclasses
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from ldamp_tf.core.atomic import PathLike, replacing
from ldamp_tf.core.errors import InputError, check_format, reading

FORMAT = 1
BUDGETS = ("minutes", "steps")  # A run may be given more or less of the one that it began with.


@dataclasses.dataclass
class Progress:
    """How far a run has come. The fields after `stage` belong to the current stage."""

    step: int = 0
    seconds: float = 0.0
    stage: int = 0
    start_step: int = 0
    start_seconds: float = 0.0
    rollbacks: int = 0
    validation_losses: list[float] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Checkpoint:
    progress: Progress
    arrays: Mapping[str, Sequence[np.ndarray]]


class Workdir:
    """Every write replaces a file whole, so a run may be killed at any moment."""

    def __init__(self, path: PathLike, is_chief: bool = True) -> None:
        self.path = Path(path)
        self.is_chief = is_chief
        self.model_path = self.path / "model.keras"
        self._settings_path = self.path / "settings.json"
        self._checkpoint_path = self.path / "checkpoint.npz"

    @contextlib.contextmanager
    def claim(self, settings: Mapping[str, Any]) -> Iterator[None]:
        """Holds the folder for one run, whose settings must be those that it began with."""
        settings = json.loads(json.dumps(settings, default=str))
        self._refuse_other_runs(settings)
        if not self.is_chief:
            yield
            return
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(
                f"another run is using {self.path}; choose another `workdir`"
            ) from None
        with lock:
            for leftover in self.path.glob(".partial-*"):
                shutil.rmtree(leftover)
            with replacing(self._settings_path) as scratch:
                scratch.write_text(json.dumps(settings, indent=2))
            yield

    def earlier_settings(self) -> dict[str, Any]:
        """Those of the run that would be resumed, if there is one."""
        return json.loads(self._settings_path.read_text()) if self._checkpoint_path.exists() else {}

    def _refuse_other_runs(self, settings: Mapping[str, Any]) -> None:
        earlier = self.earlier_settings()
        if not earlier and self.model_path.exists():
            raise InputError(f"{self.model_path} exists already; choose another `workdir`")
        if not earlier and self._holds_foreign_settings(settings):
            raise InputError(
                f"{self._settings_path} is not a training run's, and would be overwritten; "
                "choose another `workdir`"
            )
        for name, before in earlier.items():
            is_new_budget = name in BUDGETS and before and settings.get(name)
            if settings.get(name) != before and not is_new_budget:
                raise InputError(
                    f"{self.path} was started with `{name}={before}`, not {settings.get(name)}; "
                    "repeat that value to resume, or choose another `workdir`"
                )

    def _holds_foreign_settings(self, settings: Mapping[str, Any]) -> bool:
        """A run that stopped before its first checkpoint leaves settings of these same names."""
        if not self._settings_path.exists():
            return False
        try:
            found = json.loads(self._settings_path.read_bytes())
        except ValueError:
            return True
        return not isinstance(found, dict) or 2 * len(found.keys() & settings) <= len(settings)

    def save(self, checkpoint: Checkpoint) -> None:
        if not self.is_chief:
            return
        header = {
            "format": FORMAT,
            "progress": dataclasses.asdict(checkpoint.progress),
            "counts": {group: len(arrays) for group, arrays in checkpoint.arrays.items()},
        }
        named: dict[str, Any] = {
            f"{group}/{index}": array
            for group, arrays in checkpoint.arrays.items()
            for index, array in enumerate(arrays)
        }
        with replacing(self._checkpoint_path) as scratch:
            np.savez(scratch, header=json.dumps(header), **named)

    def load(self) -> Checkpoint | None:
        if not self._checkpoint_path.exists():
            return None
        with reading(self._checkpoint_path, "checkpoint"), np.load(self._checkpoint_path) as file:
            header = json.loads(file["header"].item())
            check_format(self._checkpoint_path, header["format"], FORMAT)
            arrays = {
                group: [file[f"{group}/{index}"] for index in range(count)]
                for group, count in header["counts"].items()
            }
            return Checkpoint(Progress(**header["progress"]), arrays)
