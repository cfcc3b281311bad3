"""The slides' problem, and sparse data for any matrix."""

import numpy as np

SHAPE = (75, 150)
DENSITY = 0.08
NOISE_VARIANCE = 0.1  # The slides call this 10 dB; by the usual definition it is 21 dB.


def slides_matrix(seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(SHAPE)


def sample(
    matrix: np.ndarray, count: int, seed: int, nonnegative: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """(x, y), where 8% of x is standard normal. The noise scales with the matrix's entries."""
    rng = np.random.default_rng([seed, 1])

    def normal(columns: int, is_complex: bool) -> np.ndarray:
        draws = rng.standard_normal((count, columns * (1 + is_complex)))
        return draws.view(complex) / np.sqrt(2) if is_complex else draws

    rows, columns = matrix.shape
    is_complex = np.iscomplexobj(matrix)
    x = normal(columns, is_complex and not nonnegative) * (rng.random((count, columns)) < DENSITY)
    x = np.abs(x) if nonnegative else x
    noise = np.sqrt(NOISE_VARIANCE * np.mean(np.abs(matrix) ** 2)) * normal(rows, is_complex)
    return x, x @ matrix.T + noise
