"""Single-pixel cameras that show the patterns of `ldamp-design`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ldamp_tf.core.errors import InputError
from ldamp_tf.instruments import kinds, single_pixel
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.layouts import arrange
from ldamp_tf.likelihoods import Detector
from ldamp_tf.operators import Designed, Operator, stored


def interpret(instrument: Description, y: np.ndarray | None) -> tuple[Any, Operator]:
    operator = stored.build("designed", instrument.plane, instrument.design)
    assert isinstance(operator, Designed)
    if y is None:
        return None, operator
    y, count, kind = np.squeeze(y), operator.samples, instrument.readings
    if np.iscomplexobj(y):
        raise InputError("y is complex, but the patterns of `design` give real readings")
    if sorted(y.shape) == [2, count] and not instrument.joint:
        series = kinds.interleaved(y)
        is_pairs = kind == "differential" or (not kind and kinds.are_pairs(series, False))
        y = series if is_pairs else y
    if not kind and count not in y.shape and 2 * count in y.shape:
        kind = kinds.noted("differential")
    y = arrange(y.astype(float), (count * (1 + (kind == "differential")),), instrument.is_colour)
    if not operator.is_binary and kind == "binary":
        raise InputError("`readings=binary` needs a design of ldamp-design --binary")
    kind = kind or (kinds.find(y, operator.pixels, 0, False) if operator.is_binary else "signed")
    if kind == "signed":
        return y, operator
    if kind == "binary":
        y = np.apply_along_axis(single_pixel.as_signed, -1, y, np.arange(count) == 0, operator)
    else:
        y = kinds.differences(y)
    return y, operator.replace(detector=Detector(readings=kind))


def as_shown(operator: Designed, readings: str) -> Iterator[np.ndarray]:
    """Chunks of the stack, whose readings are of that kind. Mirrors that are on or off are bool."""
    is_binary = operator.is_binary
    for chunk in operator.patterns():
        if readings == "differential":
            chunk = np.maximum(np.stack([chunk, -chunk], 1), 0).reshape(-1, *chunk.shape[1:])
        if is_binary:
            chunk = chunk.astype(np.int8) if readings == "signed" else chunk > 0
        yield chunk
