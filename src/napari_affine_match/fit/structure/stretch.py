"""The prior on stretch between two modalities. Their agreement is weak, so a free stretch would fit noise."""

from __future__ import annotations

import math

import numpy as np

from ...model import Penalty, Pose, kernel
from ..posterior import Posterior

_USUAL = 0.04  # of ``stretch_of``: a ratio of 1.08 between the principal scales
_NUDGE = 1e-6  # for finite differences
_TAIL = 2.5  # the density's power. Lower lets a large stretch go cheaply


@kernel
def stretch_of(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """Return the amounts of the two stretching ``MOVES`` in the physical map [[a, b], [c, d]]."""
    flip = 1.0 if a * d > b * c else -1.0
    b, d = b * flip, d * flip
    size = (a + d) ** 2 + (c - b) ** 2
    return (a * a + c * c - b * b - d * d) / size, 2 * flip * (a * b + c * d) / size


@kernel
def stretch_penalty(along: float, slant: float) -> tuple[float, float]:
    """Return a Student prior's negative log density, and the precision of the Gaussian with its slope."""
    squared = along**2 + slant**2
    return _TAIL * math.log1p(squared / _USUAL**2), 2 * _TAIL / (_USUAL**2 + squared)


class StiffPosterior(Posterior):
    """The posterior with that prior beside the paper's."""

    def penalty(self, pose: Pose) -> Penalty:
        """Return the negative log prior, with derivatives by the geometric unknowns."""
        value, slope, curvature = super().penalty(pose)
        stretch = np.array(stretch_of(*pose.linear.flat))
        cost, precision = stretch_penalty(*stretch)
        slopes = np.zeros((len(slope), 2))
        nudged = [stretch_of(*each.flat) for each in pose.linear + _NUDGE * pose.linear_jacobian]
        by_parameter = (nudged - stretch) / _NUDGE
        slopes[: self.motion.freedom] = self.motion.basis[2:6].T @ by_parameter
        return Penalty(
            value + cost,
            slope + precision * slopes @ stretch,
            curvature + precision * slopes @ slopes.T,
        )
