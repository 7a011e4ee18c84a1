"""Matrices that are dense or sparse, whichever suits their size."""

from typing import Any

import numpy as np

from scoring.arrays.codes import Floats, Ints

_SMALL_MATRIX = 2**20


def build_matrix(values: Floats | float, rows: Ints, columns: Ints, size: tuple[int, int]) -> Any:
    """A matrix with these values in these places. It is dense, unless it is large and mostly empty."""
    if size[0] * size[1] > 8 * len(rows) + _SMALL_MATRIX:
        from scipy import sparse

        return sparse.csr_array((np.broadcast_to(values, len(rows)), (rows, columns)), shape=size)
    matrix = np.zeros(size)
    matrix[rows, columns] = values
    return matrix


def to_dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
