"""One figure to judge a recovery by: picture, uncertainty, and what it leaves of the readings."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ldamp_tf.core.display import visible, white_level
from ldamp_tf.core.remarks import WORDS, Remark
from ldamp_tf.diagnostics.verdict import Report, Verdict
from ldamp_tf.inference.recovery import posed
from ldamp_tf.operators import Operator, simulate

MOST_FRAMES = 4
MOST_POINTS = 20_000


def figure(y: Any, operator: Operator, report: Report, spell: Callable[[str], str] = str) -> Figure:
    """A row for each frame; of many, the doubtful come first. `spell` rewords a verdict."""
    (rows, operator, _), is_batch = posed(y, operator, None)
    verdicts = report.verdicts
    readings = rows.view(np.complex64) if operator.is_complex else rows
    shown = sorted(range(len(rows)), key=lambda frame: not verdicts[frame].doubt)[:MOST_FRAMES]
    whole = Figure((12, 3.6 * len(shown)), layout="constrained")
    for part, frame in zip(whole.subfigures(len(shown), squeeze=False)[:, 0], shown, strict=True):
        image, spread = (a[frame] if is_batch else a for a in (report.image, report.uncertainty))
        verdict = verdicts[frame]
        title = f"frame {frame}: " * is_batch + spell(str(verdict))
        part.suptitle(textwrap.fill(title, 140), fontsize=10, parse_math=False)
        *panels, plot = part.subplots(1, 3, width_ratios=[1, 1.2, 2.2])
        sign = -1 if WORDS[Remark.INVERTED] in verdict.remarks else 1
        _residuals(plot, readings[frame] - sign * simulate(operator, image).ravel(), verdict)
        if operator.layout.stack:
            image, spread = visible(image).mean(0), spread.mean(0)
        _images(panels, image, spread)
    return whole


def _images(panels: list[Axes], image: np.ndarray, spread: np.ndarray) -> None:
    shown = np.clip(visible(image) / white_level(image), 0, 1)
    panels[0].imshow(shown, cmap="gray", vmin=0, vmax=1)
    drawn = panels[1].imshow(np.atleast_3d(spread).mean(2), cmap="magma", vmin=0)
    panels[1].figure.colorbar(drawn, shrink=0.8)
    for panel, title in zip(panels, ("picture", "standard deviation"), strict=True):
        panel.set_title(title, fontsize=9)
        panel.axis("off")


def _residuals(plot: Axes, residuals: np.ndarray, verdict: Verdict) -> None:
    values, aside = visible(residuals), np.array(verdict.set_aside, int)
    places = np.arange(0, len(values), len(values) // MOST_POINTS + 1)
    plot.plot(places, values[places], ".", markersize=2, rasterized=True, label="kept")
    plot.plot(aside, np.nan_to_num(values[aside]), "x", color="tab:red", label="set aside")
    plot.set_title("readings, less the picture's: background, noise and faults", fontsize=9)
    plot.set_xlabel("order of acquisition")
    plot.legend(fontsize=8)
