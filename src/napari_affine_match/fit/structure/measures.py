"""What is reported of a fit by structure."""

from __future__ import annotations

import math

import numpy as np

from ...model import Array
from ..descent import Fit
from ..uncertainty import pose_covariance
from .edges import ORIENTATION

_SLIP = 0.25  # of the width of what two modalities share. Less makes the error bars too tight on real pairs
_OWN_BLUR = 0.3  # the features' own variance, in grid pixels


def orientation_score(ours: Array, theirs: Array, seen: Array) -> float:
    """Return the correlation of two pictures' edge directions where both are seen, from 0 to 1."""
    ours, theirs = ours[ORIENTATION] * (seen > 0), theirs[ORIENTATION]
    lengths = np.linalg.norm(ours) * np.linalg.norm(theirs)
    return float(np.clip(np.vdot(ours, theirs) / (lengths + 1e-12), 0, 1))


def fit_score(fitted: Fit) -> float:
    """Return the ``orientation_score`` on a fit's own grid."""
    return orientation_score(fitted.grid.pixels, fitted.residuals.patch, fitted.residuals.seen)


def structure_covariance(fitted: Fit) -> Array:
    """Return the pose's covariance, allowing for edges that the two modalities place a little apart.

    That error does not average out over the template. It grows with the blur of what they share.
    """
    step = fitted.grid.step * math.sqrt(fitted.posterior.geometry.magnification(fitted.pose))
    width = step * math.sqrt(_OWN_BLUR + np.trace(fitted.compared.rendering.spread))
    return pose_covariance(fitted, _SLIP * width * (1 - fit_score(fitted)) ** 2)


def edge_pictures(fitted: Fit) -> tuple[Array, Array]:
    """Return the template's edges and the object's as RGB from 0 to 1, in which hue is direction."""
    thirds = np.exp(-1j * math.tau * np.arange(3) / 3)

    def drawn(planes: Array) -> Array:
        field = (planes[0] + 1j * planes[1])[..., None]
        return np.clip((np.abs(field) + (field * thirds).real) / 3, 0, 1)

    return drawn(fitted.grid.pixels), drawn(fitted.residuals.patch)
