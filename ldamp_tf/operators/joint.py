"""Cubes and films, whose bands or frames are recovered together. y is [bands, ...]."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.core.layout import Layout
from ldamp_tf.operators.base import Operator
from ldamp_tf.operators.stacks import Colour, Stack


class Bands(Colour):
    """The same patterns for all of `count` bands, as with a spectrometer behind one mask."""

    def __init__(self, grey: Operator, count: int) -> None:
        layout = _stacked(grey, count)
        Operator.__init__(self, layout, [count, *grey.y_shape], {}, grey.is_complex, [grey])


class Film(Stack):
    """Other patterns for each frame. What stands still is then measured by all of them."""

    is_film = True
    kind = property(lambda self: self.parts[0].kind)
    cameras = property(lambda self: ())
    has_independent_entries = property(lambda self: False)  # AMP diverges on so few readings.

    def __init__(self, frames: Sequence[Operator]) -> None:
        if len({type(frame) for frame in frames}) != 1:
            raise InputError("the frames' operators must be of one kind")
        super().__init__(frames, _stacked(frames[0], len(frames)))

    @property
    def spreads_evenly(self) -> bool:
        """Frames that pick from one scrambled basis have tied errors, on which VAMP diverges."""
        first, second = (frame.stored_arrays() for frame in self.parts[:2])
        is_tied = any(
            np.size(own) > 2 and np.array_equal(own, second[k]) for k, own in first.items()
        )
        return not is_tied and self.parts[0].spreads_evenly

    def stored_arrays(self) -> dict[str, np.ndarray]:
        stored = [frame.stored_arrays() for frame in self.parts]
        own = {name: np.stack([arrays[name] for arrays in stored]) for name in stored[0]}
        return {**own, "film": np.array(len(stored))}


def marks(operator: Operator) -> dict[str, np.ndarray]:
    """What a file holds beside the arrays of `operator.grey`."""
    return {"bands": np.array(operator.y_shape[0])} if isinstance(operator, Bands) else {}


def from_stored(build: Callable[[Mapping[str, Any]], Operator], arrays: Mapping[str, Any]) -> Stack:
    """For arrays that name a count of `bands` or of a `film`'s frames. `build` makes one part."""
    own = dict(arrays)
    count = np.asarray(own.pop(name := "bands" if "bands" in own else "film"))
    if count.ndim or count.dtype.kind not in "iu":
        raise InputError(f"{name} is {count}; expected a whole number")
    if name == "bands":
        return Bands(build(own), int(count))
    stacked = {key: array for key, array in own.items() if array.shape[:1] in ((None,), (count,))}
    if count < 2 or not stacked:
        raise InputError(f"film is {count}, so each array needs a first axis of that length")
    return Film([build({key: array[k] for key, array in stacked.items()}) for k in range(count)])


def _stacked(grey: Operator, count: int) -> Layout:
    if grey.layout.channels != 1 or grey.degree != 1 or grey.is_convolution:
        raise InputError("`joint` needs patterns on real grey images")
    if count < 2:
        raise InputError("`joint` needs two bands or frames, or more; y holds one")
    if isinstance(grey.pixels, int):
        limits.check_recoverable(count * grey.pixels)
    return copy.replace(grey.layout, stack=(count,))
