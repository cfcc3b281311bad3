"""What labs put in front of a new camera: print, charts and bright points."""

import string
from pathlib import Path

import matplotlib as mpl
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from trainers.data.synthetic import SIZE

FONTS = ("Sans", "Sans-Bold", "Sans-Oblique", "SansMono", "Serif", "Serif-Bold", "Serif-Italic")
LETTERS = list(4 * string.ascii_lowercase + string.ascii_uppercase + string.digits + 20 * " ")


def text(rng: np.random.Generator) -> np.ndarray:
    folder = Path(mpl.get_data_path()) / "fonts" / "ttf"
    height = int(np.exp(rng.uniform(np.log(8), np.log(48))))
    font = ImageFont.truetype(folder / f"DejaVu{rng.choice(FONTS)}.ttf", height)
    page = Image.new("L", (SIZE, SIZE))
    pen = ImageDraw.Draw(page)
    pen.fontmode = str(rng.choice(["1", "L", "L"]))
    for top in range(0, SIZE, int(height * rng.uniform(1.05, 1.7))):
        pen.text((int(rng.integers(8)), top), "".join(rng.choice(LETTERS, 48)), 255, font)
    ink = np.asarray(page) / 255
    return _photographed(ink if rng.random() < 0.4 else 1 - ink, rng)


def chart(rng: np.random.Generator) -> np.ndarray:
    """Groups of bars, as on a resolution target, among boxes, discs and lines."""
    page = Image.new("F", (SIZE, SIZE), float(rng.choice([0, 0, 1, rng.random()])))
    pen, is_binary = ImageDraw.Draw(page), rng.random() < 0.5
    for _ in range(rng.integers(8, 50)):
        shade = float(rng.integers(2) if is_binary else rng.random())
        corner, size = rng.integers(SIZE, size=2), rng.integers(3, 60, 2)
        box, width = [*corner.tolist(), *(corner + size).tolist()], int(rng.geometric(0.35))
        match rng.integers(5):
            case 0:
                pen.rectangle(box, shade)
            case 1:
                pen.ellipse(box, shade)
            case 2:
                pen.line(box, shade, width)
            case _:
                across = rng.permutation([0, 1])
                for start in corner + 2 * width * np.arange(rng.integers(3, 7))[:, None] * across:
                    end = start + width * (5 - 4 * across) - 1
                    pen.rectangle([*start.tolist(), *end.tolist()], shade)
    return _photographed(np.asarray(page), rng)


def points(rng: np.random.Generator) -> np.ndarray:
    """Stars or beads."""
    lit = rng.random((SIZE, SIZE)) < np.exp(rng.uniform(np.log(1e-3), np.log(0.03)))
    sky = lit * rng.uniform(rng.random(), 1, lit.shape)
    sky = ndimage.gaussian_filter(sky, rng.choice([0, rng.uniform(0.4, 2.5)]))
    return _photographed(sky / sky.max(), rng)


def _photographed(drawing: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half stay as drawn. The others are blurred, unevenly lit and a little grainy."""
    if rng.random() < 0.5:
        return drawing.astype(np.float32)
    light = ndimage.zoom(rng.uniform(0.5, 1, (3, 3)), SIZE / 3, order=2)
    blurred = ndimage.gaussian_filter(drawing, rng.uniform(0.3, 1.1)) + rng.uniform(0, 0.15)
    grain = np.exp(rng.uniform(-8, -4.5)) * rng.standard_normal(drawing.shape)
    return (light * blurred + grain).astype(np.float32)
