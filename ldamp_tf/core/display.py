"""How an image in any units is shown."""

import numpy as np

USUAL_WHITES = (1.0, 255.0, 65535.0)


def white_level(image: np.ndarray) -> float:
    """1, 255 or 65535 if the image fills a fair part of that range; else its own highlights."""
    top = float(np.percentile(np.abs(image), 99.9))
    return next((white for white in USUAL_WHITES if 0.15 < top / white < 1.25), top or 1.0)


def visible(image: np.ndarray) -> np.ndarray:
    return np.abs(image) if np.iscomplexobj(image) else image


def merged_sets(images: np.ndarray) -> np.ndarray:
    """MRI's [B, sets, H, W] as their root sum of squares, with the first one's phase."""
    first = images[:, 0]
    return np.hypot.reduce(np.abs(images), 1) * np.sign(np.where(first == 0, 1, first))
