"""The pictures that `ldamp-evaluate` draws."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import matplotlib as mpl
import numpy as np
import scipy.stats
from matplotlib.figure import Figure

from ldamp_tf.core.atomic import PathLike, replacing
from ldamp_tf.core.display import visible, white_level

if TYPE_CHECKING:
    from ldamp_tf.state_evolution import Trace

PANEL_INCHES = 2.2
QUANTILES = np.linspace(0.0005, 0.9995, 400)


def save(figure: Figure, path: PathLike) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=100)


def gallery(rows: Sequence[Sequence[tuple[str, np.ndarray]]]) -> Figure:
    """A grid of (title, image). Each row is shown in the range of its first image."""
    size = (PANEL_INCHES * len(rows[0]), (PANEL_INCHES + 0.2) * len(rows))
    figure = Figure(size, layout="constrained")
    for axes, row in zip(
        figure.subplots(len(rows), len(rows[0]), squeeze=False), rows, strict=True
    ):
        white = white_level(row[0][1])
        for panel, (title, image) in zip(axes, row, strict=True):
            panel.imshow(np.clip(visible(image) / white, 0, 1), cmap="gray", vmin=0, vmax=1)
            panel.set_title(title, fontsize=9, parse_math=False)
            panel.axis("off")
    return figure


def evolution(runs: Mapping[str, tuple[np.ndarray, Trace]], title: str) -> Figure:
    """Predicted against measured error, and a Q-Q plot of the last layer's effective noise."""
    figure = Figure((10, 4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    errors, quantiles = figure.subplots(1, 2)
    normal = scipy.stats.norm.ppf(QUANTILES)
    for index, (name, (predicted, trace)) in enumerate(runs.items()):
        colour, layers = mpl.color_sequences["tab10"][index % 10], range(1, len(predicted) + 1)
        errors.plot(
            layers, -10 * np.log10(trace.errors), "o", color=colour, label=f"{name}, measured"
        )
        errors.plot(layers, -10 * np.log10(predicted), color=colour, label=f"{name}, predicted")
        quantiles.plot(
            normal, np.quantile(trace.effective_noise[-1], QUANTILES), color=colour, label=name
        )
    quantiles.axline((0, 0), slope=1, color="grey", linestyle=":")
    errors.set(xlabel="layer", ylabel="PSNR, unclipped (dB)")
    quantiles.set(xlabel="normal quantile", ylabel="effective noise / σ")
    errors.legend()
    quantiles.legend()
    return figure
