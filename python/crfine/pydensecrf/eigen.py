"""Stands in for pydensecrf's Eigen wrappers. Here they are NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MatrixXf = np.ndarray
VectorXf = np.ndarray


def matrixXf(a: Any) -> NDArray[np.float32]:
    """Return a float32 copy of a matrix."""
    return np.array(a, np.float32)


def vectorXf(a: Any) -> NDArray[np.float32]:
    """Return a float32 copy of a vector."""
    return np.array(a, np.float32)
