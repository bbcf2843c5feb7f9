"""The prior on stretch between two modalities. Their agreement is weak, so a free stretch would fit noise."""

from __future__ import annotations

import numpy as np

from ...model import Array, Penalty, Pose
from ..posterior import Posterior

_USUAL = 0.04  # of ``stretch_of``: a ratio of 1.08 between the principal scales
_NUDGE = 1e-6  # for finite differences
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


class StiffPosterior(Posterior):
    """The posterior with that prior beside the paper's."""

    def penalty(self, pose: Pose) -> Penalty:
        """Return the negative log prior, with derivatives by the geometric unknowns."""
        value, slope, curvature = super().penalty(pose)
        stretch = stretch_of(pose.linear)
        cost, precision = stretch_penalty(stretch)
        slopes = np.zeros((len(slope), 2))
        by_parameter = (stretch_of(pose.linear + _NUDGE * pose.linear_jacobian) - stretch) / _NUDGE
        slopes[: self.motion.freedom] = self.motion.basis[2:6].T @ by_parameter
        return Penalty(
            value + float(cost),
            slope + precision * slopes @ stretch,
            curvature + precision * slopes @ slopes.T,
        )
