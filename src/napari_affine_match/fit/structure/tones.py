"""How far one picture's tones tell the other's, under any curve: a nucleus lies where its cell is dim.

Tones are compressed far from their median, so that a few bright spots cannot decide.
"""

from __future__ import annotations

import numpy as np

from ...image import Pyramid, blur, gradient, resample
from ...model import Array
from ..appearance import local_detail
from .band import Band, chance_weights, z_scores
from .sampling import as_poses, pictures

_WEIGHT = 0.25  # of the best pairing's squared z score. More lets any two blobs agree
_SMOOTHING, _LOCAL = 0.7, 2.0  # variances: against noise, at twice the grid's resolution; of the local mean


class Tones:
    """A template's tones on one band's grid."""

    def __init__(self, template: Pyramid, middle: Array, band: Band) -> None:
        self._band = band
        (self._planes,) = _planes(template, as_poses(np.diag(band.step)[None], middle), band)
        self._chance = chance_weights(self._planes, band.shape[1], float(band.support.sum()))

    def evidence(self, image: Pyramid, candidates: Array) -> Array:
        """Return each candidate's log likelihood ratio, from the pairing of planes that agrees best."""
        patches = _planes(image, self._band.poses(candidates), self._band)
        scores = [z_scores(self._planes, self._chance, each, self._band.shape[1]) for each in patches]
        return _WEIGHT * np.square(scores).max((1, 2))


def _planes(pyramid: Pyramid, poses: Array, band: Band) -> Array:
    """Return (poses, planes, points): each color, the leading one's extremes, and the strength of edges."""
    colors, seen = pictures(pyramid, poses, band.shape)
    edges = np.sqrt(blur(np.square(gradient(colors)).sum((0, 2)), 1, 1))[:, None]
    fine = np.concatenate([blur(colors, _SMOOTHING, _SMOOTHING), edges], 1)
    few = np.sort(fine[..., ::4, ::4].reshape(*fine.shape[:2], -1))
    low, median, high = (few[..., eighths * few.shape[2] // 8, None, None] for eighths in (1, 4, 7))
    fine -= median
    fine /= np.abs(fine) + (high - low) / 4 + np.float32(1e-4)
    fine = np.concatenate([fine, np.abs(fine[:, :1])], 1)
    planes = resample(fine.reshape(-1, *fine.shape[2:]), band.shape, (0.5, 0.5), (2, 2), (0.9, 0.9))
    seen = (seen * band.support).reshape(-1, 1, *band.shape)
    planes = local_detail(planes.reshape(len(poses), -1, *band.shape), seen, _LOCAL) * seen
    return planes.reshape(*planes.shape[:2], -1)
