"""The config of a bound model of an earlier format, in today's."""

import dataclasses
from typing import Any

from ldamp_tf.core.layout import Layout

CHANNEL_CLASSES = {
    "MatrixPerChannel": "Matrix",
    "DiffractionPerChannel": "CodedDiffraction",
    "BlocksPerChannel": "Blocks",
}


def bound_config(config: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named one class, and marked each channel's arrays with r, g or b."""
    if config.get("format", 1) > 1:
        return config
    (image_shape, y_shape, is_complex), name = config["layout"], config["operator"]

    def plan(name: str, image_shape: list[int], y_shape: list[int], *parts: Any) -> dict[str, Any]:
        layout = dataclasses.asdict(Layout.of(image_shape))
        sizes = {"layout": layout, "y_shape": y_shape, "is_complex": is_complex}
        return {"class": name, **sizes, "parts": parts}

    operator, arrays = plan(name, image_shape, y_shape), config["arrays"]
    if name in CHANNEL_CLASSES:
        channel = plan(CHANNEL_CLASSES[name], image_shape[:2], y_shape[1:])
        operator = plan("PerChannel", image_shape, y_shape, *[channel] * 3)
        arrays = {f"{'rgb'.index(key[0])}.{key[1:]}": spec for key, spec in arrays.items()}
    own = {"operator": operator, "arrays": arrays, "likelihood": {"name": "gaussian"}}
    return config | own | {"colours": 3 if config["colour"] else 1}
