"""The prior on stretch between two modalities. Their agreement is weak, so a free stretch would fit noise."""

from __future__ import annotations

import numpy as np

from ...model import Array

_USUAL = 0.06  # of ``stretch_of``: a ratio of 1.13 between the principal scales
_TAIL = 2.5  # the density's power. Lower lets a large stretch go cheaply


def stretch_of(linear: Array) -> Array:
    """Return the amounts of the two stretching ``MOVES`` in each physical (..., 2, 2) map."""
    flip = np.sign(np.linalg.det(linear))
    a, b, c, d = linear[..., 0, 0], linear[..., 0, 1] * flip, linear[..., 1, 0], linear[..., 1, 1] * flip
    ratio = ((a - d) + 1j * (c + b)) / ((a + d) + 1j * (c - b))
    return np.stack([ratio.real, ratio.imag * flip], -1)


def stretch_penalty(stretch: Array) -> tuple[Array, Array]:
    """Return a Student prior's negative log density, and the precision of the Gaussian with its slope."""
    squared = np.square(stretch).sum(-1)
    return _TAIL * np.log1p(squared / _USUAL**2), 2 * _TAIL / (_USUAL**2 + squared)
