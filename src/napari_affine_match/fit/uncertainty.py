"""Error bars: the posterior's curvature, corrected for residuals that are not independent."""

from __future__ import annotations

import numpy as np

from ..image import Plane, blur, gradient
from ..model import Array
from .descent import Fit, in_image, to_image

UNDETERMINED = 1e6
"""The standard deviation given to a parameter that the image does not determine."""

_BLOCK = 7  # grid pixels. Residuals are taken to be correlated within about twice this
_MODEL_BLOCKS = 10  # with few blocks, the curvature's own estimate counts as this many
_INFLATION = 1.2  # weights that follow the residuals make a fit look surer than it is
_BLURRED = 0.16  # and more so after a blur of a pixel or more, which is never matched exactly
_FINEST = 5e-4  # image pixels: the limit of interpolation
_NO_INFORMATION = 4e-3  # of an even spread of the same gradients; pixelation alone gives half of this
_INVOLVED = 0.2  # a parameter is undetermined if it makes this share of a free movement


def pose_covariance(fit: Fit, slip: float | None = None) -> Array:
    """Return the 6 x 6 covariance of ``PARAMETERS``.

    ``slip`` is given for two modalities: by how many image pixels they may place the same edges apart.
    Most of their gradients are not shared, which then does not mean that a parameter is undetermined.
    """
    motion, reach = fit.posterior.motion, fit.posterior.leverage(fit.pose)
    floor = max(_FINEST, fit.compared.crop.placement_std, slip or 0)
    covariance = _sandwich(fit, motion.freedom) + np.diag((floor / reach) ** 2)
    for free in np.flatnonzero(np.square(_free_movements(fit, reach, slip is None)).sum(1) > _INVOLVED**2):
        covariance[free] = covariance[:, free] = 0
        covariance[free, free] = UNDETERMINED**2
    basis = motion.basis[:6].copy()
    for rows, (low, high) in ((2, motion.rotation_range), (slice(3, 5), motion.scale_range)):
        basis[rows] *= high > low
    return basis @ covariance @ basis.T


def _sandwich(fit: Fit, freedom: int) -> Array:
    """Sum each block of pixels' pull on the estimate, and take their spread as the data's share."""
    normal, response = fit.normal, fit.covariance[:freedom]
    if fit.field is not None:  # the field takes up what neighboring residuals share
        return _INFLATION**2 * response[:, :freedom]
    size = max(_BLOCK, round(1.5 * normal.area**0.5))
    sums = normal.pulls(response, fit.residuals.gains, fit.grid.shape, size)
    modeled = response @ normal.curvature @ response.T
    blocks = float(fit.residuals.weight.sum()) / (2 * size) ** 2
    measured = sums @ sums.T / 4 * (blocks + freedom / 2) / max(blocks, 1e-3)
    data = (blocks * measured + _MODEL_BLOCKS * modeled) / (blocks + _MODEL_BLOCKS)
    geometric = response[:, : normal.unknowns.geometric]
    matched = min(abs(float(fit.compared.rendering.spread.trace())) / 2, 1.0)
    of_prior = geometric @ fit.posterior.penalty(fit.pose).curvature @ geometric.T
    return (_INFLATION * (1 + _BLURRED * matched)) ** 2 * data + of_prior


def _free_movements(fit: Fit, reach: Array, alike: bool) -> Array:
    """Return, as columns, the movements that change nothing which the template and the image share.

    Noise and pixelation give the template gradients in every direction, but the image does not have
    the same ones, so the information is taken from their products with the image's.
    """
    grid, colors, geometry = fit.grid, len(fit.residuals.gains), fit.posterior.geometry
    pictures = np.concatenate(
        [
            fit.compared.rendering.reference * fit.residuals.gains[:, None, None].astype(np.float32),
            fit.residuals.patch,
        ]
    )
    origin = grid.offsets[0, 0], grid.offsets[1, 0]
    plane = Plane(
        np.concatenate([pictures, fit.residuals.weight[None]]), origin=origin, step=(grid.step, grid.step)
    )
    if min(grid.shape) >= 24:
        plane = plane.resampled((2.0 * grid.step, 2.0 * grid.step))
    variance = min(min(plane.shape) / 16, 1.0)  # against pixelation
    # A third of a pixel more across each difference makes its direction true.
    down = gradient(blur(plane.pixels[:-1], variance, variance + 1 / 3), 0)
    across = gradient(blur(plane.pixels[:-1], variance + 1 / 3, variance), 1)
    inner = np.zeros(plane.shape, np.float32)
    inner[1:-1, 1:-1] = plane.pixels[-1, 1:-1, 1:-1]
    root, slopes = inner.ravel(), np.array([down, across]).reshape(2, 2 * colors, -1)
    slopes -= (slopes @ root**2)[..., None] / (root @ root + np.float32(1e-6))  # shading is fitted
    gradients = in_image(to_image(geometry, fit.pose), (slopes * root).reshape(2, -1))
    offsets = np.tile(plane.coordinates().astype(np.float32), 2 * colors)
    images = fit.posterior.motion.descent(fit.pose, geometry, offsets, gradients)
    images /= reach[:, None].astype(np.float32)
    ours, theirs = images[:, : colors * root.size], images[:, colors * root.size :]
    own, shared = ours @ ours.T, ours @ theirs.T
    information, movements = np.linalg.eigh((shared + shared.T) / 2)
    chance = np.sqrt((np.square((movements.T @ ours) * (movements.T @ (theirs - ours)))).sum(1))
    claimed = (movements * (own @ movements)).sum(0)
    nothing = np.minimum(claimed, information + 3 * chance) <= _NO_INFORMATION * (own[0, 0] + own[1, 1]) / 2
    noise = (information < 4 * chance) & (information < claimed - 3 * chance)
    return movements[:, nothing | (noise & alike)]
