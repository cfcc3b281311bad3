"""Learning-rate schedules: (share of the stage spent, validation losses so far) → factor."""

from collections.abc import Callable, Sequence

Schedule = Callable[[float, Sequence[float]], float]

WARM_UP = 0.02
DECAY = 0.7
PATIENCE = 2
MOST_DROPS = 2


def decay(spent: float, losses: Sequence[float]) -> float:
    """A short warm-up, a flat stretch, then a straight line to zero at the end of the budget."""
    return max(0.0, min(0.1 + spent / WARM_UP, 1.0, (1 - spent) / DECAY))


def plateau(spent: float, losses: Sequence[float]) -> float:
    """The paper's: a tenth, then a hundredth, each time that validation stops improving."""
    best, stale, drops = float("inf"), 0, 0
    for loss in losses:
        best, stale = (loss, 0) if loss < best else (best, stale + 1)
        if stale == PATIENCE:
            stale, drops = 0, drops + 1
    return 0.1 ** min(drops, MOST_DROPS)
