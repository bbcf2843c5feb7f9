"""The paper's likelihood, equations (7) to (9)."""

from __future__ import annotations

import numpy as np

from .types import Array


def smooth_huber(residual: Array, threshold: float) -> Array:
    """Equation (7): quadratic below the threshold ``tau``, linear above it."""
    return np.sqrt(1 + (residual / threshold) ** 2) - 1


def huber_weight(residual: Array, threshold: float) -> Array:
    """Return the weight that makes least squares minimize (7): ``tau^2 g'(x) / x``, which is 1 at zero."""
    return threshold / np.sqrt(residual * residual + threshold * threshold)


def data_term(residual: Array, threshold: float, weight: Array | float = 1.0) -> float:
    """Equation (8), summed over template pixels: the negative log of the likelihood (9), less a constant."""
    return float(np.sum(weight * smooth_huber(residual, threshold), dtype=np.float64))
