"""Keeping less: the leading singular vectors of a matrix, and the leading digits of numbers."""

import numpy as np


def principal(matrix: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U (rows, R), S (R,) and V (R, columns) with matrix ~ U S V, by a randomised range finder.

    R is `rank`, or less where the matrix has no more.
    """
    basis = np.random.default_rng(0).standard_normal((len(matrix), rank + 10))
    for _ in range(3):
        basis = np.linalg.qr(matrix @ np.linalg.qr(matrix.T @ basis)[0])[0]
    left, sizes, right = np.linalg.svd(basis.T @ matrix, full_matrices=False)
    kept = slice(min(rank, int(np.sum(sizes > 1e-9 * sizes[0]))))
    return basis @ left[:, kept], sizes[kept], right[kept]


def shortened(values: np.ndarray, bits: int) -> np.ndarray:
    """Rounded to this many binary digits, so that the file compresses."""
    digits, exponents = np.frexp(values)
    return np.ldexp(np.round(np.ldexp(digits, bits)), exponents - bits)
